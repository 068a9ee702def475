/* An Ethos-U85 with a dedicated SRAM: the scratch is in DDR, and the SRAM is its cache. */
#include <stdio.h>

#include "kws/ethosu_driver.h"
#include "kws/kws.h"

void enable_interrupt(int irq, void (*function)(void));

static struct ethosu_driver u85;

static void on_npu_done(void) {
    ethosu_irq_handler(&u85);
}

/* The driver's own routing is right only for Shared_Sram. Index -1 is the command stream. */
unsigned int ethosu_config_select(uint64_t address, int index) {
    (void)address;
    return index <= 0 ? KWS_WEIGHTS_PORT : index == 1 ? KWS_SCRATCH_PORT : KWS_FAST_SCRATCH_PORT;
}

int main(void) {
    enable_interrupt(56, on_npu_done);
    bool ok = ethosu_init(&u85, (void *)0x48102000, NULL, 0, 1, 1) == 0 && kws_init();
    for (int n = 0; ok && n < (int)KWS_INPUT0_ELEMENTS; ++n) {
        kws_input0()[n] = (float)(n % 21 - 10) / 10;
    }
    ok = ok && kws_run();
    for (int n = 0; ok && n < (int)KWS_OUTPUT0_ELEMENTS; ++n) {
        printf("score %d: %d millionths\n", n, (int)(kws_output0()[n] * 1e6f));
    }
    if (!ok) {
        printf("E %s\n", u85.error ? u85.error : kws_error());
    }
    return !ok;
}
