/* A copy with the axes in another order. */
#include "kernels/int8_broadcast.h"
#include "kernels/int8_bytes.h"

void kiln_int8_transpose(const kiln_int8_permutation *layer, int8_t *out, const int8_t *input) {
    const int32_t rows = layer->sizes[2], row_step = layer->strides[2];
    const int32_t length = layer->sizes[KILN_INT8_LAST], step = layer->strides[KILN_INT8_LAST];
    for (int32_t run = 0; run < kiln_int8_run_count(layer->sizes); run += rows) {
        const int8_t *plane = input + kiln_int8_run_start(layer->sizes, layer->strides, run);
        if (step == 1) {
            kiln_int8_copy_runs(out, plane, length, rows, length, row_step);
            out += rows * length;
            continue;
        }
        for (int32_t row = 0; row < rows; ++row) {
            const int8_t *const end = out + length;
            for (int32_t offset = row * row_step; out != end; offset += step) {
                *out++ = plane[offset];
            }
        }
    }
}
