/* Floats accumulate in a double, because a float drifts over a long row. */
#include "kernels/reduce.h"

#include <math.h>

#include "kernels/kernels.h"

typedef struct {
    double (*on_reals)(double, double);
    int64_t (*on_integers)(int64_t, int64_t);
    double first_real;
    int64_t first_integer;
    bool averages;
} folding;

uint32_t kiln_reduced_axes(kiln_call *call, const kiln_tensor *input, const kiln_tensor *out) {
    return out->count == 1 ? KILN_ALL_AXES : kiln_axes_argument(call, 1, input->rank);
}

void kiln_keep_axes(kiln_call *call, kiln_tensor *out, const kiln_tensor *input, uint32_t axes) {
    kiln_tensor kept = *input;
    const bool keeps_dims = out->rank == input->rank;
    for (uint32_t axis = 0; axis < input->rank; ++axis) {
        if (axes & KILN_AXIS(axis)) {
            kept.sizes[axis] = 1;
            kiln_insert_axes(call, out, axis, !keeps_dims && out->rank < input->rank);
        }
    }
    kiln_check_shape(call, out, &kept);
}

kiln_moments kiln_measure(const float *data, kiln_walk *members) {
    kiln_moments moments = {0, 0};
    while (kiln_next(members)) {
        for (ptrdiff_t i = 0; i < members->length; ++i) {
            moments.mean += data[members->at[0] + i * members->step[0]];
        }
    }
    moments.mean /= (double)members->count;
    while (kiln_next(members)) {
        for (ptrdiff_t i = 0; i < members->length; ++i) {
            const double deviation = data[members->at[0] + i * members->step[0]] - moments.mean;
            moments.squares += deviation * deviation;
        }
    }
    return moments;
}

static void start(kiln_call *call, const kiln_tensor *input, kiln_tensor *out, kiln_walk *groups, kiln_walk *members) {
    const uint32_t axes = kiln_reduced_axes(call, input, out);
    kiln_keep_axes(call, out, input, axes);
    kiln_walk_rows(call, members, axes, KILN_TENSORS(input));
    kiln_walk_elements(call, groups, ~axes, KILN_TENSORS(input, out));
}

static bool fold(kiln_call *call, kiln_tensor out, const folding *how) {
    const kiln_tensor input = kiln_tensor_argument(call, 0);
    const bool in_reals = kiln_is_real(out.dtype == KILN_BOOL ? &input : &out);
    kiln_walk groups, members;
    start(call, &input, &out, &groups, &members);
    while (kiln_next(&groups)) {
        double real = how->first_real;
        int64_t integer = how->first_integer;
        while (kiln_next(&members)) {
            for (ptrdiff_t i = 0; i < members.length; ++i) {
                const ptrdiff_t at = groups.at[0] + members.at[0] + i * members.step[0];
                if (in_reals) {
                    real = how->on_reals(real, kiln_get_float(&input, at));
                } else {
                    integer = how->on_integers(integer, kiln_get_integer(&input, at));
                }
            }
        }
        if (in_reals) {
            kiln_set_real(&out, groups.at[1], how->averages ? real / (double)members.count : real);
        } else {
            kiln_set_integer(&out, groups.at[1], integer);
        }
    }
    return kiln_ok(call);
}

#define FOLD_KERNEL(name, first_real, for_reals, first_integer, for_integers, averages)                                \
    static double name##_reals(double a, double b) {                                                                   \
        return for_reals;                                                                                              \
    }                                                                                                                  \
    static int64_t name##_integers(int64_t a, int64_t b) {                                                             \
        return (int64_t)(for_integers);                                                                                \
    }                                                                                                                  \
    static const folding name##_folding = {name##_reals, name##_integers, first_real, first_integer, averages};        \
    bool kiln_##name(kiln_call *call) {                                                                                \
        return fold(call, kiln_result(call), &name##_folding);                                                         \
    }

/* clang-format off */
FOLD_KERNEL(sum, 0, a + b, 0, (uint64_t)a + (uint64_t)b, false)
FOLD_KERNEL(mean, 0, a + b, 0, (uint64_t)a + (uint64_t)b, true)
FOLD_KERNEL(prod, 1, a * b, 1, (uint64_t)a * (uint64_t)b, false)
FOLD_KERNEL(amax, -INFINITY, a > b || isnan(a) ? a : b, INT64_MIN, a > b ? a : b, false)
FOLD_KERNEL(amin, INFINITY, a < b || isnan(a) ? a : b, INT64_MAX, a < b ? a : b, false)
FOLD_KERNEL(any, 0, a != 0 || b != 0, 0, a || b, false)
/* clang-format on */

/* (self, dim?, correction? or unbiased, keepdim), where `unbiased` is a correction of 1 */
static bool variance(kiln_call *call, kiln_tensor out) {
    const kiln_tensor input = kiln_tensor_argument(call, 0);
    const double correction = kiln_argument_kind(call, 2) == KILN_IS_NONE ? 1 : kiln_double_argument(call, 2);
    kiln_walk groups, members;
    kiln_check_type(call, &input, KILN_FLOAT32);
    start(call, &input, &out, &groups, &members);
    while (kiln_next(&groups)) {
        const kiln_moments moments = kiln_measure((const float *)input.data + groups.at[0], &members);
        kiln_set_real(&out, groups.at[1], moments.squares / fmax((double)members.count - correction, 0));
    }
    return kiln_ok(call);
}

bool kiln_var(kiln_call *call) {
    return variance(call, kiln_result(call));
}

bool kiln_var_mean(kiln_call *call) {
    return variance(call, kiln_result_argument(call, 4)) && fold(call, kiln_result_argument(call, 5), &mean_folding);
}
