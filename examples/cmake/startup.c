/* In the manner of CMSIS: named handlers with a weak default. The console and exit go through semihosting. */
#include <stdlib.h>
#include <string.h>

#include "ethosu_driver.h"

enum {
    ETHOSU_IRQn = 56,
};

extern uint32_t __StackTop, __bss_start__, __bss_end__;
void initialise_monitor_handles(void);
int main(void);

static struct ethosu_driver ethosu;

void Default_Handler(void) {
    _Exit(2);
}

void HardFault_Handler(void) __attribute__((weak, alias("Default_Handler")));

void ETHOSU_Handler(void) {
    ethosu_irq_handler(&ethosu);
}

void Reset_Handler(void) {
    *(volatile uint32_t *)0xE000ED88 = 0x00F00000; /* CPACR */
    __asm volatile("isb" ::: "memory");
    memset(&__bss_start__, 0, (uintptr_t)&__bss_end__ - (uintptr_t)&__bss_start__);
    initialise_monitor_handles();
    ((volatile uint32_t *)0xE000E100)[ETHOSU_IRQn / 32] = 1u << ETHOSU_IRQn % 32; /* NVIC_ISER */
    _Exit(ethosu_init(&ethosu, (void *)0x58102000, NULL, 0, 1, 1) || main());
}

const void *const __VECTOR_TABLE[] __attribute__((section(".vectors"))) = {
    &__StackTop, Reset_Handler, Default_Handler, HardFault_Handler, [16 + ETHOSU_IRQn] = ETHOSU_Handler,
};
