#include "runner/print.h"

#include <float.h>
#include <stdarg.h>

static void put_number(uint64_t value, uint32_t base, int least_digits) {
    char digits[20];
    int count = 0;
    for (; value || count < least_digits; value /= base) {
        digits[count++] = "0123456789abcdef"[value % base];
    }
    while (count) {
        kiln_put(digits[--count]);
    }
}

void kiln_print(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    for (; *format; ++format) {
        if (*format != '%') {
            kiln_put(*format);
        } else if (*++format == 's') {
            for (const char *text = va_arg(arguments, const char *); *text; ++text) {
                kiln_put(*text);
            }
        } else if (*format == 'x') {
            put_number(va_arg(arguments, uint32_t), 16, 8);
        } else {
            put_number(*format == 'U' ? va_arg(arguments, uint64_t) : va_arg(arguments, uint32_t), 10, 1);
        }
    }
    va_end(arguments);
}

void kiln_print_magnitude(double value) {
    if (value == 0 || !(value <= DBL_MAX)) {
        kiln_print(value == 0 ? "0" : "infinite");
        return;
    }
    int exponent = 0;
    for (; value < 1; value *= 10) {
        --exponent;
    }
    for (; value >= 9.9995; value /= 10) {
        ++exponent;
    }
    const uint32_t digits = (uint32_t)(value * 1000 + 0.5);
    kiln_print("%u.", digits / 1000);
    put_number(digits % 1000, 10, 3);
    kiln_print(exponent < 0 ? "e-" : "e+");
    put_number((uint32_t)(exponent < 0 ? -exponent : exponent), 10, 2);
}

void kiln_print_base64(const void *data, size_t size) {
    static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const uint8_t *bytes = data;
    for (size_t at = 0; at < size; at += 3) {
        uint32_t group = 0;
        for (size_t byte = at; byte < at + 3; ++byte) {
            group = group << 8 | (byte < size ? bytes[byte] : 0);
        }
        for (size_t digit = 0; digit < 4; ++digit) {
            kiln_put(at + digit <= size ? alphabet[group >> (18 - 6 * digit) & 63] : '=');
        }
    }
}
