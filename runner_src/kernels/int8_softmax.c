/* Softmax in fixed point. Qn has n bits of fraction. Every rounding here shows in the result, so none may move. */
#include "kernels/int8_arithmetic.h"

enum {
    DIFFERENCE_BITS = 26, /* of fraction, in an exponent */
    SUM_HEADROOM = 12,    /* whole bits in the sum of the exponentials */
    NEWTON_STEPS = 3,
};

#define Q31_EXP_OF_MINUS_AN_EIGHTH 1895147668
#define Q31_THIRD 715827883
#define Q29_ONE (1 << 29)
#define Q29_48_OVER_17 1515870810
#define Q29_MINUS_32_OVER_17 (-1010580540)

/* In Q31, exp(-1/4), exp(-1/2), exp(-1) and so on. */
static const int32_t exp_of_bit[] = {1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242};

/* From Q31 in [-1/4, 0) to Q31, by Taylor's series around -1/8. */
static int32_t exp_near_zero(int32_t value) {
    const int32_t x = value + (1 << 28), x2 = kiln_q31_product(x, x);
    const int32_t x3 = kiln_q31_product(x2, x), x4 = kiln_q31_product(x2, x2);
    const int32_t higher = kiln_rounding_shift(kiln_q31_product(kiln_rounding_shift(x4, 2) + x3, Q31_THIRD) + x2, 1);
    return Q31_EXP_OF_MINUS_AN_EIGHTH + kiln_q31_product(Q31_EXP_OF_MINUS_AN_EIGHTH, x + higher);
}

/* From a difference of levels, which is at most 0, to Q31. */
static int32_t exponential(const kiln_int8_shares *layer, int32_t difference) {
    if (difference < layer->least_difference) {
        return 0;
    }
    const int32_t exponent = kiln_int8_scaled(difference, layer->scale.multiplier, layer->scale.shift);
    if (exponent >= 0) {
        return INT32_MAX;
    }
    const int32_t quarter = 1 << (DIFFERENCE_BITS - 2), rest = (exponent & (quarter - 1)) - quarter;
    int32_t result = exp_near_zero(rest * (1 << (31 - DIFFERENCE_BITS)));
    const int32_t *factor = exp_of_bit;
    for (int32_t quarters = (rest - exponent) / quarter; quarters; quarters >>= 1, ++factor) {
        if (quarters & 1) {
            result = kiln_q31_product(result, *factor);
        }
    }
    return result;
}

/* 1 / (1 + x), from Q31 in [0, 1) to Q31, by Newton's method. */
static int32_t reciprocal_of_one_plus(int32_t x) {
    const int32_t half = (int32_t)(((uint32_t)x + 0x80000000u) >> 1);
    int32_t estimate = Q29_48_OVER_17 + kiln_q31_product(half, Q29_MINUS_32_OVER_17);
    for (int step = 0; step < NEWTON_STEPS; ++step) {
        estimate += 4 * kiln_q31_product(estimate, Q29_ONE - kiln_q31_product(half, estimate));
    }
    return estimate >= 2 * Q29_ONE ? INT32_MAX : 2 * estimate;
}

static void share_out(const kiln_int8_shares *layer, int8_t *out, const int8_t *input) {
    const int32_t step = layer->inner, end = layer->length * step;
    int32_t greatest = INT8_MIN, sum = 0;
    for (int32_t i = 0; i < end; i += step) {
        greatest = kiln_max32(greatest, input[i]);
    }
    for (int32_t i = 0; i < end; i += step) {
        sum += kiln_rounding_shift(exponential(layer, input[i] - greatest), SUM_HEADROOM);
    }
    const int32_t leading_zeros = __builtin_clz((uint32_t)sum); /* the greatest input alone adds 1 */
    const int32_t reciprocal = reciprocal_of_one_plus(kiln_wrapping_shift(sum, leading_zeros) & INT32_MAX);
    const int32_t right = kiln_min32(SUM_HEADROOM - leading_zeros + 31 - 8, 32);
    for (int32_t i = 0; i < end; i += step) {
        const int32_t share = kiln_q31_product(reciprocal, exponential(layer, input[i] - greatest));
        out[i] = (int8_t)kiln_min32(kiln_rounding_shift(share, right) + INT8_MIN, INT8_MAX);
    }
}

void kiln_int8_softmax(const kiln_int8_shares *layer, int8_t *out, const int8_t *input) {
    for (int32_t outer = 0; outer < layer->outer; ++outer) {
        for (int32_t inner = 0; inner < layer->inner; ++inner) {
            const int32_t start = outer * layer->length * layer->inner + inner;
            share_out(layer, out + start, input + start);
        }
    }
}
