/* Elementwise arithmetic. Integers are computed as unsigned where they must wrap as PyTorch's do. */
#include <math.h>

#include "kernels/elementwise.h"

#define U(value) ((uint64_t)(value))

/* Unlike fminf and fmaxf, these keep a NaN. */
#define LESSER(a, b) ((a) < (b) || (a) != (a) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) || (a) != (a) ? (a) : (b))

/* Of a remainder and its divisor: the quotient was rounded up. */
#define SIGNS_DIFFER(rest, divisor) ((rest) != 0 && ((rest) < 0) != ((divisor) < 0))

/* C leaves INT64_MIN / -1 undefined. */
static int64_t quotient(int64_t a, int64_t b) {
    return b == -1 ? (int64_t)-U(a) : b ? a / b : 0;
}

static int64_t rest(int64_t a, int64_t b) {
    return b == -1 || !b ? 0 : a % b;
}

/* floorf(a / b) is one too high where the division rounds up to a whole number. */
static float floored_quotient(float a, float b) {
    const float left = fmodf(a, b);
    return b == 0 ? a / b : roundf((a - left) / b) - (float)SIGNS_DIFFER(left, b);
}

static float floored_rest(float a, float b) {
    const float left = fmodf(a, b);
    return SIGNS_DIFFER(left, b) ? left + b : left;
}

static uint64_t power(int64_t base, int64_t exponent) {
    uint64_t result = exponent >= 0 || base == 1 || base == -1;
    for (uint64_t square = U(base), bits = exponent < 0 ? U(exponent) & 1 : U(exponent); bits; bits >>= 1) {
        result *= bits & 1 ? square : 1;
        square *= square;
    }
    return result;
}

/* clang-format off */
KILN_KERNEL(add, 3, x[0] + x[2] * x[1], U(x[0]) + U(x[2]) * U(x[1]))
KILN_KERNEL(sub, 3, x[0] - x[2] * x[1], U(x[0]) - U(x[2]) * U(x[1]))
KILN_KERNEL(rsub, 3, x[1] - x[2] * x[0], U(x[1]) - U(x[2]) * U(x[0]))
KILN_KERNEL(mul, 2, x[0] * x[1], U(x[0]) * U(x[1]))
KILN_KERNEL(pow, 2, x[1] == 2 ? x[0] * x[0] : powf(x[0], x[1]), power(x[0], x[1]))
KILN_FLOAT_KERNEL(div, 2, x[0] / x[1])

KILN_KERNEL(neg, 1, -x[0], -U(x[0]))
KILN_KERNEL(abs, 1, fabsf(x[0]), x[0] < 0 ? -U(x[0]) : U(x[0]))
KILN_UNIFORM_KERNEL(sign, 1, (x[0] > 0) - (x[0] < 0))
KILN_KERNEL(ceil, 1, ceilf(x[0]), x[0])
KILN_KERNEL(floor, 1, floorf(x[0]), x[0])
KILN_KERNEL(round, 1, nearbyintf(x[0]), x[0])
KILN_KERNEL(trunc, 1, truncf(x[0]), x[0])

KILN_UNIFORM_KERNEL(relu, 1, x[0] < 0 ? 0 : x[0])
KILN_KERNEL(minimum, 2, LESSER(x[0], x[1]), x[0] < x[1] ? x[0] : x[1])
KILN_KERNEL(maximum, 2, GREATER(x[0], x[1]), x[0] > x[1] ? x[0] : x[1])
KILN_KERNEL(hardtanh, 3, LESSER(maximum_floats(x), x[2]), maximum_integers(x) < x[2] ? maximum_integers(x) : x[2])

KILN_ON_FLOATS(trunc_divide, truncf(x[0] / x[1]))
KILN_ON_INTEGERS(trunc_divide, quotient(x[0], x[1]))
KILN_ON_FLOATS(floor_divide, floored_quotient(x[0], x[1]))
KILN_ON_INTEGERS(floor_divide, quotient(x[0], x[1]) - SIGNS_DIFFER(rest(x[0], x[1]), x[1]))
KILN_ON_FLOATS(fmod, fmodf(x[0], x[1]))
KILN_ON_INTEGERS(fmod, rest(x[0], x[1]))
KILN_ON_FLOATS(remainder, floored_rest(x[0], x[1]))
KILN_ON_INTEGERS(remainder, rest(x[0], x[1]) + (SIGNS_DIFFER(rest(x[0], x[1]), x[1]) ? x[1] : 0))
/* clang-format on */

/* (self, min?, max?) */
bool kiln_clamp(kiln_call *call) {
    if (kiln_argument_kind(call, 1) == KILN_IS_NONE) {
        return kiln_map(call, 3, minimum_floats, minimum_integers);
    }
    return kiln_argument_kind(call, 2) == KILN_IS_NONE ? kiln_maximum(call) : kiln_hardtanh(call);
}

static bool divide(kiln_call *call, kiln_float_function *on_floats, kiln_integer_function *on_integers) {
    kiln_number storage;
    const kiln_tensor divisor = kiln_operand_argument(call, 1, &storage), out = kiln_result(call);
    bool defined = true;
    for (size_t i = 0; out.count && !kiln_is_real(&out) && i < divisor.count; ++i) {
        defined &= kiln_get_integer(&divisor, (ptrdiff_t)i) != 0;
    }
    return kiln_check(call, defined, "an integer is divided by zero") && kiln_map(call, 2, on_floats, on_integers);
}

bool kiln_floor_divide(kiln_call *call) {
    return divide(call, floor_divide_floats, floor_divide_integers);
}

bool kiln_fmod(kiln_call *call) {
    return divide(call, fmod_floats, fmod_integers);
}

bool kiln_remainder(kiln_call *call) {
    return divide(call, remainder_floats, remainder_integers);
}

/* (self, other, rounding_mode?) */
bool kiln_div_mode(kiln_call *call) {
    if (kiln_argument_equals(call, 2, "trunc")) {
        return divide(call, trunc_divide_floats, trunc_divide_integers);
    }
    return kiln_argument_equals(call, 2, "floor") ? kiln_floor_divide(call) : kiln_div(call);
}
