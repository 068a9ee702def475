/* The int8 kernels, each a function of a constant record and pointers. docs/internals/int8-kernels.md is the manual.
 *
 * Images are NHWC. A kernel trusts its record: program/int8/ or an adapter of lite's has checked it. */
#ifndef KILN_INT8_KERNELS_H
#define KILN_INT8_KERNELS_H

#include <stddef.h>
#include <stdint.h>

/* A window's way along one axis. The padding comes before the input; that after it follows from the sizes. */
typedef struct {
    int32_t input, output;
    int32_t kernel, stride, dilation, padding;
} kiln_int8_axis;

typedef struct {
    int32_t batches;
    kiln_int8_axis rows, columns;
    int32_t channels; /* of the input */
} kiln_int8_window;

/* A result gains the zero point, and is then clamped. */
typedef struct {
    int32_t zero_point, min, max;
} kiln_int8_levels;

/* The factor multiplier * 2^(shift - 31). The multiplier is not INT32_MIN, and the shift is from -127 to 30. */
typedef struct {
    int32_t multiplier, shift;
} kiln_int8_scale;

typedef struct {
    const int32_t *multipliers, *shifts; /* by channel, or null if all channels have `scale` */
    kiln_int8_scale scale;
    kiln_int8_levels levels;
} kiln_int8_requantization;

/* Layers with weights as a model's file has them. The biases may be null. */

typedef struct {
    kiln_int8_window window;
    int32_t output_channels, groups;
    int32_t input_zero_point;
    const int8_t *weights; /* OHWI, or HWO if depthwise */
    const int32_t *biases;
    kiln_int8_requantization requantization;
} kiln_int8_filter;

void kiln_int8_conv(const kiln_int8_filter *layer, int8_t *out, const int8_t *input);
void kiln_int8_depthwise(const kiln_int8_filter *layer, int8_t *out, const int8_t *input);
void kiln_int8_transposed_conv(const kiln_int8_filter *layer, int8_t *out, const int8_t *input);

typedef struct {
    int32_t rows, depth, output_channels;
    int32_t input_zero_point, weight_zero_point;
    const int8_t *weights; /* a row for each output channel */
    const int32_t *biases;
    kiln_int8_requantization requantization;
} kiln_int8_dense;

void kiln_int8_fully_connected(const kiln_int8_dense *layer, int8_t *out, const int8_t *input);

typedef struct {
    int32_t batches;
    kiln_int8_dense each; /* but for the weights */
} kiln_int8_matrices;

void kiln_int8_batch_matmul(const kiln_int8_matrices *layer, int8_t *out, const int8_t *left,
                            const int8_t *right_transposed);

/* Layers with weights that the build has packed, as int8_packing.h says. Work memory is aligned to 4 bytes. */

typedef struct {
    kiln_int8_window window;
    int32_t output_channels;
    int32_t depth;                  /* of a patch, which is all the input under one window; rounded up */
    int32_t pixels_at_once;         /* whose patches the work memory holds */
    int32_t input_is_patches;       /* so that none need be gathered */
    int32_t inner_begin, inner_end; /* the output's columns whose windows meet no padding at the sides */
    int32_t input_zero_point;
    kiln_int8_levels levels;
    const int32_t *filters;
} kiln_int8_packed_conv;

void kiln_int8_conv_plain(const kiln_int8_packed_conv *layer, int8_t *out, const int8_t *input, void *work);
void kiln_int8_conv_dsp(const kiln_int8_packed_conv *layer, int8_t *out, const int8_t *input, void *work);
void kiln_int8_conv_helium(const kiln_int8_packed_conv *layer, int8_t *out, const int8_t *input, void *work);

typedef struct {
    kiln_int8_window window;
    int32_t output_channels;
    int32_t pixels_at_once; /* neighbours that count as one pixel with more channels, to fill a vector */
    int32_t input_zero_point;
    kiln_int8_levels levels;
    const int32_t *filters;
} kiln_int8_packed_depthwise;

void kiln_int8_depthwise_plain(const kiln_int8_packed_depthwise *layer, int8_t *out, const int8_t *input, void *work);
void kiln_int8_depthwise_dsp(const kiln_int8_packed_depthwise *layer, int8_t *out, const int8_t *input, void *work);
void kiln_int8_depthwise_helium(const kiln_int8_packed_depthwise *layer, int8_t *out, const int8_t *input, void *work);

/* Layers without weights. */

typedef struct {
    kiln_int8_window window;
    int32_t min, max;
} kiln_int8_pool;

void kiln_int8_average_pool(const kiln_int8_pool *layer, int8_t *out, const int8_t *input);
void kiln_int8_max_pool(const kiln_int8_pool *layer, int8_t *out, const int8_t *input);

#define KILN_INT8_RANK 4

/* The output's sizes, and each operand's strides along them. A stride of 0 broadcasts. */
typedef struct {
    int32_t sizes[KILN_INT8_RANK];
    int32_t first[KILN_INT8_RANK], second[KILN_INT8_RANK];
} kiln_int8_broadcast;

typedef struct {
    int32_t zero_point;
    kiln_int8_scale scale; /* with a shift of at most 0 */
} kiln_int8_addend;

typedef struct {
    kiln_int8_broadcast broadcast;
    kiln_int8_addend first, second;
    kiln_int8_scale scale;
    kiln_int8_levels levels;
} kiln_int8_sum;

void kiln_int8_add(const kiln_int8_sum *layer, int8_t *out, const int8_t *first, const int8_t *second);
void kiln_int8_squared_difference(const kiln_int8_sum *layer, int8_t *out, const int8_t *first, const int8_t *second);

typedef struct {
    kiln_int8_broadcast broadcast;
    int32_t first_zero_point, second_zero_point;
    kiln_int8_requantization requantization;
} kiln_int8_product;

void kiln_int8_multiply(const kiln_int8_product *layer, int8_t *out, const int8_t *first, const int8_t *second);

typedef struct {
    int32_t count;
    int32_t first_zero_point, second_zero_point, output_zero_point;
    float scale; /* finite */
} kiln_int8_quotient;

void kiln_int8_divide(const kiln_int8_quotient *layer, int8_t *out, const int8_t *first, const int8_t *second);
void kiln_int16_divide(const kiln_int8_quotient *layer, int16_t *out, const int16_t *first, const int16_t *second);

typedef struct {
    kiln_int8_broadcast broadcast;
    int32_t is_maximum;
} kiln_int8_choice;

void kiln_int8_extremum(const kiln_int8_choice *layer, int8_t *out, const int8_t *first, const int8_t *second);
void kiln_int32_extremum(const kiln_int8_choice *layer, int32_t *out, const int32_t *first, const int32_t *second);

#define KILN_INT8_LONGEST_SOFTMAX 4095 /* beyond which the sum can overflow */

/* Along the middle one of three axes. The output has a scale of 1/256 and a zero point of -128. */
typedef struct {
    int32_t outer, length, inner;
    kiln_int8_scale scale;    /* from a difference of two inputs to a number with 26 bits of fraction */
    int32_t least_difference; /* from the greatest input. One that is further below counts for nothing */
} kiln_int8_shares;

void kiln_int8_softmax(const kiln_int8_shares *layer, int8_t *out, const int8_t *input);

typedef struct {
    int32_t count;
    const int8_t *table; /* for the inputs from -128 to 127 */
} kiln_int8_table;

void kiln_int8_look_up(const kiln_int8_table *layer, int8_t *out, const int8_t *input);

typedef struct {
    int32_t sizes[KILN_INT8_RANK];   /* of the output */
    int32_t strides[KILN_INT8_RANK]; /* of the input, along the output's axes */
} kiln_int8_permutation;

void kiln_int8_transpose(const kiln_int8_permutation *layer, int8_t *out, const int8_t *input);

typedef struct {
    int32_t sizes[KILN_INT8_RANK]; /* of the input */
    int32_t before[KILN_INT8_RANK], after[KILN_INT8_RANK];
    int32_t value;
} kiln_int8_padding;

void kiln_int8_pad(const kiln_int8_padding *layer, int8_t *out, const int8_t *input);

typedef struct {
    int32_t count;
    float scale; /* positive */
    int32_t zero_point;
} kiln_int8_grid;

void kiln_int8_quantize(const kiln_int8_grid *layer, int8_t *out, const float *input);
void kiln_int16_quantize(const kiln_int8_grid *layer, int16_t *out, const float *input);

/* Along the middle one of three axes. */
typedef struct {
    int32_t outer, length, inner;
} kiln_int8_lanes;

void kiln_int8_arg_max(const kiln_int8_lanes *layer, int32_t *out, const int8_t *input);

#define KILN_INT8_POSITION_BITS 10            /* of fraction */
#define KILN_INT8_LONGEST_RESAMPLED (1 << 20) /* so that a position fits in 32 bits */

typedef struct {
    int32_t input, output;
    const int32_t *positions; /* in the input, for each output. One outside it counts as its edge */
} kiln_int8_sampled_axis;

typedef struct {
    int32_t batches;
    kiln_int8_sampled_axis rows, columns;
    int32_t channels;
} kiln_int8_sampling;

void kiln_int8_resample(const kiln_int8_sampling *layer, int8_t *out, const int8_t *input);

#define KILN_INT8_GATES 4 /* input, forget, cell and output */

/* What one operand adds to an LSTM's gates. */
typedef struct {
    int32_t depth, zero_point;
    const int8_t *weights;               /* a row for each gate and unit */
    const int32_t *biases;               /* by gate and unit, or null */
    const int32_t *multipliers, *shifts; /* by gate */
} kiln_int8_gates;

typedef struct {
    int32_t batches, steps, units;
    kiln_int8_gates input, recurrent;
    const int16_t *sigmoid;       /* 65536 * (sigmoid(i / 24) - 1 / 2), for i up to 255 */
    int32_t cell_bits;            /* of fraction, from 0 to 15 */
    int32_t cell_limit;           /* a cell is clipped to this magnitude */
    kiln_int8_scale hidden_scale; /* from 30 bits of fraction */
} kiln_int8_recurrence;

/* A cell is an int16, stored as two bytes with the low one first. For each batch, the output has the new cells, and
 * then the hidden state after each step. */
void kiln_int8_lstm(const kiln_int8_recurrence *layer, int8_t *out, const int8_t *sequences, const int8_t *hidden,
                    const int8_t *cells);

#endif
