/* The square of the difference of two tensors' elements. */
#include "kernels/int8_arithmetic.h"
#include "kernels/int8_broadcast.h"

enum {
    HEADROOM = 7, /* bits, which leave room for the square */
};

KILN_INLINE int32_t on_common_scale(const kiln_int8_addend *operand, int32_t level) {
    return kiln_int8_scaled((level - operand->zero_point) * (1 << HEADROOM), operand->scale.multiplier,
                            operand->scale.shift);
}

void kiln_int8_squared_difference(const kiln_int8_sum *layer, int8_t *out, const int8_t *first, const int8_t *second) {
    const kiln_int8_broadcast *shape = &layer->broadcast;
    const int32_t a_step = shape->first[KILN_INT8_LAST], b_step = shape->second[KILN_INT8_LAST];
    for (int32_t run = 0; run < kiln_int8_run_count(shape->sizes); ++run) {
        const int8_t *a = first + kiln_int8_run_start(shape->sizes, shape->first, run);
        const int8_t *b = second + kiln_int8_run_start(shape->sizes, shape->second, run);
        for (int32_t i = 0; i < shape->sizes[KILN_INT8_LAST]; ++i) {
            const int32_t difference =
                on_common_scale(&layer->first, a[i * a_step]) - on_common_scale(&layer->second, b[i * b_step]);
            const int32_t square = (int32_t)((uint32_t)difference * (uint32_t)difference);
            *out++ =
                kiln_int8_level(kiln_int8_scaled(square, layer->scale.multiplier, layer->scale.shift), layer->levels);
        }
    }
}
