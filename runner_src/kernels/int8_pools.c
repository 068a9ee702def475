/* Pools. The padding counts for nothing, not even in an average's divisor. */
#include "kernels/int8_taps.h"
#include "kernels/int8_words.h"

/* The pixels under one window. */
typedef struct {
    const int8_t *corner;
    int32_t rows, row_step;
    int32_t columns, column_step;
} region;

KILN_INLINE region region_at(const kiln_int8_window *window, const int8_t *input, int32_t line, int32_t x) {
    const int32_t row_size = window->columns.input * window->channels;
    const kiln_int8_taps rows = kiln_int8_taps_at(&window->rows, line % window->rows.output);
    const kiln_int8_taps columns = kiln_int8_taps_at(&window->columns, x);
    const int32_t y = line / window->rows.output * window->rows.input + rows.input;
    /* A lone tap's dilation may be too large to multiply. */
    const region result = {
        .corner = input + y * row_size + columns.input * window->channels,
        .rows = columns.count ? rows.count : 0,
        .row_step = rows.count > 1 ? window->rows.dilation * row_size : 0,
        .columns = columns.count,
        .column_step = columns.count > 1 ? window->columns.dilation * window->channels : 0,
    };
    return result;
}

enum {
    WORD = 4,
    VECTOR = 16,
};

#if KILN_HELIUM

typedef struct {
    region area;
    void *results;
    int32_t channels;
    int32_t min, max;
} vector_job;

/* clang-format off */
/* r0 to r8 have the job's fields, and r7 then the pixel. */
#define BEGIN "push {r4-r8, lr}\nldm r0, {r0-r8}\n"
#define FOR_EACH_PIXEL(step)                                                                                           \
    "b 3f\n"                                                                                                           \
    "1: mov r7, r0\n"                                                                                                  \
    "dls lr, r3\n"                                                                                                     \
    "2:" step                                                                                                          \
    "add r7, r4\n"                                                                                                     \
    "le lr, 2b\n"                                                                                                      \
    "add r0, r2\n"                                                                                                     \
    "3: subs r1, #1\n"                                                                                                 \
    "bpl 1b\n"
#define END "pop {r4-r8, pc}\n"
#define ADD_QUARTER(sums, offset) "vldrb.s32 q4, [r7, #" offset "]\nvadd.i32 " sums ", " sums ", q4\n"

KILN_ASSEMBLY(sum_vector, vector_job) {
    __asm volatile(
        BEGIN
        "vpush {d8, d9}\n"
        "vmov.i32 q0, #0\n"
        "vmov.i32 q1, #0\n"
        "vmov.i32 q2, #0\n"
        "vmov.i32 q3, #0\n"
        FOR_EACH_PIXEL(ADD_QUARTER("q0", "0") ADD_QUARTER("q1", "4") ADD_QUARTER("q2", "8") ADD_QUARTER("q3", "12"))
        "vstrw.32 q0, [r5]\n"
        "vstrw.32 q1, [r5, #16]\n"
        "vstrw.32 q2, [r5, #32]\n"
        "vstrw.32 q3, [r5, #48]\n"
        "vpop {d8, d9}\n"
        END);
}

KILN_ASSEMBLY(maximize_vector, vector_job) {
    __asm volatile(
        BEGIN
        "vdup.8 q0, r7\n"
        "vdup.8 q2, r8\n"
        "vctp.8 r6\n"
        FOR_EACH_PIXEL("vpst\nvldrbt.8 q1, [r7]\nvmax.s8 q0, q0, q1\n")
        "vmin.s8 q0, q0, q2\n"
        "vpst\n"
        "vstrbt.8 q0, [r5]\n"
        END);
}
/* clang-format on */

/* Takes the first few of the `left` channels, and gives how many. */
KILN_INLINE int32_t find_maxima(int8_t *out, region area, int32_t left, const kiln_int8_pool *layer) {
    const vector_job job = {area, out, left, layer->min, layer->max};
    maximize_vector(&job);
    return VECTOR;
}

#else

/* Takes the first few of the `left` channels, and gives how many. */
KILN_INLINE int32_t find_maxima(int8_t *out, region area, int32_t left, const kiln_int8_pool *layer) {
#if KILN_DSP
    if (left >= WORD) {
        uint32_t greatest = kiln_in_each_byte(layer->min);
        for (int32_t row = 0; row < area.rows; ++row) {
            for (int32_t columns = area.columns, at = row * area.row_step; columns--; at += area.column_step) {
                greatest = kiln_greater_bytes(greatest, kiln_load_word(area.corner + at));
            }
        }
        kiln_store_word(out, kiln_lesser_bytes(greatest, kiln_in_each_byte(layer->max)));
        return WORD;
    }
#endif
    (void)left;
    int32_t greatest = layer->min;
    for (int32_t row = 0; row < area.rows; ++row) {
        for (int32_t columns = area.columns, at = row * area.row_step; columns--; at += area.column_step) {
            greatest = kiln_max32(greatest, area.corner[at]);
        }
    }
    *out = (int8_t)kiln_min32(greatest, layer->max);
    return 1;
}

#endif

/* Takes the first few of the `left` channels, and gives how many. */
static int32_t find_sums(int32_t *sums, const region *area, int32_t left) {
#if KILN_HELIUM
    if (left >= VECTOR) {
        const vector_job job = {*area, sums, VECTOR, 0, 0};
        sum_vector(&job);
        return VECTOR;
    }
#endif
    const int32_t step = area->column_step;
    int32_t a = 0, b = 0, c = 0, d = 0;
    for (int32_t row = 0; row < area->rows; ++row) {
        int32_t columns = area->columns, at = row * area->row_step;
        for (; left >= WORD && columns; --columns, at += step) {
            const int8_t *pixel = area->corner + at;
            a += pixel[0], b += pixel[1], c += pixel[2], d += pixel[3];
        }
        for (; columns; --columns, at += step) {
            a += area->corner[at];
        }
    }
    sums[0] = a, sums[1] = b, sums[2] = c, sums[3] = d;
    return left >= WORD ? WORD : 1;
}

void kiln_int8_average_pool(const kiln_int8_pool *layer, int8_t *out, const int8_t *input) {
    const kiln_int8_window *window = &layer->window;
    const int32_t min = layer->min, max = layer->max;
    for (int32_t line = 0; line < window->batches * window->rows.output; ++line) {
        for (int32_t x = 0; x < window->columns.output; ++x) {
            region area = region_at(window, input, line, x);
            const int32_t divisor = kiln_max32(area.rows * area.columns, 1), half = divisor / 2;
            for (int32_t left = window->channels, count; left; left -= count, area.corner += count) {
                int32_t sums[VECTOR];
                count = find_sums(sums, &area, left);
                for (const int32_t *sum = sums; sum != sums + count; ++sum) {
                    *out++ = (int8_t)kiln_clamp32((*sum + (*sum > 0 ? half : -half)) / divisor, min, max);
                }
            }
        }
    }
}

void kiln_int8_max_pool(const kiln_int8_pool *layer, int8_t *out, const int8_t *input) {
    const kiln_int8_window *window = &layer->window;
    const int32_t channels = window->channels;
    for (int32_t line = 0; line < window->batches * window->rows.output; ++line) {
        for (int32_t x = 0; x < window->columns.output; ++x, out += channels) {
            region area = region_at(window, input, line, x);
            const int8_t *const corner = area.corner;
            for (int32_t channel = 0; channel < channels;) {
                area.corner = corner + channel;
                channel += find_maxima(out + channel, area, channels - channel, layer);
            }
        }
    }
}
