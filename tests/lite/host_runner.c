/* lite on the host, for the sanitizers. Every buffer is a heap block of exactly its size.
 *
 *   host_runner PROGRAM ARENA_SIZE SCRATCH_SIZE          inputs on stdin, outputs on stdout
 *   host_runner PROGRAM ARENA_SIZE SCRATCH_SIZE ROUNDS   runs damaged copies, and prints how many were refused
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver/ethosu_driver.h"
#include "kernels/kernels.h"

static const kiln_kernel kernels[] = {
    {"EthosUBackend", NULL, kiln_ethosu_delegate},
    {"aten::_softmax", "out", kiln_softmax},
    {"aten::add", "out", kiln_add},
    {"quantized_decomposed::dequantize_per_tensor", "out", kiln_dequantize_per_tensor},
    {"quantized_decomposed::quantize_per_tensor", "out", kiln_quantize_per_tensor},
    {NULL, NULL, NULL},
};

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

static const char *run(const kiln_config *config, bool with_io) {
    kiln_method method;
    kiln_tensor tensor;
    if (!kiln_load(&method, config)) {
        return method.error;
    }
    for (uint32_t index = 0; index < kiln_input_count(&method) && kiln_input(&method, index, &tensor); ++index) {
        memset(tensor.data, 1, tensor.bytes);
        if (with_io && fread(tensor.data, 1, tensor.bytes, stdin) != tensor.bytes) {
            return "short input";
        }
    }
    if (!kiln_execute(&method)) {
        return method.error;
    }
    for (uint32_t index = 0; index < kiln_output_count(&method) && kiln_output(&method, index, &tensor); ++index) {
        touch(tensor.data, tensor.bytes);
        if (with_io) {
            fwrite(tensor.data, 1, tensor.bytes, stdout);
        }
    }
    return method.error;
}

static const char *run_copy(kiln_config config, size_t size, int changes, bool with_io) {
    static const uint8_t edges[] = {0, 1, 4, 8, 0x7F, 0x80, 0xFF};
    uint8_t *copy = memcpy(malloc(size), config.program, size);
    while (changes--) {
        copy[(size_t)rand() % size] = rand() % 2 ? edges[(size_t)rand() % sizeof edges] : (uint8_t)rand();
    }
    config.program = copy;
    config.program_size = size;
    const char *error = run(&config, with_io);
    free(copy);
    return error;
}

int main(int argc, char **argv) {
    static uint8_t program[1 << 20];
    static kiln_config config = {.program = program, .kernels = kernels};
    const size_t size = fread(program, 1, sizeof program, fopen(argv[1], "rb"));
    config.arena = calloc(config.arena_size = (size_t)atoi(argv[2]), 1);
    config.scratch = calloc(config.scratch_size = (size_t)atoi(argv[3]), 1);
    if (argc == 4) {
        const char *error = run_copy(config, size, 0, true);
        return error ? fputs(error, stderr), 1 : 0;
    }
    int refused = 0;
    for (size_t length = 1; length < size; ++length) {
        run_copy(config, length, 0, false);
    }
    for (int round = atoi(argv[4]); round; --round) {
        refused += run_copy(config, size, 1 + round % 4, false) != NULL;
    }
    printf("%d", refused);
    return 0;
}
