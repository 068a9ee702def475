/* Comparisons, logic, bits and choices. */
#include <math.h>

#include "kernels/elementwise.h"

KILN_UNIFORM_KERNEL(eq, 2, x[0] == x[1])
KILN_UNIFORM_KERNEL(ne, 2, x[0] != x[1])
KILN_UNIFORM_KERNEL(lt, 2, x[0] < x[1])
KILN_UNIFORM_KERNEL(le, 2, x[0] <= x[1])
KILN_UNIFORM_KERNEL(gt, 2, x[0] > x[1])
KILN_UNIFORM_KERNEL(ge, 2, x[0] >= x[1])
KILN_KERNEL(isnan, 1, isnan(x[0]) != 0, ((void)x, false))
KILN_KERNEL(isinf, 1, isinf(x[0]) != 0, ((void)x, false))

KILN_UNIFORM_KERNEL(logical_not, 1, x[0] == 0)
KILN_UNIFORM_KERNEL(logical_and, 2, x[0] != 0 && x[1] != 0)
KILN_UNIFORM_KERNEL(logical_or, 2, x[0] != 0 || x[1] != 0)
KILN_UNIFORM_KERNEL(logical_xor, 2, (x[0] != 0) != (x[1] != 0))

KILN_UNIFORM_KERNEL(where, 3, x[0] != 0 ? x[1] : x[2])
KILN_UNIFORM_KERNEL(masked_fill, 3, x[1] != 0 ? x[2] : x[0])

KILN_INTEGER_KERNEL(bitwise_and, 2, x[0] & x[1])
KILN_INTEGER_KERNEL(bitwise_or, 2, x[0] | x[1])
KILN_INTEGER_KERNEL(bitwise_xor, 2, x[0] ^ x[1])
KILN_INTEGER_KERNEL(bitwise_left_shift, 2, (uint64_t)x[1] < 64 ? (uint64_t)x[0] << x[1] : 0)
KILN_INTEGER_KERNEL(bitwise_right_shift, 2, x[0] >> ((uint64_t)x[1] < 64 ? x[1] : 63))
KILN_ON_INTEGERS(bitwise_not, ~x[0])

bool kiln_bitwise_not(kiln_call *call) {
    return kiln_map(call, 1, NULL, kiln_result(call).dtype == KILN_BOOL ? logical_not_integers : bitwise_not_integers);
}
