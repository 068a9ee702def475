/* A copy with a constant around it. */
#include "kernels/int8_bytes.h"
#include "kernels/int8_kernels.h"

void kiln_int8_pad(const kiln_int8_padding *layer, int8_t *out, const int8_t *input) {
    const int32_t *sizes = layer->sizes;
    int32_t strides[KILN_INT8_RANK], total = 1, corner = 0;
    for (int axis = KILN_INT8_RANK - 1; axis >= 0; --axis) {
        strides[axis] = total;
        corner += layer->before[axis] * total;
        total *= layer->before[axis] + sizes[axis] + layer->after[axis];
    }
    kiln_int8_fill(out, layer->value, total);
    const int32_t plane = sizes[2] * sizes[3];
    const int32_t length = strides[2] == sizes[3] ? plane : sizes[3]; /* rows without padding join up */
    for (int32_t i = 0; i < sizes[0]; ++i) {
        for (int32_t j = 0; j < sizes[1]; ++j, input += plane) {
            int8_t *to = out + corner + i * strides[0] + j * strides[1];
            kiln_int8_copy_runs(to, input, length, plane / length, strides[2], length);
        }
    }
}
