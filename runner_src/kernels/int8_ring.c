#include "kernels/int8_ring.h"

#include "kernels/int8_bytes.h"
#include "kernels/int8_taps.h"

static int32_t span(const kiln_int8_axis *axis) {
    return (axis->kernel - 1) * axis->dilation + 1;
}

kiln_int8_ring kiln_int8_ring_in(const kiln_int8_packed_depthwise *layer, void *work) {
    const kiln_int8_axis *rows = &layer->window.rows, *columns = &layer->window.columns;
    const int32_t taps = rows->kernel * columns->kernel, padded_taps = taps + taps % 2;
    const int32_t width = (columns->output - 1) * columns->stride + span(columns);
    int32_t *const offsets = work;
    const kiln_int8_ring ring = {
        offsets, (int8_t *)(offsets + padded_taps), taps, span(rows), width * layer->output_channels,
    };
    offsets[padded_taps - 1] = 0;
    kiln_int8_fill(ring.rows, layer->input_zero_point,
                   ring.row_count * ring.row_size); /* for the padding at the sides */
    return ring;
}

/* With a depth multiplier, each input channel is there once for every output channel that it feeds. */
static void copy_row(int8_t *to, const int8_t *from, int32_t length, int32_t multiplier) {
    if (multiplier == 1) {
        kiln_int8_copy_runs(to, from, length, 1, 0, 0);
        return;
    }
    for (int32_t copy = 0; copy < multiplier; ++copy) {
        kiln_int8_copy_runs(to + copy, from, 1, length / multiplier, multiplier, 1);
    }
}

void kiln_int8_turn_ring(const kiln_int8_packed_depthwise *layer, const kiln_int8_ring *ring, const int8_t *input,
                         int32_t line) {
    const kiln_int8_window *window = &layer->window;
    const int32_t batch = line / window->rows.output, y = line - batch * window->rows.output;
    const int32_t row_count = ring->row_count, row_size = ring->row_size;
    const int32_t input_row = window->columns.input * window->channels;
    const int32_t channels = layer->output_channels, margin = window->columns.padding * channels;
    const int32_t length = kiln_min32(window->columns.input * channels, row_size - margin);

    const int32_t top = y * window->rows.stride; /* counted with the padding */
    const int32_t kept = y ? kiln_max32(row_count - window->rows.stride, 0) : 0;
    for (int32_t row = top + kept; row < top + row_count && length > 0; ++row) {
        int8_t *to = ring->rows + row % row_count * row_size + margin;
        const int32_t input_y = row - window->rows.padding;
        if (input_y >= 0 && input_y < window->rows.input) {
            copy_row(to, input + (batch * window->rows.input + input_y) * input_row, length,
                     channels / window->channels);
        } else {
            kiln_int8_fill(to, layer->input_zero_point, length);
        }
    }

    const int32_t width = window->columns.kernel, step = window->columns.dilation * channels;
    int32_t *offsets = ring->offsets;
    for (int32_t row = top; row < top + row_count; row += window->rows.dilation) {
        for (int32_t left = width, offset = row % row_count * row_size; left--; offset += step) {
            *offsets++ = offset;
        }
    }
}
