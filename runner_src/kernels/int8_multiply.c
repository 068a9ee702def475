/* The product of two tensors, element by element. */
#include "kernels/int8_arithmetic.h"
#include "kernels/int8_broadcast.h"
#include "kernels/int8_sums.h"

static void find_products(const kiln_int8_product *layer, int32_t *products, const int8_t *first, const int8_t *second,
                          int32_t count) {
    const int32_t first_step = layer->broadcast.first[KILN_INT8_LAST], first_zero = layer->first_zero_point;
    const int32_t second_step = layer->broadcast.second[KILN_INT8_LAST], second_zero = layer->second_zero_point;
#if KILN_HELIUM
    if (first_step == 1 && second_step == 1) {
        __asm volatile(KILN_HELIUM_LOOP(32, "vldrb.s32 q0, [%[first]], #4\n"
                                            "vsub.i32 q0, q0, %[first_zero]\n"
                                            "vldrb.s32 q1, [%[second]], #4\n"
                                            "vsub.i32 q1, q1, %[second_zero]\n"
                                            "vmul.i32 q0, q0, q1\n"
                                            "vstrw.32 q0, [%[products]], #16\n")
                       : [first] "+&l"(first), [second] "+&l"(second), [products] "+&r"(products)
                       : [first_zero] "r"(first_zero), [second_zero] "r"(second_zero), [count] "r"(count)
                       : "q0", "q1", "lr", "memory");
        return;
    }
#endif
    for (int32_t i = 0; i < count; ++i) {
        products[i] = (first[i * first_step] - first_zero) * (second[i * second_step] - second_zero);
    }
}

void kiln_int8_multiply(const kiln_int8_product *layer, int8_t *out, const int8_t *first, const int8_t *second) {
    const kiln_int8_broadcast *shape = &layer->broadcast;
    const int32_t length = shape->sizes[KILN_INT8_LAST];
    int32_t products[KILN_INT8_BLOCK];
    for (int32_t run = 0; run < kiln_int8_run_count(shape->sizes); ++run, out += length) {
        const int8_t *a = first + kiln_int8_run_start(shape->sizes, shape->first, run);
        const int8_t *b = second + kiln_int8_run_start(shape->sizes, shape->second, run);
        for (int32_t done = 0; done < length; done += KILN_INT8_BLOCK) {
            const int32_t count = kiln_min32(length - done, KILN_INT8_BLOCK);
            find_products(layer, products, a + done * shape->first[KILN_INT8_LAST],
                          b + done * shape->second[KILN_INT8_LAST], count);
            kiln_int8_requantize(&layer->requantization, out + done, products, 0, count);
        }
    }
}
