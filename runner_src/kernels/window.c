#include "kernels/window.h"

/* Sums of a few of these fit in 32 bits. */
#define LIMIT (1 << 28)

ptrdiff_t kiln_window_parameter(kiln_call *call, uint32_t index, uint32_t axis, ptrdiff_t if_empty) {
    const uint32_t count = kiln_item_count(call, index);
    const int64_t value = count ? kiln_int_item(call, index, count == 1 ? 0 : axis) : if_empty;
    return kiln_check(call, 0 <= value && value <= LIMIT, "a window's parameter is out of range") ? (ptrdiff_t)value
                                                                                                  : 0;
}

static int64_t span(const kiln_window *w) {
    return (int64_t)w->dilation * (w->kernel - 1) + 1;
}

static bool check_parameters(kiln_call *call, const kiln_window *w) {
    const bool positive = w->input && w->kernel && w->stride && w->dilation;
    const bool bounded = w->input <= LIMIT && w->out <= LIMIT && span(w) <= LIMIT;
    return kiln_check(call, positive && bounded, "a window's parameter is out of range");
}

static bool check_output(kiln_call *call, const kiln_window *w, int64_t size) {
    return kiln_check(call, size == w->out, "the output's size does not follow from the window");
}

bool kiln_check_window(kiln_call *call, const kiln_window *w, bool ceil_mode) {
    if (!check_parameters(call, w)) {
        return false;
    }
    const ptrdiff_t travel = w->input + 2 * w->padding - (ptrdiff_t)span(w) + (ceil_mode ? w->stride - 1 : 0);
    const ptrdiff_t last = travel / w->stride;
    const bool last_is_all_padding = ceil_mode && last * w->stride >= w->input + w->padding;
    return check_output(call, w, travel < 0 ? -1 : last + !last_is_all_padding);
}

bool kiln_check_transposed_window(kiln_call *call, const kiln_window *w, ptrdiff_t output_padding) {
    return check_parameters(call, w) &&
           check_output(call, w, (int64_t)(w->input - 1) * w->stride - 2 * w->padding + span(w) + output_padding);
}

/* How many taps from the first lie less than `distance` from it. */
static ptrdiff_t taps_within(const kiln_window *w, ptrdiff_t distance) {
    const ptrdiff_t count = distance > 0 ? (distance + w->dilation - 1) / w->dilation : 0;
    return count < w->kernel ? count : w->kernel;
}

kiln_taps kiln_sliding_taps(const kiln_window *w, ptrdiff_t position) {
    const ptrdiff_t start = position * w->stride - w->padding;
    const ptrdiff_t first = taps_within(w, -start), count = taps_within(w, w->input - start) - first;
    if (!count) {
        return (kiln_taps){0};
    }
    return (kiln_taps){count, start + first * w->dilation, count > 1 ? w->dilation : 0, first, 1};
}

/* The taps that meet an input element are evenly spaced, so the first two give the steps. */
kiln_taps kiln_transposed_taps(const kiln_window *w, ptrdiff_t position) {
    kiln_taps taps = {0};
    for (ptrdiff_t k = 0, reach = position + w->padding; k < w->kernel && reach >= 0; ++k, reach -= w->dilation) {
        const ptrdiff_t input = reach / w->stride;
        if (reach % w->stride || input >= w->input) {
            continue;
        }
        if (++taps.count == 1) {
            taps.input = input;
            taps.kernel = k;
        } else if (taps.count == 2) {
            taps.input_step = input - taps.input;
            taps.kernel_step = k - taps.kernel;
        }
    }
    return taps;
}

kiln_taps kiln_adaptive_taps(const kiln_window *w, ptrdiff_t position) {
    const int64_t start = (int64_t)position * w->input / w->out;
    const int64_t end = ((int64_t)(position + 1) * w->input + w->out - 1) / w->out;
    return (kiln_taps){(ptrdiff_t)(end - start), (ptrdiff_t)start, 1, 0, 1};
}
