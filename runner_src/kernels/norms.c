/* Batch, layer and group norm are one operation on different views. */
#include <math.h>

#include "kernels/kernels.h"
#include "kernels/reduce.h"

enum {
    INPUT,
    OUT,
    WEIGHT,
    BIAS,
    MEAN,
    SPREAD, /* a given variance, or the inverse deviation that is measured */
    TENSORS,
};

/* The weight and the bias follow each other from argument `weight` on, as do the three results from `out` on. */
static void fetch(kiln_call *call, kiln_tensor *t, uint32_t weight, uint32_t out) {
    static const float neutral[] = {1, 0};
    t[INPUT] = kiln_tensor_argument(call, 0);
    t[OUT] = kiln_result_argument(call, out);
    for (uint32_t k = 0; k < 2; ++k) {
        const bool absent = kiln_argument_kind(call, weight + k) == KILN_IS_NONE;
        t[WEIGHT + k] =
            absent ? kiln_scalar_view((void *)&neutral[k], KILN_FLOAT32) : kiln_tensor_argument(call, weight + k);
        t[MEAN + k] = kiln_result_argument(call, out + 1 + k);
    }
}

static bool normalize(kiln_call *call, const kiln_tensor *t, uint32_t axes, double epsilon, bool measures) {
    const kiln_tensor *tensors[TENSORS + 1] = {NULL};
    for (uint32_t k = 0; k < TENSORS; ++k) {
        kiln_check_type(call, tensors[k] = &t[k], KILN_FLOAT32);
    }
    kiln_check_shape(call, &t[INPUT], &t[OUT]);
    kiln_walk groups, rows;
    kiln_walk_rows(call, &rows, axes, tensors);
    kiln_walk_elements(call, &groups, ~axes, tensors);
    while (rows.count && kiln_next(&groups)) {
        float *group[TENSORS];
        for (uint32_t k = 0; k < TENSORS; ++k) {
            group[k] = (float *)t[k].data + groups.at[k];
        }
        kiln_moments moments = {0, 0};
        if (measures) {
            moments = kiln_measure(group[INPUT], &rows);
        }
        const float mean = measures ? (float)moments.mean : *group[MEAN];
        const double variance = measures ? moments.squares / (double)rows.count : *group[SPREAD];
        const float scale = 1 / sqrtf((float)(variance + epsilon));
        if (measures) {
            *group[MEAN] = mean;
            *group[SPREAD] = scale;
        }
        while (kiln_next(&rows)) {
            for (ptrdiff_t i = 0; i < rows.length; ++i) {
#define AT(k) group[k][rows.at[k] + i * rows.step[k]]
                AT(OUT) = (AT(INPUT) - mean) * scale * AT(WEIGHT) + AT(BIAS);
            }
        }
    }
    return kiln_ok(call);
}

/* Appends axes, so that what lies along the channels broadcasts against an input of this rank. */
static void align_with_channels(kiln_call *call, kiln_tensor *tensor, uint32_t rank) {
    kiln_insert_axes(call, tensor, tensor->rank, rank - 2);
}

static bool batch_norm(kiln_call *call, kiln_tensor *t, double epsilon, bool measures) {
    for (uint32_t k = WEIGHT; k < TENSORS; ++k) {
        align_with_channels(call, &t[k], t[INPUT].rank);
    }
    return normalize(call, t, ~KILN_AXIS(1), epsilon, measures);
}

/* (input, weight?, bias?, running_mean, running_var, momentum, eps, out, two empty results) */
bool kiln_batch_norm(kiln_call *call) {
    kiln_tensor t[TENSORS];
    fetch(call, t, 1, 7);
    t[MEAN] = kiln_tensor_argument(call, 3);
    t[SPREAD] = kiln_tensor_argument(call, 4);
    return batch_norm(call, t, kiln_double_argument(call, 6), false);
}

/* (input, weight?, bias?, training, momentum, eps, out, mean, inverse deviation). Instance norm becomes this. */
bool kiln_batch_norm_no_stats(kiln_call *call) {
    kiln_tensor t[TENSORS];
    fetch(call, t, 1, 6);
    return batch_norm(call, t, kiln_double_argument(call, 5), true);
}

/* (input, normalized_shape, weight?, bias?, eps, out, mean, inverse deviation) */
bool kiln_layer_norm(kiln_call *call) {
    kiln_tensor t[TENSORS];
    fetch(call, t, 2, 5);
    const uint32_t first = kiln_axis(call, -(int64_t)kiln_item_count(call, 1), t[INPUT].rank);
    return normalize(call, t, KILN_ALL_AXES << first, kiln_double_argument(call, 4), true);
}

static void split_into_groups(kiln_call *call, kiln_tensor *view, uint32_t axis, int64_t groups) {
    const size_t channels = view->sizes[axis], stride = view->strides[axis];
    kiln_insert_axes(call, view, axis, 1);
    const bool divides = 0 < groups && groups <= INT32_MAX && channels % (size_t)groups == 0;
    if (kiln_check(call, divides && axis + 1 < view->rank, "group norm: the groups do not divide the channels")) {
        kiln_set_axis(view, axis + 1, channels / (size_t)groups, stride);
        kiln_set_axis(view, axis, (size_t)groups, channels / (size_t)groups * stride);
    }
}

/* (input, weight?, bias?, N, C, HxW, groups, eps, out, mean, inverse deviation) */
bool kiln_group_norm(kiln_call *call) {
    kiln_tensor t[TENSORS];
    fetch(call, t, 1, 8);
    const uint32_t rank = t[INPUT].rank;
    const int64_t groups = kiln_int_argument(call, 6);
    for (uint32_t k = 0; k < 2; ++k) {
        split_into_groups(call, &t[INPUT + k], 1, groups);
        if (t[WEIGHT + k].rank) {
            split_into_groups(call, &t[WEIGHT + k], 0, groups);
            align_with_channels(call, &t[WEIGHT + k], rank);
        }
        align_with_channels(call, &t[MEAN + k], rank + 1);
    }
    return normalize(call, t, KILN_ALL_AXES << 2, kiln_double_argument(call, 7), true);
}
