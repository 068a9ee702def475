/* Read and write elements of any type, converting as PyTorch's casts do. Offsets count elements, and are not checked.
 *
 * A float that no int64 can hold becomes INT64_MIN, and integers wrap to narrower types. */
#ifndef KILN_ELEMENTS_H
#define KILN_ELEMENTS_H

#include "kernels/walk.h"

/* Room for one element of any type. */
typedef union {
    int64_t integer;
    double real;
    float single;
    int32_t word;
    int16_t half;
} kiln_number;

static inline bool kiln_is_real(const kiln_tensor *tensor) {
    const kiln_dtype dtype = tensor->dtype;
    return dtype == KILN_FLOAT32 || dtype == KILN_FLOAT64 || dtype == KILN_FLOAT16 || dtype == KILN_BFLOAT16;
}

double kiln_get_real(const kiln_tensor *tensor, ptrdiff_t at);
int64_t kiln_get_integer(const kiln_tensor *tensor, ptrdiff_t at);
void kiln_set_real(const kiln_tensor *tensor, ptrdiff_t at, double value);
void kiln_set_integer(const kiln_tensor *tensor, ptrdiff_t at, int64_t value);

static inline float kiln_get_float(const kiln_tensor *tensor, ptrdiff_t at) {
    return tensor->dtype == KILN_FLOAT32 ? ((const float *)tensor->data)[at] : (float)kiln_get_real(tensor, at);
}

static inline void kiln_set_float(const kiln_tensor *tensor, ptrdiff_t at, float value) {
    if (tensor->dtype == KILN_FLOAT32) {
        ((float *)tensor->data)[at] = value;
    } else {
        kiln_set_real(tensor, at, value);
    }
}

/* A tensor, or a view of a scalar argument, which is kept in `storage`. */
kiln_tensor kiln_operand_argument(kiln_call *call, uint32_t index, kiln_number *storage);

void kiln_move_element(const kiln_tensor *to, ptrdiff_t to_at, const kiln_tensor *from, ptrdiff_t from_at);

/* Copies every element, broadcasting and converting. */
bool kiln_assign(kiln_call *call, const kiln_tensor *to, const kiln_tensor *from);
/* The same for tensors that must have one shape. */
bool kiln_assign_same_shape(kiln_call *call, const kiln_tensor *to, const kiln_tensor *from);
/* Sets every element to the scalar argument `index`. */
bool kiln_fill_from_argument(kiln_call *call, const kiln_tensor *to, uint32_t index);

#endif
