/* Dot products of one input with rows of weights, four rows at a time. */
#include "kernels/int8_arithmetic.h"
#include "kernels/int8_sums.h"

typedef struct {
    int32_t *sums;
    const int32_t *initial;
    int32_t quads; /* of rows */
    const int8_t *input, *weights;
    int32_t length, stride;
    int32_t input_offset;
} dots_job;

typedef struct {
    int32_t a, b, c, d;
    const int8_t *input, *row_a, *row_b, *row_c, *row_d;
} quad;

KILN_INLINE void add_element(quad *at, int32_t index, int32_t offset) {
    const int32_t value = at->input[index] + offset;
    at->a = kiln_wrapping_add(at->a, value * at->row_a[index]);
    at->b = kiln_wrapping_add(at->b, value * at->row_b[index]);
    KILN_SETTLE(at->a, at->b);
    at->c = kiln_wrapping_add(at->c, value * at->row_c[index]);
    at->d = kiln_wrapping_add(at->d, value * at->row_d[index]);
    KILN_SETTLE(at->c, at->d);
}

KILN_INLINE void advance(quad *at, int32_t count) {
    at->input += count, at->row_a += count, at->row_b += count, at->row_c += count, at->row_d += count;
    KILN_SETTLE(at->row_a, at->row_b);
    KILN_SETTLE(at->row_c, at->row_d);
}

/* Adds the products from element `begin` on. */
KILN_INLINE void dot_in_c(const dots_job *job, const int32_t *initial, int32_t begin) {
    const int32_t stride = job->stride, offset = job->input_offset;
    for (int32_t row = 0; row < 4 * job->quads; row += 4, initial += 4) {
        const int8_t *weights = job->weights + row * stride + begin;
        quad at = {
            initial[0], initial[1],       initial[2],           initial[3],           job->input + begin,
            weights,    weights + stride, weights + 2 * stride, weights + 3 * stride,
        };
#if !KILN_DSP /* whose own loop leaves fewer elements than this takes */
        for (const int8_t *const end = at.input + ((job->length - begin) & ~7); at.input != end; advance(&at, 8)) {
            add_element(&at, 0, offset), add_element(&at, 1, offset);
            add_element(&at, 2, offset), add_element(&at, 3, offset);
            add_element(&at, 4, offset), add_element(&at, 5, offset);
            add_element(&at, 6, offset), add_element(&at, 7, offset);
        }
#endif
        for (const int8_t *const end = job->input + job->length; at.input != end; advance(&at, 1)) {
            add_element(&at, 0, offset);
        }
        job->sums[row] = at.a, job->sums[row + 1] = at.b, job->sums[row + 2] = at.c, job->sums[row + 3] = at.d;
    }
}

#define FIELD(name) [name] "i"(offsetof(dots_job, name))

#if KILN_HELIUM

/* clang-format off */
/* r0: the job. r1: the input. r2 to r5: the rows. r6, r8, r10, r12: their sums. r7: the input's offset.
 * r9: the initial sums. r11: the results. */
#define DOT_QUADS(bits, load, after_loading_input)                                                                     \
    __asm volatile(                                                                                                    \
        "push {r4-r11, lr}\n"                                                                                          \
        "ldrd r11, r9, [r0, %[sums]]\n"                                                                                \
        "ldr r7, [r0, %[input_offset]]\n"                                                                              \
        "ldr r1, [r0, %[quads]]\n"                                                                                     \
        "ldr r2, [r0, %[weights]]\n"                                                                                   \
        "1: ldrd lr, r6, [r0, %[length]]\n"                                                                            \
        "add r3, r2, r6\n"                                                                                             \
        "add r4, r3, r6\n"                                                                                             \
        "add r5, r4, r6\n"                                                                                             \
        "add r6, r5, r6\n"                                                                                             \
        "push {r1, r6}\n" /* the quads that are left, and the next one's first row */                                  \
        "ldr r1, [r0, %[input]]\n"                                                                                     \
        "ldm r9!, {r6, r8, r10, r12}\n"                                                                                \
        "dlstp." #bits " lr, lr\n"                                                                                     \
        "2:" load("q0", "r1") after_loading_input                                                                      \
        load("q1", "r2") "vmlava.s" #bits " r6, q0, q1\n"                                                              \
        load("q2", "r3") "vmlava.s" #bits " r8, q0, q2\n"                                                              \
        load("q1", "r4") "vmlava.s" #bits " r10, q0, q1\n"                                                             \
        load("q2", "r5") "vmlava.s" #bits " r12, q0, q2\n"                                                             \
        "letp lr, 2b\n"                                                                                                \
        "stm r11!, {r6, r8, r10, r12}\n"                                                                               \
        "pop {r1, r2}\n"                                                                                               \
        "subs r1, #1\n"                                                                                                \
        "bne 1b\n"                                                                                                     \
        "pop {r4-r11, pc}\n"                                                                                           \
        :: FIELD(sums), FIELD(quads), FIELD(input), FIELD(weights), FIELD(length), FIELD(input_offset))
/* clang-format on */
#define LOAD_BYTES(vector, pointer) "vldrb.8 " vector ", [" pointer "], #16\n"
#define LOAD_WIDENED(vector, pointer) "vldrb.s16 " vector ", [" pointer "], #8\n"

KILN_ASSEMBLY(dot_bytes, dots_job) {
    DOT_QUADS(8, LOAD_BYTES, "");
}

KILN_ASSEMBLY(dot_with_offset, dots_job) {
    DOT_QUADS(16, LOAD_WIDENED, "vadd.i16 q0, q0, r7\n");
}

static void dot(const dots_job *job) {
    if (job->input_offset) {
        dot_with_offset(job);
    } else {
        dot_bytes(job);
    }
}

#elif KILN_DSP

/* clang-format off */
#define ROW(sum, address)                                                                                              \
    "ldr lr, " address "\n"                                                                                            \
    "sxtb16 r12, lr\n"                                                                                                 \
    "sxtb16 lr, lr, ror #8\n"                                                                                          \
    "smlad " sum ", r12, r10, " sum "\n"                                                                               \
    "smlad " sum ", lr, r11, " sum "\n"
#define WORD                                                                                                           \
    "ldr r11, [r4], #4\n"                                                                                              \
    "sxtab16 r10, r9, r11\n"                                                                                           \
    "sxtab16 r11, r9, r11, ror #8\n"                                                                                   \
    ROW("r1", "[r5, r7]") ROW("r0", "[r5], #4") ROW("r3", "[r6, r7]") ROW("r2", "[r6], #4")

/* Takes the whole words of each row, of which there is at least one. A copy of the job lies on the stack.
 * r0 to r3: the sums. r4: the input, up to r8. r5, r6: the first and third rows. r7: their stride.
 * r9: the input's offset, twice. r10, r11: four inputs. r12, lr: four weights. */
KILN_ASSEMBLY(dot_words, dots_job) {
    __asm volatile(
        "push {r4-r11, lr}\n"
        "ldm r0, {r0-r7}\n"
        "push {r0-r7}\n"
        "pkhbt r9, r7, r7, lsl #16\n"
        "mov r7, r6\n"
        "bic r8, r5, #3\n"
        "add r8, r3\n"
        "mov r10, r1\n"
        "1: ldrd r4, r5, [sp, %[input]]\n"
        "add r6, r5, r7, lsl #1\n"
        "add r0, r5, r7, lsl #2\n"
        "str r0, [sp, %[weights]]\n"
        "ldm r10!, {r0-r3}\n"
        "str r10, [sp, %[initial]]\n"
        "sub r10, r8, r4\n"
        "tst r10, #4\n"
        "bne 3f\n"
        "2:" WORD
        "3:" WORD
        "cmp r4, r8\n"
        "bne 2b\n"
        "ldm sp, {r4, r10, r11}\n" /* sums, initial, quads */
        "stm r4!, {r0-r3}\n"
        "subs r11, #1\n"
        "stm sp, {r4, r10, r11}\n"
        "bne 1b\n"
        "add sp, %[job_size]\n"
        "pop {r4-r11, pc}\n"
        :: FIELD(initial), FIELD(input), FIELD(weights), [job_size] "i"(sizeof(dots_job)));
}
/* clang-format on */

__attribute__((noinline)) static void dot(const dots_job *job) {
    const int32_t in_words = job->length & ~3;
    if (in_words) {
        dot_words(job);
    }
    if (in_words < job->length) {
        dot_in_c(job, in_words ? job->sums : job->initial, in_words);
    }
}

#else

/* On its own, the loop has all the registers. */
__attribute__((noinline)) static void dot(const dots_job *job) {
    dot_in_c(job, job->initial, 0);
}

#endif

void kiln_int8_dots(int32_t *sums, const int32_t *initial, const int8_t *input, int32_t zero_point,
                    const kiln_int8_rows *rows) {
    const int32_t count = rows->count, stride = rows->stride, rest = count & 3, whole = count - rest;
    int32_t last[4];
    dots_job job = {last, last, 1, input, rows->weights, rows->length, stride, -zero_point};
    if (!whole) {
        job.stride = 0; /* each row as a quad of itself */
        for (int32_t row = 0; row < count; ++row) {
            last[0] = last[1] = last[2] = last[3] = initial[row];
            job.weights = rows->weights + row * stride;
            dot(&job);
            sums[row] = last[0];
        }
        return;
    }
    if (rest) { /* as part of a quad that overlaps the one before it */
        job.initial = initial + count - 4;
        job.weights += (count - 4) * stride;
        dot(&job);
        for (int32_t row = whole; row < count; ++row) {
            sums[row] = last[row + 4 - count];
        }
    }
    job.sums = sums, job.initial = initial, job.quads = whole / 4, job.weights = rows->weights;
    dot(&job);
}
