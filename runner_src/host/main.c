/* The runner as a program for the host. Each buffer is a heap block of exactly its size, for the sanitizers.
 *
 *   runner PROGRAM REQUEST ARENA_SIZE SCRATCH_SIZE FAST_SCRATCH_SIZE ATOL RTOL SOCKET
 */
#define _POSIX_C_SOURCE 200809L

#include <stdio.h>
#include <stdlib.h>

#include "host/remote.h"
#include "runner/print.h"
#include "runner/runner.h"

enum {
    PROGRAM = 1,
    REQUEST,
    ARENA_SIZE,
    SCRATCH_SIZE,
    FAST_SCRATCH_SIZE,
    ATOL,
    RTOL,
    SOCKET,
    ARGUMENT_COUNT
};

void kiln_put(char character) {
    putchar(character);
}

static uint8_t *allocate(size_t size) {
    void *block;
    if (posix_memalign(&block, KILN_ALIGNMENT, size ? size : 1) != 0) {
        fprintf(stderr, "E host: no memory for %zu bytes\n", size);
        exit(1);
    }
    return block;
}

static uint8_t *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    if (file && fseek(file, 0, SEEK_END) == 0) {
        uint8_t *data = allocate(*size = (size_t)ftell(file));
        rewind(file);
        if (fread(data, 1, *size, file) == *size && fclose(file) == 0) {
            return data;
        }
    }
    perror(path);
    exit(1);
}

int main(int argc, char **argv) {
    if (argc != ARGUMENT_COUNT) {
        fprintf(stderr, "%s needs ptekiln to serve its delegates: build with run=1\n", argv[0]);
        return 2;
    }
    static kiln_runner runner; /* keeps the blocks reachable to the end */
    kiln_config *config = &runner.config;
    size_t request_size;
    config->program = read_file(argv[PROGRAM], &config->program_size);
    config->arena = allocate(config->arena_size = strtoul(argv[ARENA_SIZE], NULL, 10));
    config->scratch = allocate(config->scratch_size = strtoul(argv[SCRATCH_SIZE], NULL, 10));
    config->fast_scratch = allocate(config->fast_scratch_size = strtoul(argv[FAST_SCRATCH_SIZE], NULL, 10));
    config->kernels = kiln_kernel_table;
    runner.request = read_file(argv[REQUEST], &request_size);
    runner.request_limit = runner.request + request_size;
    runner.atol = strtod(argv[ATOL], NULL);
    runner.rtol = strtod(argv[RTOL], NULL);
    kiln_remote_connect(atoi(argv[SOCKET]));

    setvbuf(stdout, NULL, _IOLBF, BUFSIZ); /* a crash must not take the log with it */
    const int status = kiln_run(&runner);
    printf("Application exit code: %d.\n", status);
    return status;
}
