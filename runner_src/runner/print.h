/* Text for the console. The C library's printf would take a heap with it. */
#ifndef KILN_PRINT_H
#define KILN_PRINT_H

#include <stddef.h>
#include <stdint.h>

/* The platform supplies this one. */
void kiln_put(char character);

/* Knows %s; %u and %x for uint32_t; and %U for uint64_t. */
void kiln_print(const char *format, ...);

/* Four digits and an exponent, of a number that is not negative. */
void kiln_print_magnitude(double value);

void kiln_print_base64(const void *data, size_t size);

#endif
