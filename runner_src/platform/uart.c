/* The console, on a CMSDK APB UART. */
#include "platform/platform.h"

typedef struct {
    uint32_t data;
    uint32_t state;
    uint32_t control;
    uint32_t interrupts;
    uint32_t baud_divisor;
} cmsdk_uart;

#define UART ((volatile cmsdk_uart *)KILN_UART_BASE)
#define STATE_TX_FULL 1u
#define CONTROL_TX_ENABLE 1u
#define DIVISOR_115200_AT_25_MHZ 217u
#define END_OF_TRANSMISSION '\x04'

void kiln_console_init(void) {
    UART->baud_divisor = DIVISOR_115200_AT_25_MHZ;
    UART->control = CONTROL_TX_ENABLE;
}

void kiln_put(char character) {
    while (UART->state & STATE_TX_FULL) {
    }
    UART->data = (uint8_t)character;
}

void kiln_exit(int status) {
    kiln_print("Application exit code: %u.\n", (uint32_t)status);
    kiln_put(END_OF_TRANSMISSION);
    for (;;) {
        __asm volatile("wfi");
    }
}
