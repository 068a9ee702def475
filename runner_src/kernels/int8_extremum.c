/* The lesser or the greater of two tensors' elements. */
#include "kernels/int8_arithmetic.h"
#include "kernels/int8_broadcast.h"

#define DEFINE_EXTREMUM(name, type)                                                                                    \
    void name(const kiln_int8_choice *layer, type *out, const type *first, const type *second) {                       \
        const kiln_int8_choice at = *layer; /* which a store cannot change */                                          \
        const int32_t *sizes = layer->broadcast.sizes;                                                                 \
        for (int32_t run = 0; run < kiln_int8_run_count(sizes); ++run) {                                               \
            const type *a = first + kiln_int8_run_start(sizes, layer->broadcast.first, run);                           \
            const type *b = second + kiln_int8_run_start(sizes, layer->broadcast.second, run);                         \
            for (int32_t i = 0; i < at.broadcast.sizes[KILN_INT8_LAST]; ++i) {                                         \
                const int32_t x = a[i * at.broadcast.first[KILN_INT8_LAST]];                                           \
                const int32_t y = b[i * at.broadcast.second[KILN_INT8_LAST]];                                          \
                *out++ = (type)(at.is_maximum ? kiln_max32(x, y) : kiln_min32(x, y));                                  \
            }                                                                                                          \
        }                                                                                                              \
    }

DEFINE_EXTREMUM(kiln_int8_extremum, int8_t)
DEFINE_EXTREMUM(kiln_int32_extremum, int32_t)
