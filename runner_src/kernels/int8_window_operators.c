/* Lite's adapters for the `cortex_m::` convolutions and pools. */
#include "kernels/int8_arguments.h"
#include "kernels/kernels.h"
#include "kernels/window.h"

enum {
    BATCH,
    ROWS,
    COLUMNS,
    CHANNELS,
};

#define ABSENT 0                /* as an argument's number; the first is always the input */
#define MOST_AVERAGED (1 << 23) /* levels, whose sum then fits in 32 bits */

/* The numbers of a window's arguments. */
typedef struct {
    uint8_t kernel; /* or absent, if the weights give it */
    uint8_t stride, padding, dilation;
    uint8_t ceil_mode;      /* of a pool */
    uint8_t output_padding; /* of a transposed convolution */
} window_schema;

typedef struct {
    kiln_int8_window window;
    int32_t output_channels;
    const int8_t *input;
    int8_t *out;
} images;

static kiln_int8_axis read_axis(kiln_call *call, const window_schema *schema, uint32_t axis, size_t input, size_t out,
                                size_t kernel) {
    kiln_window w = {.input = (ptrdiff_t)input, .out = (ptrdiff_t)out};
    w.kernel = schema->kernel ? kiln_window_parameter(call, schema->kernel, axis, 0) : (ptrdiff_t)kernel;
    w.stride = kiln_window_parameter(call, schema->stride, axis, schema->kernel ? w.kernel : 1);
    w.padding = kiln_window_parameter(call, schema->padding, axis, 0);
    w.dilation = schema->dilation ? kiln_window_parameter(call, schema->dilation, axis, 1) : 1;
    if (schema->output_padding) {
        kiln_check_transposed_window(call, &w, kiln_window_parameter(call, schema->output_padding, axis, 0));
    } else {
        kiln_check_window(call, &w, schema->ceil_mode && kiln_int_argument(call, schema->ceil_mode));
    }
    const kiln_int8_axis result = {
        (int32_t)w.input, (int32_t)w.out, (int32_t)w.kernel, (int32_t)w.stride, (int32_t)w.dilation, (int32_t)w.padding,
    };
    return result;
}

static bool read_images(kiln_call *call, images *to, kiln_int8_layout layout, const window_schema *schema,
                        size_t kernel_rows, size_t kernel_columns) {
    const kiln_tensor input = kiln_tensor_argument(call, 0), out = kiln_result(call);
    if (!kiln_int8_check_stored(call, &input, 4, layout) || !kiln_int8_check_stored(call, &out, 4, layout)) {
        return false;
    }
    const uint8_t rows = layout[ROWS], columns = layout[COLUMNS];
    to->window.batches = (int32_t)input.sizes[BATCH];
    to->window.rows = read_axis(call, schema, 0, input.sizes[rows], out.sizes[rows], kernel_rows);
    to->window.columns = read_axis(call, schema, 1, input.sizes[columns], out.sizes[columns], kernel_columns);
    to->window.channels = (int32_t)input.sizes[layout[CHANNELS]];
    to->output_channels = (int32_t)out.sizes[layout[CHANNELS]];
    to->input = input.data;
    to->out = out.data;
    return kiln_check_sizes(call, &input, &out, KILN_AXIS(BATCH));
}

/* A kernel could otherwise overwrite scales after they were checked. */
static bool lies_apart(const images *ends, const int32_t *by_channel) {
    const kiln_int8_window *window = &ends->window;
    const uintptr_t pixels = (uintptr_t)(window->batches * window->rows.output * window->columns.output);
    const uintptr_t channels = (uintptr_t)ends->output_channels, out = (uintptr_t)ends->out;
    return (uintptr_t)(by_channel + channels) <= out || out + pixels * channels <= (uintptr_t)by_channel;
}

/* The arguments from number `offsets` on are the same for all convolutions. */
static bool read_filter(kiln_call *call, kiln_int8_filter *layer, images *ends, kiln_tensor *weights,
                        kiln_int8_layout layout, const window_schema *schema, uint32_t offsets) {
    *weights = kiln_tensor_argument(call, 1);
    if (!kiln_int8_check_stored(call, weights, 4, NULL) ||
        !read_images(call, ends, layout, schema, weights->sizes[ROWS], weights->sizes[COLUMNS])) {
        return false;
    }
    const int32_t channels = ends->output_channels;
    kiln_int8_requantization *scales = &layer->requantization;
    layer->window = ends->window;
    layer->output_channels = channels;
    layer->groups = 1;
    scales->scale = (kiln_int8_scale){0, 0};
    layer->weights = weights->data;
    layer->biases = kiln_int8_channel_argument(call, 2, channels);
    layer->input_zero_point = kiln_int8_offset_argument(call, offsets);
    scales->multipliers = kiln_int8_channel_argument(call, offsets + 2, channels);
    scales->shifts = kiln_int8_channel_argument(call, offsets + 3, channels);
    scales->levels = kiln_int8_levels_arguments(call, offsets + 1, offsets + 4, offsets + 5);
    if (!kiln_check(call, scales->multipliers && scales->shifts, "a convolution has no scales") ||
        !kiln_check(call, lies_apart(ends, scales->multipliers) && lies_apart(ends, scales->shifts),
                    "a convolution's output lies over its scales")) {
        return false;
    }
    for (int32_t channel = 0; channel < channels; ++channel) {
        kiln_int8_checked_scale(call, scales->multipliers[channel], scales->shifts[channel]);
    }
    return kiln_ok(call);
}

static bool check_channels(kiln_call *call, bool condition) {
    return kiln_check(call, condition, "the channels of the input, the weights and the output do not match");
}

static bool conv(kiln_call *call, kiln_int8_layout layout) {
    static const window_schema schema = {.stride = 3, .padding = 4, .dilation = 5};
    kiln_int8_filter layer;
    images ends;
    kiln_tensor weights;
    if (!read_filter(call, &layer, &ends, &weights, layout, &schema, 6)) {
        return false;
    }
    const int32_t in_a_group = (int32_t)weights.sizes[CHANNELS];
    layer.groups = layer.window.channels / in_a_group;
    if (check_channels(call, layer.groups * in_a_group == layer.window.channels &&
                                 layer.output_channels % layer.groups == 0 &&
                                 (size_t)layer.output_channels == weights.sizes[0])) {
        kiln_int8_conv(&layer, ends.out, ends.input);
    }
    return kiln_ok(call);
}

static bool depthwise(kiln_call *call, kiln_int8_layout layout) {
    static const window_schema schema = {.stride = 3, .padding = 4, .dilation = 5};
    kiln_int8_filter layer;
    images ends;
    kiln_tensor weights;
    const int64_t multiplier = kiln_int8_bounded(call, kiln_int_argument(call, 6), 1, KILN_INT8_MOST_ELEMENTS);
    if (read_filter(call, &layer, &ends, &weights, layout, &schema, 7) &&
        check_channels(call, multiplier * layer.window.channels == layer.output_channels && weights.sizes[0] == 1 &&
                                 (size_t)layer.output_channels == weights.sizes[CHANNELS])) {
        kiln_int8_depthwise(&layer, ends.out, ends.input);
    }
    return kiln_ok(call);
}

static bool transposed_conv(kiln_call *call, kiln_int8_layout layout) {
    static const window_schema schema = {.stride = 3, .padding = 4, .output_padding = 5, .dilation = 6};
    kiln_int8_filter layer;
    images ends;
    kiln_tensor weights;
    if (read_filter(call, &layer, &ends, &weights, layout, &schema, 7) &&
        check_channels(call, (size_t)layer.window.channels == weights.sizes[CHANNELS] &&
                                 (size_t)layer.output_channels == weights.sizes[0])) {
        kiln_int8_transposed_conv(&layer, ends.out, ends.input);
    }
    return kiln_ok(call);
}

static bool read_pool(kiln_call *call, images *ends, kiln_int8_layout layout, const window_schema *schema) {
    return read_images(call, ends, layout, schema, 0, 0) &&
           kiln_check(call, ends->window.channels == ends->output_channels, "a pool changes the number of channels");
}

static bool average_pool(kiln_call *call, kiln_int8_layout layout) {
    static const window_schema schema = {.kernel = 1, .stride = 2, .padding = 3, .dilation = ABSENT, .ceil_mode = 4};
    images ends;
    if (read_pool(call, &ends, layout, &schema) &&
        kiln_int8_bounded(call, (int64_t)ends.window.rows.kernel * ends.window.columns.kernel, 0, MOST_AVERAGED)) {
        const kiln_int8_pool layer = {ends.window, INT8_MIN, INT8_MAX};
        kiln_int8_average_pool(&layer, ends.out, ends.input);
    }
    return kiln_ok(call);
}

static bool max_pool(kiln_call *call, kiln_int8_layout layout) {
    static const window_schema schema = {.kernel = 1, .stride = 2, .padding = 3, .dilation = 4, .ceil_mode = 5};
    const kiln_int8_levels levels = kiln_int8_levels_arguments(call, 7, 8, 9);
    images ends;
    if (read_pool(call, &ends, layout, &schema)) {
        const kiln_int8_pool layer = {ends.window, levels.min, levels.max};
        kiln_int8_max_pool(&layer, ends.out, ends.input);
    }
    return kiln_ok(call);
}

#define DEFINE_TWINS(name, adapter)                                                                                    \
    bool name(kiln_call *call) {                                                                                       \
        return adapter(call, kiln_int8_nchw);                                                                          \
    }                                                                                                                  \
    bool name##_nhwc(kiln_call *call) {                                                                                \
        return adapter(call, kiln_int8_nhwc);                                                                          \
    }

DEFINE_TWINS(kiln_quantized_conv2d, conv)
DEFINE_TWINS(kiln_quantized_depthwise_conv2d, depthwise)
DEFINE_TWINS(kiln_quantized_transpose_conv2d, transposed_conv)
DEFINE_TWINS(kiln_quantized_avg_pool2d, average_pool)
DEFINE_TWINS(kiln_quantized_max_pool2d, max_pool)
