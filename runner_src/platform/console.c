/* Text out through a CMSDK APB UART. */
#include <stdarg.h>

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

static void put(char character) {
    while (UART->state & STATE_TX_FULL) {
    }
    UART->data = (uint8_t)character;
}

static void put_number(uint32_t value, uint32_t base, int least_digits) {
    char digits[10];
    int count = 0;
    for (; value || count < least_digits; value /= base) {
        digits[count++] = "0123456789abcdef"[value % base];
    }
    while (count) {
        put(digits[--count]);
    }
}

void kiln_print(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    for (; *format; ++format) {
        if (*format != '%') {
            put(*format);
        } else if (*++format == 's') {
            for (const char *text = va_arg(arguments, const char *); *text; ++text) {
                put(*text);
            }
        } else if (*format == 'x') {
            put_number(va_arg(arguments, uint32_t), 16, 8);
        } else {
            put_number(va_arg(arguments, uint32_t), 10, 1);
        }
    }
    va_end(arguments);
}

void kiln_exit(int status) {
    kiln_print("Application exit code: %u.\n", (uint32_t)status);
    put(END_OF_TRANSMISSION);
    for (;;) {
        __asm volatile("wfi");
    }
}
