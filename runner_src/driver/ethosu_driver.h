/* A small driver for one Ethos-U55, U65 or U85. Its functions have the names and signatures of Arm's core driver, so
 * that code written against either links with the other. Functions that return int return 0 on success. */
#ifndef ETHOSU_DRIVER_H
#define ETHOSU_DRIVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What ethosu_config_select returns. */
#define ETHOSU_PORT_AXI0 0u
#define ETHOSU_PORT_AXI1 2u

struct ethosu_driver {
    volatile uint32_t *registers;
    uint64_t fast_memory;
    size_t fast_memory_size;
    uint32_t product;
    uint32_t access; /* the security state and privilege that the NPU runs with */
    volatile bool finished;
    volatile uint32_t status; /* the STATUS register at the last interrupt */
    uint32_t progress;        /* the bytes of the stream that the NPU had read by then */
    const char *error;        /* why the last call failed */
};

int ethosu_init(struct ethosu_driver *drv, void *const base_address, const void *fast_memory,
                const size_t fast_memory_size, uint32_t secure_enable, uint32_t privilege_enable);
void ethosu_irq_handler(struct ethosu_driver *drv);

/* Null, where Arm's driver would wait, if there is no NPU or it is taken. */
struct ethosu_driver *ethosu_reserve_driver(void);
void ethosu_release_driver(struct ethosu_driver *drv);

int ethosu_invoke_v3(struct ethosu_driver *drv, const void *custom_data_ptr, const int custom_data_size,
                     uint64_t *const base_addr, const size_t *base_addr_size, const int num_base_addr, void *user_arg);

/* Weak, for the firmware to replace. An index of -1 means the command stream. */
void ethosu_inference_begin(struct ethosu_driver *drv, void *user_arg);
void ethosu_inference_end(struct ethosu_driver *drv, void *user_arg);
void ethosu_flush_dcache(const uint64_t *base_addr, const size_t *base_addr_size, int num_base_addr);
void ethosu_invalidate_dcache(const uint64_t *base_addr, const size_t *base_addr_size, int num_base_addr);
uint64_t ethosu_address_remap(uint64_t address, int index);
unsigned int ethosu_config_select(uint64_t address, int index);

#ifdef __cplusplus
}
#endif

#endif
