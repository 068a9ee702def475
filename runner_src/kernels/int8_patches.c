#include "kernels/int8_patches.h"

#include "kernels/int8_bytes.h"
#include "kernels/int8_taps.h"

/* For `count` neighbours in a row that all have the same taps inside the image. */
KILN_INLINE void gather(const kiln_int8_packed_conv *layer, int8_t *patches, const int8_t *image, kiln_int8_taps rows,
                        kiln_int8_taps columns, int32_t count) {
    const kiln_int8_window *window = &layer->window;
    const int32_t channels = window->channels, depth = layer->depth, width = window->columns.kernel;
    if (rows.count < window->rows.kernel || columns.count < width) {
        kiln_int8_fill(patches, layer->input_zero_point, count * depth);
    }
    const int32_t taps_at_once = window->columns.dilation == 1 ? columns.count : 1;
    const int32_t pixel_step = window->columns.stride * channels, patch_row = width * channels;
    const int32_t image_row = window->rows.dilation * window->columns.input * channels;
    for (int32_t column = 0; column < columns.count && rows.count; column += taps_at_once) {
        const int32_t x = columns.input + column * window->columns.dilation, length = taps_at_once * channels;
        const int8_t *from = image + (rows.input * window->columns.input + x) * channels;
        int8_t *to = patches + rows.first * patch_row + (columns.first + column) * channels;
        if (count < rows.count) { /* whichever way takes fewer calls */
            for (int32_t pixel = 0; pixel < count; ++pixel) {
                kiln_int8_copy_runs(to + pixel * depth, from + pixel * pixel_step, length, rows.count, patch_row,
                                    image_row);
            }
        } else {
            for (int32_t row = 0; row < rows.count; ++row) {
                kiln_int8_copy_runs(to + row * patch_row, from + row * image_row, length, count, depth, pixel_step);
            }
        }
    }
}

const int8_t *kiln_int8_patches(const kiln_int8_packed_conv *layer, int8_t *work, const int8_t *input, int32_t first,
                                int32_t count) {
    if (layer->input_is_patches) {
        return input + first * layer->depth;
    }
    const kiln_int8_window *window = &layer->window;
    for (int32_t done = 0, alike; done < count; done += alike) {
        const int32_t line = (first + done) / window->columns.output, x = first + done - line * window->columns.output;
        const int32_t batch = line / window->rows.output, y = line - batch * window->rows.output;
        const int is_inner = x >= layer->inner_begin && x < layer->inner_end;
        alike = is_inner ? kiln_min32(layer->inner_end - x, count - done) : 1;
        gather(layer, work + done * layer->depth, input + batch * kiln_int8_image_size(window),
               kiln_int8_taps_at(&window->rows, y), kiln_int8_taps_at(&window->columns, x), alike);
    }
    return work;
}
