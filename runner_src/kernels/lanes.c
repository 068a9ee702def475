/* Operators that turn each lane along one axis into a lane of the same length: (self, dim, ...). */
#include <math.h>

#include "kernels/elements.h"
#include "kernels/kernels.h"

typedef struct {
    kiln_tensor input, out;
    kiln_walk starts;
    ptrdiff_t length, input_step, out_step;
} lanes;

static void start(kiln_call *call, lanes *l) {
    l->input = kiln_tensor_argument(call, 0);
    l->out = kiln_result(call);
    const uint32_t axis = kiln_axis_argument(call, 1, l->input.rank);
    l->length = (ptrdiff_t)l->input.sizes[axis];
    l->input_step = kiln_stride(&l->input, axis);
    l->out_step = kiln_stride(&l->out, axis);
    kiln_check_shape(call, &l->input, &l->out);
    kiln_walk_elements(call, &l->starts, ~KILN_AXIS(axis), KILN_TENSORS(&l->input, &l->out));
}

/* `logarithm` is null for the plain softmax, which then does not link one. */
static bool softmax(kiln_call *call, float (*logarithm)(float)) {
    lanes l;
    start(call, &l);
    if (!kiln_check_type(call, &l.input, KILN_FLOAT32) || !kiln_check_type(call, &l.out, KILN_FLOAT32)) {
        return false;
    }
    while (kiln_next(&l.starts)) {
        const float *x = (const float *)l.input.data + l.starts.at[0];
        float *y = (float *)l.out.data + l.starts.at[1];
        float largest = -INFINITY;
        for (ptrdiff_t i = 0; i < l.length; ++i) {
            largest = fmaxf(largest, x[i * l.input_step]);
        }
        double sum = 0; /* a float would drift over a long lane */
        for (ptrdiff_t i = 0; i < l.length; ++i) {
            const float shifted = x[i * l.input_step] - largest, weight = expf(shifted);
            y[i * l.out_step] = logarithm ? shifted : weight;
            sum += weight;
        }
        const float total = logarithm ? logarithm((float)sum) : (float)sum;
        for (ptrdiff_t i = 0; i < l.length; ++i) {
            y[i * l.out_step] = logarithm ? y[i * l.out_step] - total : y[i * l.out_step] / total;
        }
    }
    return true;
}

bool kiln_softmax(kiln_call *call) {
    return softmax(call, NULL);
}

bool kiln_log_softmax(kiln_call *call) {
    return softmax(call, logf);
}

bool kiln_cumsum(kiln_call *call) {
    lanes l;
    start(call, &l);
    while (kiln_next(&l.starts)) {
        double real = 0;
        uint64_t integer = 0;
        for (ptrdiff_t i = 0; i < l.length; ++i) {
            const ptrdiff_t from = l.starts.at[0] + i * l.input_step, to = l.starts.at[1] + i * l.out_step;
            if (kiln_is_real(&l.out)) {
                kiln_set_real(&l.out, to, real += kiln_get_float(&l.input, from));
            } else {
                kiln_set_integer(&l.out, to, (int64_t)(integer += (uint64_t)kiln_get_integer(&l.input, from)));
            }
        }
    }
    return kiln_ok(call);
}
