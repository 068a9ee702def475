#include "kernels/elementwise.h"

/* The walk's tensors are the result, then the operands that have axes. Scalars are read once. */
typedef struct {
    kiln_walk rows;
    const kiln_tensor *tensors[KILN_MAX_OPERANDS + 2];
    uint32_t slots[KILN_MAX_OPERANDS + 1]; /* each one's place among the operands */
    float floats[KILN_MAX_OPERANDS];
    int64_t integers[KILN_MAX_OPERANDS];
} mapping;

static void map_floats(mapping *m, kiln_float_function *function) {
    const kiln_walk *row = &m->rows;
    for (ptrdiff_t i = 0; i < row->length; ++i) {
        for (uint32_t k = 1; k < row->tensors; ++k) {
            m->floats[m->slots[k]] = kiln_get_float(m->tensors[k], row->at[k] + i * row->step[k]);
        }
        kiln_set_float(m->tensors[0], row->at[0] + i * row->step[0], function(m->floats));
    }
}

static void map_integers(mapping *m, kiln_integer_function *function) {
    const kiln_walk *row = &m->rows;
    for (ptrdiff_t i = 0; i < row->length; ++i) {
        for (uint32_t k = 1; k < row->tensors; ++k) {
            m->integers[m->slots[k]] = kiln_get_integer(m->tensors[k], row->at[k] + i * row->step[k]);
        }
        kiln_set_integer(m->tensors[0], row->at[0] + i * row->step[0], function(m->integers));
    }
}

/* A scalar does not widen an integer tensor: it wraps to that type, so that for a uint8, -1 is 255. */
static int64_t wrapped(int64_t value, kiln_dtype dtype) {
    kiln_number storage;
    const kiln_tensor scalar = kiln_scalar_view(&storage, dtype == KILN_BOOL ? KILN_INT64 : dtype);
    kiln_set_integer(&scalar, 0, value);
    return kiln_get_integer(&scalar, 0);
}

bool kiln_map(kiln_call *call, uint32_t arguments, kiln_float_function *on_floats, kiln_integer_function *on_integers) {
    const kiln_tensor out = kiln_result(call);
    kiln_tensor operands[KILN_MAX_OPERANDS];
    kiln_number scalars[KILN_MAX_OPERANDS];
    mapping m = {.tensors = {&out}};
    uint32_t count = 0, walked = 1;
    bool in_floats = kiln_is_real(&out);
    for (uint32_t index = 0; index < arguments; ++index) {
        if (kiln_argument_kind(call, index) != KILN_IS_NONE) {
            operands[count] = kiln_operand_argument(call, index, &scalars[count]);
            in_floats |= out.dtype == KILN_BOOL && kiln_is_real(&operands[count]);
            if (operands[count].rank) {
                m.slots[walked] = count;
                m.tensors[walked++] = &operands[count];
            }
            ++count;
        }
    }
    const bool supported = in_floats ? on_floats && out.dtype != KILN_FLOAT64 : on_integers != NULL;
    if (!kiln_check(call, count && supported, "a kernel does not take this element type")) {
        return false;
    }
    kiln_dtype common = out.dtype;
    if (common == KILN_BOOL && (walked > 1 || kiln_argument_kind(call, arguments - 1) != KILN_IS_TENSOR)) {
        common = operands[m.slots[1]].dtype;
    }
    for (uint32_t k = 0; k < count; ++k) {
        if (!operands[k].rank && in_floats) {
            m.floats[k] = (float)kiln_get_real(&operands[k], 0);
        } else if (!operands[k].rank) {
            m.integers[k] = wrapped(kiln_get_integer(&operands[k], 0), common);
        }
    }
    kiln_walk_rows(call, &m.rows, KILN_ALL_AXES, m.tensors);
    while (kiln_next(&m.rows)) {
        if (in_floats) {
            map_floats(&m, on_floats);
        } else {
            map_integers(&m, on_integers);
        }
    }
    return kiln_ok(call);
}
