#include "kernels/elements.h"

#include <math.h>

#include "runtime/copy.h"

#define ELEMENT(type, tensor, at) (((type *)(tensor)->data)[at])

typedef union {
    float value;
    uint32_t bits;
} float_bits;

enum {
    HALF_SIGN = 0x8000,
    HALF_INFINITY = 0x7C00,
    HALF_NAN = 0x7E00,
    HALF_SMALLEST_NORMAL = 0x0400,
    HALF_DROPPED_BITS = 13,
    HALF_BIAS_DIFFERENCE = (127 - 15) << 23,
    BFLOAT_DROPPED_BITS = 16,
    BFLOAT_NAN = 0x7FC0,
};

/* To the nearest, and from a tie to the even one. */
static uint16_t drop_bits(uint32_t bits, unsigned count) {
    return (uint16_t)((bits + (1u << (count - 1)) - 1 + (bits >> count & 1)) >> count);
}

static float from_half(uint16_t half) {
    const uint32_t magnitude = half & ~(uint32_t)HALF_SIGN;
    float_bits result = {.bits = (magnitude << HALF_DROPPED_BITS) + HALF_BIAS_DIFFERENCE};
    if (magnitude < HALF_SMALLEST_NORMAL) {
        result.value = (float)magnitude * 0x1p-24f;
    } else if (magnitude >= HALF_INFINITY) {
        result.value = magnitude == HALF_INFINITY ? INFINITY : NAN;
    }
    return half & HALF_SIGN ? -result.value : result.value;
}

static uint16_t to_half(float value) {
    const float_bits magnitude = {fabsf(value)};
    uint16_t half = isnan(value) ? HALF_NAN : HALF_INFINITY;
    if (magnitude.value < 0x1p-14f) {
        half = (uint16_t)nearbyintf(magnitude.value * 0x1p24f);
    } else if (magnitude.value < 0x1p16f) {
        half = drop_bits(magnitude.bits - HALF_BIAS_DIFFERENCE, HALF_DROPPED_BITS);
    }
    return signbit(value) ? half | HALF_SIGN : half;
}

static int64_t truncated(double value) {
    return fabs(value) < 0x1p63 ? (int64_t)value : INT64_MIN;
}

double kiln_get_real(const kiln_tensor *tensor, ptrdiff_t at) {
    switch (tensor->dtype) {
    case KILN_FLOAT32:
        return ELEMENT(float, tensor, at);
    case KILN_FLOAT64:
        return ELEMENT(double, tensor, at);
    case KILN_FLOAT16:
        return from_half(ELEMENT(uint16_t, tensor, at));
    case KILN_BFLOAT16:
        return (float_bits){.bits = (uint32_t)ELEMENT(uint16_t, tensor, at) << BFLOAT_DROPPED_BITS}.value;
    case KILN_INT64:
        return (double)ELEMENT(int64_t, tensor, at);
    default:
        return (int32_t)kiln_get_integer(tensor, at);
    }
}

int64_t kiln_get_integer(const kiln_tensor *tensor, ptrdiff_t at) {
    switch (tensor->dtype) {
    case KILN_BOOL:
        return ELEMENT(uint8_t, tensor, at) != 0;
    case KILN_UINT8:
        return ELEMENT(uint8_t, tensor, at);
    case KILN_INT8:
        return ELEMENT(int8_t, tensor, at);
    case KILN_INT16:
        return ELEMENT(int16_t, tensor, at);
    case KILN_INT32:
        return ELEMENT(int32_t, tensor, at);
    case KILN_INT64:
        return ELEMENT(int64_t, tensor, at);
    default:
        return truncated(kiln_get_real(tensor, at));
    }
}

void kiln_set_real(const kiln_tensor *tensor, ptrdiff_t at, double value) {
    const float_bits single = {(float)value};
    switch (tensor->dtype) {
    case KILN_FLOAT32:
        ELEMENT(float, tensor, at) = single.value;
        break;
    case KILN_FLOAT64:
        ELEMENT(double, tensor, at) = value;
        break;
    case KILN_FLOAT16:
        ELEMENT(uint16_t, tensor, at) = to_half(single.value);
        break;
    case KILN_BFLOAT16:
        ELEMENT(uint16_t, tensor, at) = isnan(value) ? BFLOAT_NAN : drop_bits(single.bits, BFLOAT_DROPPED_BITS);
        break;
    case KILN_BOOL:
        ELEMENT(uint8_t, tensor, at) = value != 0;
        break;
    default:
        kiln_set_integer(tensor, at, truncated(value));
    }
}

void kiln_set_integer(const kiln_tensor *tensor, ptrdiff_t at, int64_t value) {
    switch (tensor->dtype) {
    case KILN_BOOL:
        ELEMENT(uint8_t, tensor, at) = value != 0;
        break;
    case KILN_UINT8:
    case KILN_INT8:
        ELEMENT(uint8_t, tensor, at) = (uint8_t)value;
        break;
    case KILN_INT16:
        ELEMENT(uint16_t, tensor, at) = (uint16_t)value;
        break;
    case KILN_INT32:
        ELEMENT(uint32_t, tensor, at) = (uint32_t)value;
        break;
    case KILN_INT64:
        ELEMENT(int64_t, tensor, at) = value;
        break;
    default: /* a float must not be rounded twice */
        kiln_set_real(tensor, at, tensor->dtype == KILN_FLOAT64 ? (double)value : (float)value);
    }
}

kiln_tensor kiln_operand_argument(kiln_call *call, uint32_t index, kiln_number *storage) {
    switch (kiln_argument_kind(call, index)) {
    case KILN_IS_TENSOR:
        return kiln_tensor_argument(call, index);
    case KILN_IS_DOUBLE:
        storage->real = kiln_double_argument(call, index);
        return kiln_scalar_view(storage, KILN_FLOAT64);
    default:
        storage->integer = kiln_int_argument(call, index);
        return kiln_scalar_view(storage, KILN_INT64);
    }
}

void kiln_move_element(const kiln_tensor *to, ptrdiff_t to_at, const kiln_tensor *from, ptrdiff_t from_at) {
    if (to->dtype == KILN_FLOAT32 && from->dtype == KILN_FLOAT32) {
        ELEMENT(float, to, to_at) = ELEMENT(float, from, from_at);
    } else if (kiln_is_real(from)) {
        kiln_set_real(to, to_at, kiln_get_real(from, from_at));
    } else {
        kiln_set_integer(to, to_at, kiln_get_integer(from, from_at));
    }
}

#define MOVE_ROW(type)                                                                                                 \
    for (ptrdiff_t i = 0; i < length; ++i) {                                                                           \
        ((type *)target)[i * to_step] = ((const type *)source)[i * from_step];                                         \
    }

static void move_row(const kiln_tensor *to, const kiln_tensor *from, const kiln_walk *row, ptrdiff_t width) {
    const ptrdiff_t length = row->length, to_step = row->step[0], from_step = row->step[1];
    if (to->dtype == from->dtype) {
        void *target = (char *)to->data + row->at[0] * width;
        const void *source = (const char *)from->data + row->at[1] * width;
        if (to_step == 1 && from_step == 1) {
            kiln_copy(target, source, (size_t)(length * width));
            return;
        }
        if (to->dtype == KILN_FLOAT32) {
            MOVE_ROW(float)
            return;
        }
        if (width == 1) {
            MOVE_ROW(uint8_t)
            return;
        }
    }
    for (ptrdiff_t i = 0; i < length; ++i) {
        kiln_move_element(to, row->at[0] + i * to_step, from, row->at[1] + i * from_step);
    }
}

bool kiln_assign(kiln_call *call, const kiln_tensor *to, const kiln_tensor *from) {
    const ptrdiff_t width = (ptrdiff_t)kiln_element_size(to->dtype);
    kiln_walk rows;
    kiln_walk_rows(call, &rows, KILN_ALL_AXES, KILN_TENSORS(to, from));
    while (kiln_next(&rows)) {
        move_row(to, from, &rows, width);
    }
    return kiln_ok(call);
}

bool kiln_assign_same_shape(kiln_call *call, const kiln_tensor *to, const kiln_tensor *from) {
    return kiln_check_shape(call, to, from) && kiln_assign(call, to, from);
}

bool kiln_fill_from_argument(kiln_call *call, const kiln_tensor *to, uint32_t index) {
    kiln_number given, converted;
    const kiln_tensor value = kiln_operand_argument(call, index, &given);
    const kiln_tensor element = kiln_scalar_view(&converted, to->dtype);
    return kiln_assign(call, &element, &value) && kiln_assign(call, to, &element);
}
