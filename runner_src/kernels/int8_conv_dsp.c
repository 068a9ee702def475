/* A packed convolution for the DSP extension, in tiles of 4 pixels by 2 channels.
 *
 * The work memory starts with a panel: the patches of four pixels, widened to 16 bits and interleaved by words. */
#include "kernels/int8_packing.h"
#include "kernels/int8_patches.h"

enum {
    PIXELS = 4,
    CHANNELS = 2,
};

#if KILN_DSP

typedef struct {
    int32_t *panel;
    const int8_t *patches;
    int32_t depth;
} widening_job;

typedef struct {
    int8_t *out;
    int32_t groups;
    int32_t pixel_stride;
    const int32_t *panel, *panel_end;
    int32_t skip;
    int32_t rounded_zero_point; /* twice it, plus one */
    const int32_t *filters;
} tile_job;

enum {
    UNROLLED = 8,
    STEP_BYTES = 13 * 4,
};

/* clang-format off */
#define SPLIT(even, odd) "sxtb16 " even ", " odd "\nsxtb16 " odd ", " odd ", ror #8\n"

/* r0: the panel. r1: the first patch, up to lr. r3: the third patch. r2: their stride. */
KILN_ASSEMBLY(widen, widening_job) {
    __asm volatile(
        "push {r4-r11, lr}\n"
        "ldm r0, {r0-r2}\n"
        "add lr, r1, r2\n"
        "add r3, lr, r2\n"
        "1: ldr r9, [r1, r2]\n"
        "ldr r8, [r1], #4\n"
        "ldr r11, [r3, r2]\n"
        "ldr r10, [r3], #4\n"
        SPLIT("r4", "r8") SPLIT("r5", "r9") SPLIT("r6", "r10") SPLIT("r7", "r11")
        "stm r0!, {r4-r11}\n"
        "cmp r1, lr\n"
        "bne 1b\n"
        "pop {r4-r11, pc}\n");
}

#define BEGIN(sum, inputs, weights) "smuad " sum ", " inputs ", " weights "\n"
#define ADD(sum, inputs, weights) "smlad " sum ", " inputs ", " weights ", " sum "\n"
/* Two elements of the depth. */
#define STEP(products)                                                                                                 \
    "ldr r11, [r9], #4\n"                                                                                              \
    "ldrd r12, lr, [r8], #8\n"                                                                                         \
    SPLIT("r10", "r11")                                                                                                \
    products("r0", "r12", "r10") products("r4", "r12", "r11") products("r1", "lr", "r10") products("r5", "lr", "r11")  \
    "ldrd r12, lr, [r8], #8\n"                                                                                         \
    products("r2", "r12", "r10") products("r6", "r12", "r11") products("r3", "lr", "r10") products("r7", "lr", "r11")

/* r10: twice the bias. r11: the multiplier. r12: the shift less one. lr: the zero point and a half, before the shift.
 * A negative sum loses 1, so that its ties round away from zero. */
#define LEVEL(sum)                                                                                                     \
    "add " sum ", r10, " sum ", lsl #1\n"                                                                              \
    "add r8, lr, " sum ", asr #31\n"                                                                                   \
    "smmlar " sum ", " sum ", r11, r8\n"                                                                               \
    "asr " sum ", " sum ", r12\n"                                                                                      \
    "ssat " sum ", #8, " sum ", asr #1\n"
#define CHANNEL(index, a, b, c, d)                                                                                     \
    "ldr r10, [r9, #4 * " index "]\n"                                                                                  \
    "ldr r11, [r9, #8 + 4 * " index "]\n"                                                                              \
    "ldrb r12, [r9, #16 + " index "]\n"                                                                                \
    "ldr lr, [sp, %[rounded_zero_point]]\n"                                                                            \
    "lsl lr, lr, r12\n"                                                                                                \
    LEVEL(a) LEVEL(b) LEVEL(c) LEVEL(d)
#define FIELD(name) [name] "i"(offsetof(tile_job, name))

/* A copy of the job lies on the stack. r0 to r3: the first channel's sums. r4 to r7: the second's. r8: the panel.
 * r9: the filters. r10, r11: two weights of each channel. r12, lr: two inputs of each of two pixels. */
KILN_ASSEMBLY(multiply, tile_job) {
    __asm volatile(
        "push {r4-r11, lr}\n"
        "ldm r0, {r0-r7}\n"
        "push {r0-r7}\n"
        "mov r9, r7\n"
        "1: ldr r8, [sp, %[panel]]\n"
        STEP(BEGIN)
        "ldr r12, [sp, %[skip]]\n"
        KILN_SKIP("r12")
        "2: .rept %c[unrolled]\n" STEP(ADD) ".endr\n"
        "ldr r12, [sp, %[panel_end]]\n"
        "cmp r8, r12\n"
        "bne 2b\n"
        CHANNEL("0", "r0", "r1", "r2", "r3")
        CHANNEL("1", "r4", "r5", "r6", "r7")
        "add r9, %[parameter_bytes]\n"
        "ldm sp, {r10-r12}\n" /* out, groups, pixel_stride */
        "add r8, r10, r12, lsl #1\n"
        "strb r1, [r10, r12]\n"
        "strb r0, [r10], #1\n"
        "strb r5, [r10, r12]\n"
        "strb r4, [r10], #1\n"
        "strb r3, [r8, r12]\n"
        "strb r2, [r8], #1\n"
        "strb r7, [r8, r12]\n"
        "strb r6, [r8]\n"
        "subs r11, #1\n"
        "strd r10, r11, [sp]\n"
        "bne 1b\n"
        "add sp, %[job_size]\n"
        "pop {r4-r11, pc}\n"
        :: FIELD(panel), FIELD(panel_end), FIELD(skip), FIELD(rounded_zero_point), [unrolled] "i"(UNROLLED),
           [parameter_bytes] "i"(4 * KILN_INT8_PARAMETER_WORDS(CHANNELS)), [job_size] "i"(sizeof(tile_job)));
}

/* For the pixel that every odd square leaves over, at half the cost of a tile. */
static void convolve_pixel(const kiln_int8_packed_conv *layer, int8_t *out, const int8_t *patch) {
    const int32_t channels = layer->output_channels, *filters = layer->filters;
    const kiln_int8_levels levels = layer->levels;
    const int8_t *const end = patch + layer->depth;
    for (int32_t channel = 0; channel < channels; channel += CHANNELS) {
        int32_t first = 0, second = 0, even, odd, weights, spare;
        const int8_t *input = patch;
        __asm(
            "1: ldr %[odd], [%[input]], #4\n"
            "ldr %[weights], [%[filters]], #4\n"
            SPLIT("%[even]", "%[odd]") SPLIT("%[spare]", "%[weights]")
            ADD("%[first]", "%[even]", "%[spare]") ADD("%[second]", "%[even]", "%[weights]")
            "ldr %[weights], [%[filters]], #4\n"
            SPLIT("%[spare]", "%[weights]")
            ADD("%[first]", "%[odd]", "%[spare]") ADD("%[second]", "%[odd]", "%[weights]")
            "cmp %[input], %[end]\n"
            "bne 1b\n"
            : [first] "+&r"(first), [second] "+&r"(second), [input] "+&r"(input), [filters] "+&r"(filters),
              [even] "=&r"(even), [odd] "=&r"(odd), [weights] "=&r"(weights), [spare] "=&r"(spare)
            : [end] "r"(end)
            : "cc", "memory");
        int8_t *pair = out + kiln_min32(channel, channels - CHANNELS);
        pair[0] = kiln_int8_packed_level(first, filters, CHANNELS, 0, &levels);
        pair[1] = kiln_int8_packed_level(second, filters, CHANNELS, 1, &levels);
        filters += KILN_INT8_PARAMETER_WORDS(CHANNELS);
    }
}
/* clang-format on */

/* A tile stores a whole group. */
static void multiply_one_channel(tile_job job, int8_t *out) {
    int8_t results[PIXELS * CHANNELS];
    job.out = results, job.pixel_stride = CHANNELS;
    multiply(&job);
    for (int32_t pixel = 0; pixel < PIXELS; ++pixel) {
        out[pixel] = results[pixel * CHANNELS];
    }
}

void kiln_int8_conv_dsp(const kiln_int8_packed_conv *layer, int8_t *out, const int8_t *input, void *work) {
    const int32_t pixels = kiln_int8_pixel_count(&layer->window), channels = layer->output_channels;
    const int32_t depth = layer->depth, group_words = depth * CHANNELS / 4 + KILN_INT8_PARAMETER_WORDS(CHANNELS);
    int32_t *const panel = work, *const panel_end = panel + PIXELS * depth / 2;
    widening_job widening = {panel, NULL, depth};
    tile_job whole = {
        .out = NULL,
        .groups = channels / CHANNELS,
        .pixel_stride = channels,
        .panel = panel,
        .panel_end = panel_end,
        .skip = kiln_bytes_to_skip(depth / 2 - 1, UNROLLED, STEP_BYTES),
        .rounded_zero_point = 2 * layer->levels.zero_point + 1,
        .filters = layer->filters,
    };
    tile_job last = whole;
    last.groups = 1;
    last.filters += whole.groups * group_words;
    for (int32_t done = 0, count; done < pixels; done += count) {
        if (pixels - done == 1 && channels > 1) {
            convolve_pixel(layer, out + done * channels, kiln_int8_patches(layer, (int8_t *)panel_end, input, done, 1));
            break;
        }
        count = kiln_max32(kiln_min32(pixels - done, layer->pixels_at_once) & -PIXELS, PIXELS);
        done = kiln_min32(done, pixels - count); /* the last few pixels share a tile with those before them */
        const int8_t *patches = kiln_int8_patches(layer, (int8_t *)panel_end, input, done, count);
        for (int32_t pixel = 0; pixel < count; pixel += PIXELS) {
            widening.patches = patches + pixel * depth;
            widen(&widening);
            whole.out = out + (done + pixel) * channels;
            if (channels == 1) {
                multiply_one_channel(last, whole.out);
                continue;
            }
            multiply(&whole);
            if (channels % CHANNELS) {
                last.out = whole.out + channels - CHANNELS;
                multiply(&last);
            }
        }
    }
    kiln_int8_clamp(out, pixels * channels, &layer->levels);
}

#else

void kiln_int8_conv_dsp(const kiln_int8_packed_conv *layer, int8_t *out, const int8_t *input, void *work) {
    kiln_int8_conv_plain(layer, out, input, (int16_t *)work + PIXELS * layer->depth);
}

#endif
