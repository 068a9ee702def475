/* A packed depthwise convolution for the DSP extension, 4 channels and 2 taps at a time. */
#include "kernels/int8_packing.h"
#include "kernels/int8_ring.h"

#if KILN_DSP

enum {
    CHANNELS = 4,
    UNROLLED = 4,
    STEP_BYTES = 18 * 4,
};

/* One row of the output. */
typedef struct {
    int32_t pixels;
    const int8_t *input_end;       /* of the first pixel's groups */
    int32_t input_step;            /* from one pixel to the next */
    int32_t input_gap, output_gap; /* from a pixel's last group to the next one's first */
    const int32_t *filters;
    const int8_t *input;
    int8_t *out;
    const int32_t *offsets, *offsets_end;
    int32_t skip;
    int32_t rounded_zero_point; /* twice it, plus one */
} row_job;

/* clang-format off */
#define BEGIN(sum) "smuad " sum ", r8, lr\n"
#define ADD(sum) "smlad " sum ", r8, lr, " sum "\n"
#define TWO_CHANNELS(products, even, odd, inputs, weights)                                                             \
    "sxtb16 r8, " inputs "\n"                                                                                          \
    "sxtb16 lr, " weights "\n" products(even)                                                                          \
    "sxtb16 r8, " inputs ", ror #8\n"                                                                                  \
    "sxtb16 lr, " weights ", ror #8\n" products(odd)
/* Two taps. Their halves are paired up, so that one instruction multiplies both for a channel. */
#define STEP(products)                                                                                                 \
    "ldrd r8, r9, [r4], #8\n"                                                                                          \
    "ldr r8, [r6, r8]\n"                                                                                               \
    "ldr r9, [r6, r9]\n"                                                                                               \
    "ldrd r11, r12, [r5], #8\n"                                                                                        \
    "pkhbt r10, r8, r9, lsl #16\n"                                                                                     \
    "pkhtb r9, r9, r8, asr #16\n"                                                                                      \
    TWO_CHANNELS(products, "r0", "r1", "r10", "r11") TWO_CHANNELS(products, "r2", "r3", "r9", "r12")
/* r12: the shifts less one, of which `asr` takes the lowest byte. A negative product loses 1, so that its ties round
 * away from zero. */
#define LEVEL(sum, multiplier)                                                                                         \
    "smmulr " sum ", " sum ", " multiplier "\n"                                                                        \
    "add " sum ", " sum ", " sum ", asr #31\n"                                                                         \
    "asr " sum ", " sum ", r12\n"                                                                                      \
    "add " sum ", lr\n"                                                                                                \
    "ssat " sum ", #8, " sum ", asr #1\n"                                                                              \
    "strb " sum ", [r7], #1\n"
#define NEXT_SHIFT "lsr r12, r12, #8\n"
#define FIELD(name) [name] "i"(offsetof(row_job, name))

/* A copy of the job lies on the stack. r0 to r3: the sums. r4: the offsets. r5: the filters. r6: the input.
 * r7: the output. */
KILN_ASSEMBLY(convolve_row, row_job) {
    __asm volatile(
        "push {r4-r11, lr}\n"
        "ldm r0, {r0-r11}\n"
        "push {r0-r11}\n"
        "1: ldr r4, [sp, %[offsets]]\n"
        STEP(BEGIN)
        "ldr r8, [sp, %[skip]]\n"
        KILN_SKIP("r8")
        "2: .rept %c[unrolled]\n" STEP(ADD) ".endr\n"
        "ldr r8, [sp, %[offsets_end]]\n"
        "cmp r4, r8\n"
        "bne 2b\n"
        "ldm r5!, {r8-r11}\n"
        "add r0, r8, r0, lsl #1\n"
        "add r1, r9, r1, lsl #1\n"
        "add r2, r10, r2, lsl #1\n"
        "add r3, r11, r3, lsl #1\n"
        "ldm r5!, {r8-r12}\n"
        "ldr lr, [sp, %[rounded_zero_point]]\n"
        LEVEL("r0", "r8") NEXT_SHIFT LEVEL("r1", "r9") NEXT_SHIFT LEVEL("r2", "r10") NEXT_SHIFT LEVEL("r3", "r11")
        "ldr r1, [sp, %[input_end]]\n"
        "add r6, %[channels]\n"
        "cmp r6, r1\n"
        "bne 1b\n"
        "ldm sp, {r0-r5}\n" /* from pixels to filters */
        "add r1, r2\n"
        "add r6, r3\n"
        "add r7, r4\n"
        "subs r0, #1\n"
        "strd r0, r1, [sp]\n"
        "bne 1b\n"
        "add sp, %[job_size]\n"
        "pop {r4-r11, pc}\n"
        :: FIELD(input_end), FIELD(offsets), FIELD(offsets_end), FIELD(skip), FIELD(rounded_zero_point),
           [unrolled] "i"(UNROLLED), [channels] "i"(CHANNELS), [job_size] "i"(sizeof(row_job)));
}
/* clang-format on */

/* For `count` channels from `first` on, whose filters start at group number `group`. */
static row_job job_for(const kiln_int8_packed_depthwise *layer, const kiln_int8_ring *ring, int32_t first,
                       int32_t count, int32_t group) {
    const int32_t channels = layer->output_channels, step = layer->window.columns.stride * channels;
    const int32_t pairs = (ring->taps + 1) / 2;
    const row_job job = {
        .pixels = layer->window.columns.output,
        .input_end = ring->rows + first + count,
        .input_step = step,
        .input_gap = step - count,
        .output_gap = channels - count,
        .filters = layer->filters + group * (2 * pairs + KILN_INT8_PARAMETER_WORDS(CHANNELS)),
        .input = ring->rows + first,
        .out = NULL,
        .offsets = ring->offsets,
        .offsets_end = ring->offsets + 2 * pairs,
        .skip = kiln_bytes_to_skip(pairs - 1, UNROLLED, STEP_BYTES),
        .rounded_zero_point = 2 * layer->levels.zero_point + 1,
    };
    return job;
}

void kiln_int8_depthwise_dsp(const kiln_int8_packed_depthwise *layer, int8_t *out, const int8_t *input, void *work) {
    const kiln_int8_window *window = &layer->window;
    const kiln_int8_ring ring = kiln_int8_ring_in(layer, work);
    const int32_t channels = layer->output_channels, groups = channels / CHANNELS;
    const int32_t lines = window->batches * window->rows.output, line_size = window->columns.output * channels;
    row_job whole = job_for(layer, &ring, 0, groups * CHANNELS, 0);
    row_job last = job_for(layer, &ring, channels - CHANNELS, CHANNELS, groups);
    for (int32_t line = 0; line < lines; ++line) {
        kiln_int8_turn_ring(layer, &ring, input, line);
        whole.out = out + line * line_size;
        convolve_row(&whole);
        if (channels % CHANNELS) {
            last.out = whole.out + channels - CHANNELS;
            convolve_row(&last);
        }
    }
    kiln_int8_clamp(out, lines * line_size, &layer->levels);
}

#else

void kiln_int8_depthwise_dsp(const kiln_int8_packed_depthwise *layer, int8_t *out, const int8_t *input, void *work) {
    kiln_int8_depthwise_plain(layer, out, input, work);
}

#endif
