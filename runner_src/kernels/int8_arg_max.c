/* The index of the first greatest value. */
#include "kernels/int8_kernels.h"

void kiln_int8_arg_max(const kiln_int8_lanes *layer, int32_t *out, const int8_t *input) {
    const int32_t length = layer->length, inner = layer->inner;
    for (int32_t outer = 0; outer < layer->outer; ++outer, input += length * inner) {
        for (const int8_t *lane = input; lane != input + inner; ++lane) {
            int32_t best = 0;
            for (int32_t index = 1; index < length; ++index) {
                if (lane[index * inner] > lane[best * inner]) {
                    best = index;
                }
            }
            *out++ = best;
        }
    }
}
