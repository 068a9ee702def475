/* lite on the host, for the sanitizers. Every buffer is a heap block of exactly its size, and in the arena only the
 * tensors that have been asked for may be touched.
 *
 *   host_runner PROGRAM ARENA_SIZE SCRATCH_SIZE run STEPS     a step is x to execute or r to reset the state;
 *                                                             inputs on stdin, outputs on stdout
 *   host_runner PROGRAM ARENA_SIZE SCRATCH_SIZE damage ROUNDS runs damaged copies, and prints how many were refused
 *   host_runner PROGRAM ARENA_SIZE SCRATCH_SIZE truncate 1    the same for every shorter length
 */
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver/ethosu_driver.h"
#include "runtime/values.h"

extern const kiln_kernel kernel_table[];

kiln_tensor __real_kiln_listed_tensor(kiln_method *method, kiln_fb_vector list, uint32_t index, bool writable);

kiln_tensor __wrap_kiln_listed_tensor(kiln_method *method, kiln_fb_vector list, uint32_t index, bool writable) {
    const kiln_tensor tensor = __real_kiln_listed_tensor(method, list, index, writable);
    const uintptr_t offset = (uintptr_t)tensor.data - (uintptr_t)method->config.arena;
    if (offset <= method->config.arena_size && tensor.bytes <= method->config.arena_size - offset) {
        ASAN_UNPOISON_MEMORY_REGION(tensor.data, tensor.bytes);
    }
    return tensor;
}

struct ethosu_driver *ethosu_reserve_driver(void) {
    static struct ethosu_driver driver;
    return &driver;
}

void ethosu_release_driver(struct ethosu_driver *drv) {
    (void)drv;
}

static void touch(const volatile uint8_t *data, size_t size) {
    if (size) {
        (void)data[0], (void)data[size - 1];
    }
}

/* Computes nothing. It touches both ends of everything that it is given. */
int ethosu_invoke_v3(struct ethosu_driver *drv, const void *custom_data_ptr, const int custom_data_size,
                     uint64_t *const base_addr, const size_t *base_addr_size, const int num_base_addr, void *user_arg) {
    (void)drv, (void)user_arg;
    touch(custom_data_ptr, (size_t)custom_data_size);
    for (int region = 0; region < num_base_addr; ++region) {
        touch((const uint8_t *)(uintptr_t)base_addr[region], base_addr_size[region]);
    }
    return 0;
}

static bool execute(kiln_method *method, bool with_io) {
    kiln_tensor tensor;
    ASAN_POISON_MEMORY_REGION(method->config.arena, method->config.arena_size);
    for (uint32_t index = 0; index < kiln_input_count(method) && kiln_input(method, index, &tensor); ++index) {
        if (tensor.bytes && with_io && fread(tensor.data, 1, tensor.bytes, stdin) != tensor.bytes) {
            exit(2);
        }
    }
    const bool succeeded = kiln_execute(method);
    for (uint32_t index = 0; index < kiln_output_count(method) && kiln_output(method, index, &tensor); ++index) {
        touch(tensor.data, tensor.bytes);
        if (with_io) {
            fwrite(tensor.data, 1, tensor.bytes, stdout);
        }
    }
    ASAN_UNPOISON_MEMORY_REGION(method->config.arena, method->config.arena_size);
    return succeeded;
}

static const char *run(const kiln_config *config, const char *steps, bool with_io) {
    kiln_method method;
    for (bool going = kiln_load(&method, config); going && *steps; ++steps) {
        going = *steps == 'r' ? kiln_reset_state(&method) : execute(&method, with_io);
    }
    return method.error;
}

/* Any byte, or a small word: a size, a dim, a count or a value's number, which gets further than a broken offset. */
static void damage(uint8_t *program, size_t size) {
    static const uint8_t edges[] = {0, 1, 4, 8, 0x7F, 0x80, 0xFF};
    if (rand() % 2) {
        program[(size_t)rand() % size] = rand() % 2 ? edges[(size_t)rand() % sizeof edges] : (uint8_t)rand();
        return;
    }
    uint32_t *word;
    int tries = 100;
    do {
        word = (uint32_t *)program + (size_t)rand() % (size / sizeof *word);
    } while (--tries && (!*word || *word > 12 || *word % 4 == 0));
    *word = rand() % 2 ? *word + (uint32_t)(rand() % 5 - 2) : (uint32_t)(rand() % 3 - 1) << (rand() % 2 ? 0 : 30);
}

static bool is_refused(kiln_config config, size_t size, int changes) {
    uint8_t *copy = memcpy(malloc(size), config.program, size);
    while (changes--) {
        damage(copy, size);
    }
    config.program = copy;
    config.program_size = size;
    const char *error = run(&config, "x", false);
    free(copy);
    return error;
}

int main(int argc, char **argv) {
    static kiln_config config = {.kernels = kernel_table};
    FILE *file = argc == 6 ? fopen(argv[1], "rb") : NULL;
    fseek(file, 0, SEEK_END);
    const size_t size = config.program_size = (size_t)ftell(file);
    uint8_t *program = malloc(size);
    rewind(file);
    config.program = fread(program, 1, size, file) == size ? program : NULL;
    config.arena = malloc(config.arena_size = (size_t)atoi(argv[2]));
    config.scratch = calloc(config.scratch_size = (size_t)atoi(argv[3]), 1);
    memset(config.arena, 0xA5, config.arena_size); /* zeros would let a missing write pass */
    if (strcmp(argv[4], "run") == 0) {
        const char *error = run(&config, argv[5], true);
        return error ? fputs(error, stderr), 1 : 0;
    }
    const bool truncates = strcmp(argv[4], "truncate") == 0;
    int refused = 0;
    for (size_t round = truncates ? size - 1 : (size_t)atoi(argv[5]); round; --round) {
        refused += truncates ? is_refused(config, round, 0) : is_refused(config, size, 1 + round % 3);
    }
    printf("%d", refused);
    return 0;
}
