/* Any function of one level, from a table. */
#include "kernels/int8_kernels.h"

void kiln_int8_look_up(const kiln_int8_table *layer, int8_t *out, const int8_t *input) {
    const int8_t *const at_zero = layer->table - INT8_MIN;
    for (const int8_t *const end = input + layer->count; input != end;) {
        *out++ = at_zero[*input++];
    }
}
