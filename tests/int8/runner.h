/* What tests/int8/harness.py generates for runner.c. */
#include <stddef.h>
#include <stdint.h>

typedef struct {
    void (*call)(void *out, const void *first, const void *second, void *work);
    const void *inputs[2];
    size_t input_sizes[2], output_size, work_size;
    int in_place; /* the input that the output lies over, or -1 */
} kernel_run;

extern const kernel_run runs[];
extern const size_t run_count;
