/* The fixed-point arithmetic of TFLite's int8 scheme. Right shifts of negative numbers are taken to be arithmetic. */
#ifndef KILN_INT8_ARITHMETIC_H
#define KILN_INT8_ARITHMETIC_H

#include "kernels/int8_forms.h"
#include "kernels/int8_kernels.h"

KILN_INLINE int32_t kiln_min32(int32_t a, int32_t b) {
    return a < b ? a : b;
}

KILN_INLINE int32_t kiln_max32(int32_t a, int32_t b) {
    return a > b ? a : b;
}

KILN_INLINE int32_t kiln_clamp32(int32_t value, int32_t min, int32_t max) {
    return kiln_min32(kiln_max32(value, min), max);
}

/* Sums wrap around, as the instructions do, so that no bias is undefined behaviour. */
KILN_INLINE int32_t kiln_wrapping_add(int32_t a, int32_t b) {
    return (int32_t)((uint32_t)a + (uint32_t)b);
}

KILN_INLINE int32_t kiln_wrapping_shift(int32_t value, int32_t left) {
    return (int32_t)((uint32_t)value << left);
}

/* a * b / 2^31, with ties rounded up. One of the two is not INT32_MIN. */
KILN_INLINE int32_t kiln_q31_product(int32_t a, int32_t b) {
    return (int32_t)(((int64_t)a * b + (1 << 30)) >> 31);
}

/* value / 2^right, with ties rounded away from zero. The shift is from 1 to 32, and the value is not INT32_MIN. */
KILN_INLINE int32_t kiln_rounding_shift(int32_t value, int32_t right) {
    const int32_t halves = (value + (value >> 31)) >> (right - 1);
    return halves - (halves >> 1);
}

/* Rounds twice: after the product, and after the shift. */
KILN_INLINE int32_t kiln_int8_scaled(int32_t value, int32_t multiplier, int32_t shift) {
    if (shift >= 0) {
        return kiln_q31_product(kiln_wrapping_shift(value, shift), multiplier);
    }
    return kiln_rounding_shift(kiln_q31_product(value, multiplier), kiln_min32(-shift, 32));
}

/* It clamps before it adds the zero point, which therefore cannot overflow. */
KILN_INLINE int8_t kiln_int8_level(int32_t scaled, kiln_int8_levels levels) {
    const int32_t zero = levels.zero_point;
    return (int8_t)(kiln_clamp32(scaled, levels.min - zero, levels.max - zero) + zero);
}

/* The DSP's loops saturate to int8. This applies narrower limits afterwards, if there are any. */
void kiln_int8_clamp(int8_t *values, int32_t count, const kiln_int8_levels *levels);

#endif
