/* Connect the driver to this board's NPU and its interrupt. */
#include "driver/ethosu_driver.h"
#include "platform/cortex_m.h"
#include "platform/platform.h"

static struct ethosu_driver npu;

bool kiln_npu_init(void) {
    const bool secure = true, privileged = true;
    if (ethosu_init(&npu, (void *)KILN_NPU_BASE, NULL, 0, secure, privileged) != 0) {
        return false;
    }
    NVIC_ISER[KILN_NPU_IRQ / 32] = 1u << KILN_NPU_IRQ % 32;
    return true;
}

void kiln_npu_handler(void) {
    ethosu_irq_handler(&npu);
}

void kiln_npu_print_error(void) {
    if (npu.error) {
        kiln_print("E npu: %s (STATUS=0x%x, %u bytes of the stream read)\n", npu.error, npu.status, npu.progress);
    }
}
