/* A model that runs wholly on the NPU links no other kernel, so these do without walks and views. */
#include "kernels/quantize.h"

#include <string.h>

static int32_t level(kiln_call *call, int64_t value) {
    kiln_check(call, INT16_MIN <= value && value <= INT16_MAX, "quantization: a parameter is out of range");
    return (int16_t)value;
}

void kiln_start_conversion(kiln_call *call, kiln_conversion *c, bool quantizes, uint32_t limits) {
    c->input = kiln_tensor_argument(call, 0);
    c->out = kiln_result(call);
    c->quantizes = quantizes;
    const kiln_dtype dtype = c->levels.dtype = quantizes ? c->out.dtype : c->input.dtype;
    const bool narrow = dtype == KILN_INT8 || dtype == KILN_UINT8 || dtype == KILN_INT16;
    const bool has_floats = (quantizes ? c->input.dtype : c->out.dtype) == KILN_FLOAT32;
    const bool same_shape = c->input.rank == c->out.rank && !memcmp(c->input.sizes, c->out.sizes, sizeof c->out.sizes);
    kiln_check(call, has_floats && (narrow || (dtype == KILN_INT32 && !quantizes)), "quantization: unsupported type");
    kiln_check(call, same_shape, "quantization: the shapes differ");
    c->levels.lowest = quantizes ? level(call, kiln_int_argument(call, limits)) : 0;
    c->levels.highest = quantizes ? level(call, kiln_int_argument(call, limits + 1)) : 0;
}

void kiln_set_levels(kiln_call *call, kiln_conversion *c, double scale, int64_t zero_point) {
    c->levels.factor = (float)(c->quantizes ? 1 / scale : scale);
    c->levels.zero_point = level(call, zero_point);
}

void kiln_convert_run(const kiln_conversion *c, ptrdiff_t to, ptrdiff_t from, size_t count) {
    const ptrdiff_t width = (ptrdiff_t)kiln_element_size(c->levels.dtype);
    if (c->quantizes) {
        kiln_to_levels((char *)c->out.data + to * width, (const float *)c->input.data + from, count, &c->levels);
    } else {
        kiln_from_levels((float *)c->out.data + to, (const char *)c->input.data + from * width, count, &c->levels);
    }
}

/* (input, scale, zero_point, quant_min, quant_max, ...) */
static bool per_tensor(kiln_call *call, bool quantizes) {
    kiln_conversion c;
    kiln_start_conversion(call, &c, quantizes, 3);
    kiln_set_levels(call, &c, kiln_double_argument(call, 1), kiln_int_argument(call, 2));
    const size_t count = kiln_ok(call) ? c.out.count : 0, run = kiln_same_layout(&c.input, &c.out) ? count : 1;
    for (size_t index = 0; index < count; index += run) {
        size_t to = 0, from = 0;
        for (size_t axis = 0, rest = index; rest; rest /= c.out.sizes[axis++]) {
            to += rest % c.out.sizes[axis] * c.out.strides[axis];
            from += rest % c.out.sizes[axis] * c.input.strides[axis];
        }
        kiln_convert_run(&c, (ptrdiff_t)to, (ptrdiff_t)from, run);
    }
    return kiln_ok(call);
}

bool kiln_quantize_per_tensor(kiln_call *call) {
    return per_tensor(call, true);
}

bool kiln_dequantize_per_tensor(kiln_call *call) {
    return per_tensor(call, false);
}
