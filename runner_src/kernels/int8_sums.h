/* The steps that the kernels without packed weights share. They keep a block of channels' sums on the stack. */
#ifndef KILN_INT8_SUMS_H
#define KILN_INT8_SUMS_H

#include "kernels/int8_kernels.h"

#define KILN_INT8_BLOCK 64

/* `count` rows of `length` weights, each `stride` after the one before. */
typedef struct {
    const int8_t *weights;
    int32_t count, length, stride;
} kiln_int8_rows;

/* sums[r] = initial[r] + the sum over k of (input[k] - zero_point) * row r's weight k. The two may be one array. */
void kiln_int8_dots(int32_t *sums, const int32_t *initial, const int8_t *input, int32_t zero_point,
                    const kiln_int8_rows *rows);

/* Turns the sums of `count` channels, from `channel` on, into levels. */
void kiln_int8_requantize(const kiln_int8_requantization *requantization, int8_t *out, const int32_t *sums,
                          int32_t channel, int32_t count);

extern const int32_t kiln_int8_no_biases[KILN_INT8_BLOCK];

static inline const int32_t *kiln_int8_biases_from(const int32_t *biases, int32_t channel) {
    return biases ? biases + channel : kiln_int8_no_biases;
}

#endif
