/* Elementwise functions and activations whose result is a float. */
#include <math.h>

#include "kernels/elementwise.h"

#define SQRT_HALF 0.70710678f
#define SQRT_2_OVER_PI 0.79788456f

static float logit(float p) {
    return logf(p / (1 - p));
}

/* clang-format off */
KILN_FLOAT_KERNEL(acos, 1, acosf(x[0]))
KILN_FLOAT_KERNEL(acosh, 1, acoshf(x[0]))
KILN_FLOAT_KERNEL(asin, 1, asinf(x[0]))
KILN_FLOAT_KERNEL(asinh, 1, asinhf(x[0]))
KILN_FLOAT_KERNEL(atan, 1, atanf(x[0]))
KILN_FLOAT_KERNEL(atanh, 1, atanhf(x[0]))
KILN_FLOAT_KERNEL(cos, 1, cosf(x[0]))
KILN_FLOAT_KERNEL(cosh, 1, coshf(x[0]))
KILN_FLOAT_KERNEL(erf, 1, erff(x[0]))
KILN_FLOAT_KERNEL(exp, 1, expf(x[0]))
KILN_FLOAT_KERNEL(expm1, 1, expm1f(x[0]))
KILN_FLOAT_KERNEL(log, 1, logf(x[0]))
KILN_FLOAT_KERNEL(log10, 1, log10f(x[0]))
KILN_FLOAT_KERNEL(log1p, 1, log1pf(x[0]))
KILN_FLOAT_KERNEL(log2, 1, log2f(x[0]))
KILN_FLOAT_KERNEL(sin, 1, sinf(x[0]))
KILN_FLOAT_KERNEL(sinh, 1, sinhf(x[0]))
KILN_FLOAT_KERNEL(sqrt, 1, sqrtf(x[0]))
KILN_FLOAT_KERNEL(tan, 1, tanf(x[0]))
KILN_FLOAT_KERNEL(tanh, 1, tanhf(x[0]))
KILN_FLOAT_KERNEL(atan2, 2, atan2f(x[0], x[1]))
KILN_FLOAT_KERNEL(reciprocal, 1, 1 / x[0])
KILN_FLOAT_KERNEL(rsqrt, 1, 1 / sqrtf(x[0]))
KILN_FLOAT_KERNEL(sigmoid, 1, 1 / (1 + expf(-x[0])))
KILN_FLOAT_KERNEL(leaky_relu, 2, x[0] > 0 ? x[0] : x[0] * x[1])
/* (self, alpha, scale, input_scale) */
KILN_FLOAT_KERNEL(elu, 4, x[0] > 0 ? x[0] * x[2] : expm1f(x[0] * x[3]) * (x[1] * x[2]))

KILN_ON_FLOATS(gelu, 0.5f * x[0] * (1 + erff(x[0] * SQRT_HALF)))
KILN_ON_FLOATS(tanh_gelu, 0.5f * x[0] * (1 + tanhf(SQRT_2_OVER_PI * (x[0] + 0.044715f * x[0] * x[0] * x[0]))))
KILN_ON_FLOATS(logit, logit(x[0]))
KILN_ON_FLOATS(clamped_logit, logit(x[0] < x[1] ? x[1] : x[0] > 1 - x[1] ? 1 - x[1] : x[0]))
/* clang-format on */

/* (self, approximate) */
bool kiln_gelu(kiln_call *call) {
    return kiln_map(call, 1, kiln_argument_equals(call, 1, "tanh") ? tanh_gelu_floats : gelu_floats, NULL);
}

/* (self, eps?) */
bool kiln_logit(kiln_call *call) {
    return kiln_map(call, 2, kiln_argument_kind(call, 1) == KILN_IS_NONE ? logit_floats : clamped_logit_floats, NULL);
}
