/* Apply a function to each element of the result, with broadcasting and type promotion. */
#ifndef KILN_ELEMENTWISE_H
#define KILN_ELEMENTWISE_H

#include "kernels/elements.h"
#include "kernels/kernels.h"

#define KILN_MAX_OPERANDS 4

typedef float kiln_float_function(const float *x);
typedef int64_t kiln_integer_function(const int64_t *x);

/* The operands are the first `arguments` arguments, tensors or scalars, less those that are None.
 *
 * The result's type chooses the function; for a bool, the operands' types do. Either function may be null. */
bool kiln_map(kiln_call *call, uint32_t arguments, kiln_float_function *on_floats, kiln_integer_function *on_integers);

/* These define the kernel kiln_NAME from expressions in the operands x[0], x[1] and so on. */
#define KILN_ON_FLOATS(name, expression)                                                                               \
    static float name##_floats(const float *x) {                                                                       \
        return (float)(expression);                                                                                    \
    }

#define KILN_ON_INTEGERS(name, expression)                                                                             \
    static int64_t name##_integers(const int64_t *x) {                                                                 \
        return (int64_t)(expression);                                                                                  \
    }

#define KILN_MAP(name, arguments, on_floats, on_integers)                                                              \
    bool kiln_##name(kiln_call *call) {                                                                                \
        return kiln_map(call, arguments, on_floats, on_integers);                                                      \
    }

#define KILN_FLOAT_KERNEL(name, arguments, expression)                                                                 \
    KILN_ON_FLOATS(name, expression)                                                                                   \
    KILN_MAP(name, arguments, name##_floats, NULL)

#define KILN_INTEGER_KERNEL(name, arguments, expression)                                                               \
    KILN_ON_INTEGERS(name, expression)                                                                                 \
    KILN_MAP(name, arguments, NULL, name##_integers)

#define KILN_KERNEL(name, arguments, for_floats, for_integers)                                                         \
    KILN_ON_FLOATS(name, for_floats)                                                                                   \
    KILN_ON_INTEGERS(name, for_integers)                                                                               \
    KILN_MAP(name, arguments, name##_floats, name##_integers)

#define KILN_UNIFORM_KERNEL(name, arguments, expression) KILN_KERNEL(name, arguments, expression, expression)

#endif
