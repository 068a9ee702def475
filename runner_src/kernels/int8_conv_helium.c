/* A packed convolution for Helium, in tiles of 2 pixels by 4 channels. */
#include "kernels/int8_bytes.h"
#include "kernels/int8_packing.h"
#include "kernels/int8_patches.h"

enum {
    PIXELS = 2,
    CHANNELS = 4,
    LANES = 16,
};

/* The first six fields are in the order of the registers that one instruction loads them into, after each tile. */
typedef struct {
    int32_t zero_point;
    const int32_t *filters;
    int32_t one;
    int32_t pixel_stride;
    int32_t depth;
    const int8_t *patches_end, *patches;
    int8_t *out;
    int32_t groups;
    int32_t skip;
    int32_t min, max;
} tile_job;

enum {
    UNROLLED = 8,
    STEP_BYTES = 14 * 4,
};

#if KILN_HELIUM

/* clang-format off */
/* Sixteen elements of the depth. Loads and products take turns as far as they can, so that they overlap. */
#define STEP(dot)                                                                                                      \
    "vldrb.8 q2, [r1], #16\n"                                                                                          \
    "vldrb.8 q0, [r3], #16\n" dot " r0, q0, q2\n"                                                                      \
    "vldrb.8 q1, [r5], #16\n" dot " r8, q1, q2\n"                                                                      \
    "vldrb.8 q2, [r1], #16\n" dot " r2, q0, q2\n" dot " r10, q1, q2\n"                                                 \
    "vldrb.8 q2, [r1], #16\n" dot " r4, q0, q2\n" dot " r12, q1, q2\n"                                                 \
    "vldrb.8 q2, [r1], #16\n" dot " r6, q0, q2\n" dot " lr, q1, q2\n"
#define FIELD(name) [name] "i"(offsetof(tile_job, name))

/* A copy of the job lies on the stack. The even registers hold the sums, since vmlav can reach no others.
 * r1: the filters. r3, r5: the two patches, the first up to r9. r7: the output. r11: the bytes to skip.
 * q3 to q5: the group's biases, multipliers and shifts. q6, q7: the limits. */
KILN_ASSEMBLY(multiply, tile_job) {
    __asm volatile(
        "push {r4-r11, lr}\n"
        "vpush {d8-d15}\n"
        "ldm r0, {r0-r11}\n"
        "push {r0-r11}\n"
        "vdup.32 q6, r10\n"
        "vdup.32 q7, r11\n"
        "mov r11, r9\n"
        "mov r6, r4\n"
        "1: add r0, r1, r6, lsl #2\n"
        "vldrw.32 q3, [r0]\n"
        "ldrd r5, r7, [sp, %[patches]]\n"
        "vldrw.32 q4, [r0, #16]\n"
        "str r1, [sp, %[filters]]\n"
        "vldrb.s32 q5, [r0, #32]\n"
        "2: mov r3, r5\n"
        "add r5, r6\n"
        "mov r9, r5\n"
        STEP("vmlav.s8")
        KILN_SKIP("r11")
        "3: .rept %c[unrolled]\n" STEP("vmlava.s8") ".endr\n"
        "cmp r3, r9\n"
        "bne 3b\n"
        "vmov q0[2], q0[0], r0, r4\n"
        "vmov q0[3], q0[1], r2, r6\n"
        "vmov q1[2], q1[0], r8, r12\n"
        "vmov q1[3], q1[1], r10, lr\n"
        "ldm sp, {r0, r1, r2, r4, r6, r8}\n"
        "vadd.i32 q0, q0, q3\n"
        "vqrdmulh.s32 q0, q0, q4\n"
        "vadd.i32 q1, q1, q3\n"
        "vqdmlah.s32 q0, q0, r2\n" /* takes 1 from a negative number, so that its ties round away from zero */
        "vrshl.s32 q0, q0, q5\n"
        "vqrdmulh.s32 q1, q1, q4\n"
        "vadd.i32 q0, q0, r0\n"
        "vqdmlah.s32 q1, q1, r2\n"
        "vmax.s32 q0, q0, q6\n"
        "vrshl.s32 q1, q1, q5\n"
        "vmin.s32 q0, q0, q7\n"
        "vadd.i32 q1, q1, r0\n"
        "vstrb.32 q0, [r7]\n"
        "vmax.s32 q1, q1, q6\n"
        "add r7, r4\n"
        "vmin.s32 q1, q1, q7\n"
        "vstrb.32 q1, [r7]\n"
        "add r7, r4\n"
        "cmp r5, r8\n"
        "bne 2b\n"
        "add r1, r1, r6, lsl #2\n"
        "add r1, %[parameter_bytes]\n"
        "ldrd r0, r2, [sp, %[out]]\n"
        "add r0, %[channels]\n"
        "subs r2, #1\n"
        "strd r0, r2, [sp, %[out]]\n"
        "bne 1b\n"
        "add sp, %[job_size]\n"
        "vpop {d8-d15}\n"
        "pop {r4-r11, pc}\n"
        :: FIELD(filters), FIELD(patches), FIELD(out), [unrolled] "i"(UNROLLED), [channels] "i"(CHANNELS),
           [parameter_bytes] "i"(4 * KILN_INT8_PARAMETER_WORDS(CHANNELS)), [job_size] "i"(sizeof(tile_job)));
}
/* clang-format on */

#else

static void multiply(const tile_job *job) {
    const kiln_int8_levels levels = {job->zero_point, job->min, job->max};
    for (int32_t channel = 0; channel < job->groups * CHANNELS; ++channel) {
        const int32_t *group = job->filters + channel / CHANNELS * (job->depth + KILN_INT8_PARAMETER_WORDS(CHANNELS));
        const int8_t *weights = (const int8_t *)group + channel % CHANNELS * LANES;
        int32_t position = channel;
        for (const int8_t *patch = job->patches; patch != job->patches_end; patch += job->depth) {
            int32_t sum = 0;
            for (int32_t step = 0; step < job->depth; step += LANES) {
                for (int32_t lane = 0; lane < LANES; ++lane) {
                    sum += patch[step + lane] * weights[step * CHANNELS + lane];
                }
            }
            job->out[position] = kiln_int8_helium_level(sum, group + job->depth, CHANNELS, channel % CHANNELS, &levels);
            position += job->pixel_stride;
        }
    }
}

#endif

/* A tile stores a whole group, so these go by way of the work memory. */
static void multiply_few_channels(tile_job *job, int8_t *results, int32_t pixels) {
    int8_t *const out = job->out;
    const int32_t channels = job->pixel_stride;
    job->out = results, job->pixel_stride = CHANNELS, job->groups = 1;
    multiply(job);
    job->pixel_stride = channels;
    kiln_int8_copy_runs(out, results, channels, pixels, channels, CHANNELS);
}

void kiln_int8_conv_helium(const kiln_int8_packed_conv *layer, int8_t *out, const int8_t *input, void *work) {
    const int32_t pixels = kiln_int8_pixel_count(&layer->window), channels = layer->output_channels;
    const int32_t depth = layer->depth, patch_bytes = layer->input_is_patches ? 0 : layer->pixels_at_once * depth;
    tile_job job;
    job.zero_point = layer->levels.zero_point, job.min = layer->levels.min, job.max = layer->levels.max;
    job.one = 1;
    job.pixel_stride = channels;
    job.depth = depth;
    job.skip = kiln_bytes_to_skip(depth / LANES - 1, UNROLLED, STEP_BYTES);
    for (int32_t done = 0, count; done < pixels; done += count) {
        count = kiln_max32(kiln_min32(pixels - done, layer->pixels_at_once) & -PIXELS, PIXELS);
        done = kiln_min32(done, pixels - count); /* an odd pixel at the end shares a tile with the one before it */
        job.patches = kiln_int8_patches(layer, work, input, done, count);
        job.patches_end = job.patches + count * depth;
        job.filters = layer->filters;
        job.out = out + done * channels;
        if (channels < CHANNELS) {
            multiply_few_channels(&job, (int8_t *)work + patch_bytes, count);
            continue;
        }
        job.groups = channels / CHANNELS;
        multiply(&job);
        if (channels % CHANNELS) {
            job.filters += job.groups * (depth + KILN_INT8_PARAMETER_WORDS(CHANNELS));
            job.out += channels - CHANNELS;
            job.groups = 1;
            multiply(&job);
        }
    }
}
