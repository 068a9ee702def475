/* A Corstone-300 from reset to main, with printf on its UART. */
#include <stdio.h>
#include <string.h>

#include "ethosu_driver.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define CPACR REGISTER(0xE000ED88u)
#define NVIC_ISER1 REGISTER(0xE000E104u)
#define UART_DATA REGISTER(0x49303000u)
#define UART_STATE REGISTER(0x49303004u)
#define UART_CONTROL REGISTER(0x49303008u)
#define NPU_BASE 0x48102000u
#define NPU_IRQ 56

extern char __data_load[], __data_start[], __data_end[], __bss_start[], __bss_end[], __StackTop[];
int main(void);

static struct ethosu_driver npu;

static void npu_interrupt(void) {
    ethosu_irq_handler(&npu);
}

static void hard_fault(void) {
    printf("Hard fault\n\4");
    fflush(stdout);
}

int _write(int file, const char *text, int length) {
    (void)file;
    for (int i = 0; i < length; ++i) {
        while (UART_STATE & 1) {
        }
        UART_DATA = (uint8_t)text[i];
    }
    return length;
}

void Reset_Handler(void) {
    CPACR |= 0xFu << 20; /* the FPU and Helium */
    __asm volatile("dsb\nisb" ::: "memory");
    memcpy(__data_start, __data_load, (size_t)(__data_end - __data_start));
    memset(__bss_start, 0, (size_t)(__bss_end - __bss_start));
    UART_CONTROL = 1;
    NVIC_ISER1 = 1u << (NPU_IRQ - 32);
    const int status = ethosu_init(&npu, (void *)NPU_BASE, NULL, 0, 1, 1) ? 1 : main();
    printf("Application exit code: %d.\n\4", status); /* the last byte ends a simulation */
    fflush(stdout);
    for (;;) {
    }
}

__attribute__((section(".vectors"), used)) static void *const vectors[] = {
    __StackTop, Reset_Handler, hard_fault, hard_fault, [16 + NPU_IRQ] = npu_interrupt,
};
