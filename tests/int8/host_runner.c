/* Runs each kernel with every buffer in an allocation of its own, for the sanitizer to watch. For each it writes a
 * word of 0, where the device writes its count of instructions, and the output. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runner.h"

static void *allocate(size_t size, const void *contents) {
    return contents ? memcpy(malloc(size), contents, size) : memset(malloc(size), 0xA5, size);
}

int main(void) {
    for (const kernel_run *run = runs; run < runs + run_count; ++run) {
        void *inputs[] = {allocate(run->input_sizes[0], run->inputs[0]), allocate(run->input_sizes[1], run->inputs[1])};
        void *out = run->in_place < 0 ? allocate(run->output_size, NULL) : inputs[run->in_place];
        run->call(out, inputs[0], inputs[1], allocate(run->work_size, NULL));
        fwrite(&(uint32_t){0}, sizeof(uint32_t), 1, stdout);
        fwrite(out, 1, run->output_size, stdout);
    }
    return 0;
}
