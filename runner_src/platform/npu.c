/* Connect the driver to this board's NPU and its interrupt, and count what the NPU does. */
#include "driver/ethosu_counters.h"
#include "platform/cortex_m.h"
#include "platform/platform.h"

static struct ethosu_driver npu;
static uint32_t invocations;

bool kiln_npu_start(void) {
    const bool secure = true, privileged = true;
    if (ethosu_init(&npu, (void *)KILN_NPU_BASE, NULL, 0, secure, privileged) != 0) {
        return false;
    }
    ethosu_counters_start(&npu);
    NVIC_ISER[KILN_NPU_IRQ / 32] = 1u << KILN_NPU_IRQ % 32;
    return true;
}

void kiln_npu_handler(void) {
    ++invocations;
    ethosu_irq_handler(&npu);
}

/* The counters' lines are those of ExecuTorch's runner, for the scripts that read them. */
void kiln_npu_report(void) {
    kiln_print("I NPU delegations: %u\n", invocations);
    if (npu.error) {
        kiln_print("E npu: %s (STATUS=0x%x, %u bytes of the stream read)\n", npu.error, npu.status, npu.progress);
    } else if (invocations) {
        const struct ethosu_counters counters = ethosu_counters_read(&npu);
        kiln_print("I ethosu_pmu_cycle_cntr : %U\n", counters.cycles);
        for (uint32_t index = 0; index < counters.count; ++index) {
            kiln_print("I ethosu_pmu_cntr%u : %u (%s)\n", index, counters.events[index], counters.names[index]);
        }
    }
}
