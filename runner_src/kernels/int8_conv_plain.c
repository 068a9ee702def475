/* A packed convolution in plain C, in tiles of 2 pixels by 2 channels. */
#include "kernels/int8_packing.h"
#include "kernels/int8_patches.h"

enum {
    PIXELS = 2,
    CHANNELS = 2,
};

typedef struct {
    int32_t upper[CHANNELS], lower[CHANNELS];
} tile;

KILN_INLINE void add_products(tile *sums, int32_t upper, int32_t lower, const int8_t *weights) {
    sums->upper[0] += upper * weights[0];
    sums->lower[0] += lower * weights[0];
    KILN_SETTLE(sums->upper[0], sums->lower[0]);
    sums->upper[1] += upper * weights[1];
    sums->lower[1] += lower * weights[1];
    KILN_SETTLE(sums->upper[1], sums->lower[1]);
}

/* On its own, the loop has all the registers. */
__attribute__((noinline)) static void multiply(tile *result, const int8_t *upper, const int8_t *lower,
                                               const int8_t *weights) {
    tile sums = {{0, 0}, {0, 0}};
    const int8_t *const end = lower;
    do {
        add_products(&sums, upper[0], lower[0], weights);
        add_products(&sums, upper[2], lower[2], weights + 2);
        add_products(&sums, upper[1], lower[1], weights + 4);
        add_products(&sums, upper[3], lower[3], weights + 6);
        upper += 4, lower += 4, weights += 8;
    } while (upper != end);
    *result = sums;
}

static void convolve_pixels(const kiln_int8_packed_conv *layer, int8_t *out, const int8_t *patches) {
    const int32_t channels = layer->output_channels, depth = layer->depth, *group = layer->filters;
    const kiln_int8_levels levels = layer->levels;
    for (int32_t channel = 0; channel < channels; channel += CHANNELS) {
        tile sums;
        multiply(&sums, patches, patches + depth, (const int8_t *)group);
        const int32_t *parameters = group + (uint32_t)depth * CHANNELS / sizeof *group;
        int8_t *upper = out + (channel ? kiln_min32(channel, channels - CHANNELS) : 0), *lower = upper + channels;
        upper[0] = kiln_int8_packed_level(sums.upper[0], parameters, CHANNELS, 0, &levels);
        lower[0] = kiln_int8_packed_level(sums.lower[0], parameters, CHANNELS, 0, &levels);
        if (channels == 1) {
            return;
        }
        upper[1] = kiln_int8_packed_level(sums.upper[1], parameters, CHANNELS, 1, &levels);
        lower[1] = kiln_int8_packed_level(sums.lower[1], parameters, CHANNELS, 1, &levels);
        group = parameters + KILN_INT8_PARAMETER_WORDS(CHANNELS);
    }
}

void kiln_int8_conv_plain(const kiln_int8_packed_conv *layer, int8_t *out, const int8_t *input, void *work) {
    const int32_t pixels = kiln_int8_pixel_count(&layer->window);
    for (int32_t done = 0, count; done < pixels; done += count) {
        count = kiln_max32(kiln_min32(pixels - done, layer->pixels_at_once) & -PIXELS, PIXELS);
        done = kiln_min32(done, pixels - count); /* an odd pixel at the end shares a tile with the one before it */
        const int8_t *patches = kiln_int8_patches(layer, work, input, done, count);
        for (int32_t pixel = 0; pixel < count; pixel += PIXELS) {
            convolve_pixels(layer, out + (done + pixel) * layer->output_channels, patches + pixel * layer->depth);
        }
    }
}
