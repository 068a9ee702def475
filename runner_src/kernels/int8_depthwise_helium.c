/* A packed depthwise convolution for Helium, 16 channels at a time.
 *
 * Widening takes a vector's even and odd lanes apart. So a group's parameters are in the order of four vectors of
 * sums, of which vector v has the channels v, v + 4, v + 8 and v + 12. Loads reach up to 15 bytes past the ring. */
#include "kernels/int8_packing.h"
#include "kernels/int8_ring.h"

enum {
    CHANNELS = 16,
};

/* One row of the output. */
typedef struct {
    const int32_t *filters;
    int32_t channels;
    int32_t pixels;
    int32_t input_step; /* from one pixel to the next */
    const int32_t *offsets;
    int32_t taps;
    int32_t min, max;
    const int8_t *input;
    int8_t *out;
    int32_t zero_point;
} row_job;

#if KILN_HELIUM

/* clang-format off */
#define WIDEN(products, spare, bottom_sums, top_sums)                                                                  \
    "vmovlb.s16 " spare ", " products "\n"                                                                             \
    "vadd.i32 " bottom_sums ", " bottom_sums ", " spare "\n"                                                           \
    "vmovlt.s16 " spare ", " products "\n"                                                                             \
    "vadd.i32 " top_sums ", " top_sums ", " spare "\n"
/* Leaves the products of the even channels in q6, and of the odd ones in q7. */
#define TAP(offset)                                                                                                    \
    "add " offset ", r6\n"                                                                                             \
    "vldrb.8 q5, [r0], #16\n"                                                                                          \
    "vldrb.8 q4, [" offset "]\n"                                                                                       \
    "vmullb.s8 q6, q4, q5\n"                                                                                           \
    "vmullt.s8 q7, q4, q5\n"
#define ACCUMULATE WIDEN("q6", "q4", "q0", "q2") WIDEN("q7", "q4", "q1", "q3")
/* vqdmlah takes 1 from a negative number, so that its ties round away from zero. */
#define SCALE(sums)                                                                                                    \
    "vldrw.32 q4, [r0], #16\n"                                                                                         \
    "vqrdmulh.s32 " sums ", " sums ", q4\n"                                                                            \
    "vldrb.s32 q5, [r2], #4\n"                                                                                         \
    "vqdmlah.s32 " sums ", " sums ", r11\n"                                                                            \
    "vrshl.s32 " sums ", " sums ", q5\n"
#define FIELD(name) [name] "i"(offsetof(row_job, name))

/* A copy of the job lies on the stack. r0: the filters. r1: the channels that are left. r4: the offsets. r5: the taps.
 * r6, r7: the group's input and output. r8, r9: the pixel's. r10: the zero point. r11: 1. q0 to q3: the sums. */
KILN_ASSEMBLY(convolve_row, row_job) {
    __asm volatile(
        "push {r4-r11, lr}\n"
        "vpush {d8-d15}\n"
        "ldm r0, {r0-r10}\n"
        "push {r0-r10}\n"
        "mov r11, #1\n"
        "lsr r12, r5, #1\n"
        "1: mov r6, r8\n"
        "mov r7, r9\n"
        "2: add r2, r0, r5, lsl #4\n"
        "vldrw.32 q0, [r2]\n"
        "vldrw.32 q1, [r2, #16]\n"
        "ldr r4, [sp, %[offsets]]\n"
        "vldrw.32 q2, [r2, #32]\n"
        "vldrw.32 q3, [r2, #48]\n"
        "wls lr, r12, 4f\n"
        "3: ldrd r2, r3, [r4], #8\n"
        TAP("r2")
        "add r3, r6\n" /* Two products still fit in 16 bits. With no vector to spare, the input is loaded twice. */
        "vldrb.8 q5, [r0], #16\n"
        "vldrb.8 q4, [r3]\n"
        "vmullb.s8 q4, q4, q5\n"
        "vadd.i16 q6, q6, q4\n"
        "vldrb.8 q4, [r3]\n"
        "vmullt.s8 q4, q4, q5\n"
        "vadd.i16 q7, q7, q4\n"
        ACCUMULATE
        "le lr, 3b\n"
        "4: tst r5, #1\n"
        "beq 5f\n"
        "ldr r2, [r4]\n"
        TAP("r2")
        ACCUMULATE
        "5: add r2, r0, #128\n" /* the shifts */
        "add r0, #64\n"         /* the multipliers */
        SCALE("q0") SCALE("q1") SCALE("q2") SCALE("q3")
        "mov r0, r2\n"
        "ldrd r2, r3, [sp, %[min]]\n"
        "vqmovnb.s32 q0, q0\n"
        "vqmovnt.s32 q0, q2\n"
        "vqmovnb.s32 q1, q1\n"
        "vqmovnt.s32 q1, q3\n"
        "vqadd.s16 q0, q0, r10\n"
        "vqadd.s16 q1, q1, r10\n"
        "vqmovnb.s16 q0, q0\n"
        "vqmovnt.s16 q0, q1\n"
        "vdup.8 q4, r2\n"
        "vmax.s8 q0, q0, q4\n"
        "vdup.8 q5, r3\n"
        "vmin.s8 q0, q0, q5\n"
        "vctp.8 r1\n"
        "vpst\n"
        "vstrbt.8 q0, [r7], #16\n"
        "add r6, #16\n"
        "subs r1, #16\n"
        "bgt 2b\n"
        "ldm sp, {r0-r3}\n" /* from filters to input_step */
        "add r8, r3\n"
        "add r9, r1\n"
        "subs r2, #1\n"
        "str r2, [sp, %[pixels]]\n"
        "bne 1b\n"
        "add sp, %[job_size]\n"
        "vpop {d8-d15}\n"
        "pop {r4-r11, pc}\n"
        :: FIELD(pixels), FIELD(offsets), FIELD(min), [job_size] "i"(sizeof(row_job)));
}
/* clang-format on */

#else

static void convolve_row(const row_job *job) {
    const kiln_int8_levels levels = {job->zero_point, job->min, job->max};
    const int32_t weight_words = job->taps * CHANNELS / 4;
    for (int32_t channel = 0; channel < job->channels; ++channel) {
        const int32_t *group = job->filters + channel / CHANNELS * (weight_words + KILN_INT8_PARAMETER_WORDS(CHANNELS));
        const int32_t lane = channel % CHANNELS, parameter = lane % 4 * 4 + lane / 4;
        for (int32_t pixel = 0; pixel < job->pixels; ++pixel) {
            const int8_t *input = job->input + pixel * job->input_step + channel;
            int32_t sum = 0;
            for (int32_t tap = 0; tap < job->taps; ++tap) {
                sum += input[job->offsets[tap]] * ((const int8_t *)group)[tap * CHANNELS + lane];
            }
            job->out[pixel * job->channels + channel] =
                kiln_int8_helium_level(sum, group + weight_words, CHANNELS, parameter, &levels);
        }
    }
}

#endif

void kiln_int8_depthwise_helium(const kiln_int8_packed_depthwise *layer, int8_t *out, const int8_t *input, void *work) {
    const kiln_int8_window *window = &layer->window;
    const kiln_int8_ring ring = kiln_int8_ring_in(layer, work);
    const int32_t channels = layer->output_channels * layer->pixels_at_once;
    row_job job = {
        .filters = layer->filters,
        .channels = channels,
        .pixels = window->columns.output / layer->pixels_at_once,
        .input_step = window->columns.stride * channels,
        .offsets = ring.offsets,
        .taps = ring.taps,
        .min = layer->levels.min,
        .max = layer->levels.max,
        .input = ring.rows,
        .out = out,
        .zero_point = layer->levels.zero_point,
    };
    for (int32_t line = 0; line < window->batches * window->rows.output; ++line, job.out += job.pixels * channels) {
        kiln_int8_turn_ring(layer, &ring, input, line);
        convolve_row(&job);
    }
}
