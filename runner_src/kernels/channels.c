/* Quantize and dequantize with a scale for each channel. */
#include "kernels/elements.h"
#include "kernels/quantize.h"

static void convert_channel(const kiln_conversion *c, kiln_walk *rows, ptrdiff_t to, ptrdiff_t from) {
    const ptrdiff_t run = rows->step[0] == 1 && rows->step[1] == 1 ? rows->length : 1;
    while (kiln_next(rows)) {
        for (ptrdiff_t i = 0; i < rows->length; i += run) {
            kiln_convert_run(c, to + rows->at[0] + i * rows->step[0], from + rows->at[1] + i * rows->step[1],
                             (size_t)run);
        }
    }
}

/* (input, scales, zero_points?, axis, quant_min, quant_max, ...) */
static bool per_channel(kiln_call *call, bool quantizes) {
    kiln_conversion c;
    kiln_start_conversion(call, &c, quantizes, 4);
    const bool symmetric = kiln_argument_kind(call, 2) == KILN_IS_NONE;
    const kiln_tensor scales = kiln_tensor_argument(call, 1),
                      zero_points = kiln_tensor_argument(call, symmetric ? 1 : 2);
    const uint32_t axis = kiln_axis_argument(call, 3, c.input.rank);
    const size_t channels = c.input.sizes[axis];
    kiln_check(call, scales.count == channels && zero_points.count == channels,
               "quantization: not one scale a channel");
    kiln_walk rows;
    kiln_walk_rows(call, &rows, ~KILN_AXIS(axis), KILN_TENSORS(&c.out, &c.input));
    for (ptrdiff_t i = 0; i < (ptrdiff_t)channels && kiln_ok(call); ++i) {
        kiln_set_levels(call, &c, kiln_get_real(&scales, i), symmetric ? 0 : kiln_get_integer(&zero_points, i));
        convert_channel(&c, &rows, i * kiln_stride(&c.out, axis), i * kiln_stride(&c.input, axis));
    }
    return kiln_ok(call);
}

bool kiln_quantize_per_channel(kiln_call *call) {
    return per_channel(call, true);
}

bool kiln_dequantize_per_channel(kiln_call *call) {
    return per_channel(call, false);
}
