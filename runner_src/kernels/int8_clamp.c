#include "kernels/int8_arithmetic.h"
#include "kernels/int8_words.h"

void kiln_int8_clamp(int8_t *values, int32_t count, const kiln_int8_levels *levels) {
    const int32_t min = levels->min, max = levels->max;
    if (min == INT8_MIN && max == INT8_MAX) {
        return;
    }
#if KILN_DSP
    for (; count >= 4; count -= 4, values += 4) {
        const uint32_t raised = kiln_greater_bytes(kiln_load_word(values), kiln_in_each_byte(min));
        kiln_store_word(values, kiln_lesser_bytes(raised, kiln_in_each_byte(max)));
    }
#endif
    for (; count; --count, ++values) {
        *values = (int8_t)kiln_clamp32(*values, min, max);
    }
}
