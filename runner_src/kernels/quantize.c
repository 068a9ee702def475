/* The operators of quantized_decomposed:: and cortex_m::, whose schemas agree as far as they are read here. */
#include "kernels/elements.h"
#include "kernels/kernels.h"
#include "kernels/levels.h"

typedef struct {
    kiln_tensor input, out;
    bool quantizes;
    kiln_levels levels;
    kiln_walk rows;
} conversion;

static int32_t level(kiln_call *call, int64_t value) {
    kiln_check(call, INT16_MIN <= value && value <= INT16_MAX, "quantization: a parameter is out of range");
    return (int16_t)value;
}

/* The arguments quant_min and quant_max start at `limits`. */
static void start(kiln_call *call, conversion *c, bool quantizes, uint32_t limits) {
    c->input = kiln_tensor_argument(call, 0);
    c->out = kiln_result(call);
    c->quantizes = quantizes;
    const kiln_dtype dtype = c->levels.dtype = quantizes ? c->out.dtype : c->input.dtype;
    const bool narrow = dtype == KILN_INT8 || dtype == KILN_UINT8 || dtype == KILN_INT16;
    kiln_check(call, narrow || (dtype == KILN_INT32 && !quantizes), "quantization: unsupported type");
    kiln_check_type(call, quantizes ? &c->input : &c->out, KILN_FLOAT32);
    kiln_check_shape(call, &c->input, &c->out);
    c->levels.lowest = quantizes ? level(call, kiln_int_argument(call, limits)) : 0;
    c->levels.highest = quantizes ? level(call, kiln_int_argument(call, limits + 1)) : 0;
}

static bool convert(kiln_call *call, conversion *c, double scale, int64_t zero_point, ptrdiff_t to, ptrdiff_t from) {
    const kiln_walk *row = &c->rows;
    const ptrdiff_t width = (ptrdiff_t)kiln_element_size(c->levels.dtype);
    const ptrdiff_t run = row->step[0] == 1 && row->step[1] == 1 ? row->length : 1;
    c->levels.factor = (float)(c->quantizes ? 1 / scale : scale);
    c->levels.zero_point = level(call, zero_point);
    while (kiln_next(&c->rows)) {
        for (ptrdiff_t i = 0; i < row->length; i += run) {
            const ptrdiff_t target = to + row->at[0] + i * row->step[0], source = from + row->at[1] + i * row->step[1];
            if (c->quantizes) {
                kiln_to_levels((char *)c->out.data + target * width, (const float *)c->input.data + source, (size_t)run,
                               &c->levels);
            } else {
                kiln_from_levels((float *)c->out.data + target, (const char *)c->input.data + source * width,
                                 (size_t)run, &c->levels);
            }
        }
    }
    return kiln_ok(call);
}

/* (input, scale, zero_point, quant_min, quant_max, ...) */
static bool per_tensor(kiln_call *call, bool quantizes) {
    conversion c;
    start(call, &c, quantizes, 3);
    kiln_walk_rows(call, &c.rows, KILN_ALL_AXES, KILN_TENSORS(&c.out, &c.input));
    return convert(call, &c, kiln_double_argument(call, 1), kiln_int_argument(call, 2), 0, 0);
}

/* (input, scales, zero_points?, axis, quant_min, quant_max, ...) */
static bool per_channel(kiln_call *call, bool quantizes) {
    conversion c;
    start(call, &c, quantizes, 4);
    const bool symmetric = kiln_argument_kind(call, 2) == KILN_IS_NONE;
    const kiln_tensor scales = kiln_tensor_argument(call, 1),
                      zero_points = kiln_tensor_argument(call, symmetric ? 1 : 2);
    const uint32_t axis = kiln_axis_argument(call, 3, c.input.rank);
    const size_t channels = c.input.sizes[axis];
    kiln_check(call, scales.count == channels && zero_points.count == channels,
               "quantization: not one scale a channel");
    kiln_walk_rows(call, &c.rows, ~KILN_AXIS(axis), KILN_TENSORS(&c.out, &c.input));
    for (ptrdiff_t i = 0; i < (ptrdiff_t)channels && kiln_ok(call); ++i) {
        convert(call, &c, kiln_get_real(&scales, i), symmetric ? 0 : kiln_get_integer(&zero_points, i),
                i * kiln_stride(&c.out, axis), i * kiln_stride(&c.input, axis));
    }
    return kiln_ok(call);
}

bool kiln_quantize_per_tensor(kiln_call *call) {
    return per_tensor(call, true);
}

bool kiln_dequantize_per_tensor(kiln_call *call) {
    return per_tensor(call, false);
}

bool kiln_quantize_per_channel(kiln_call *call) {
    return per_channel(call, true);
}

bool kiln_dequantize_per_channel(kiln_call *call) {
    return per_channel(call, false);
}
