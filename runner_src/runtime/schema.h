/* The parts of ExecuTorch's program format (schema/program.fbs) that lite reads. A field's number is its position in
 * its table, where a union counts twice: its type, then its value. */
#ifndef KILN_SCHEMA_H
#define KILN_SCHEMA_H

#define PROGRAM_IDENTIFIER "ET12"
#define EXTENDED_HEADER_MAGIC "eh00"

/* Byte offsets in the file. The extended header is there only if the program has segments. */
enum {
    IDENTIFIER_AT = 4,
    EXTENDED_MAGIC_AT = 8,
    SEGMENTS_OFFSET_AT = 24,
    HEADER_END = 32,
};

enum {
    PROGRAM_PLANS = 1,
    PROGRAM_DELEGATE_DATA = 3,
    PROGRAM_SEGMENTS = 4,
    PROGRAM_CONSTANT_SEGMENT = 5,
    PROGRAM_MUTABLE_SEGMENTS = 6,

    PLAN_NAME = 0,
    PLAN_VALUES = 2,
    PLAN_INPUTS = 3,
    PLAN_OUTPUTS = 4,
    PLAN_CHAINS = 5,
    PLAN_OPERATORS = 6,
    PLAN_DELEGATES = 7,
    PLAN_BUFFER_SIZES = 8,

    VALUE_TYPE = 0,
    VALUE_BODY = 1,
    SCALAR_VALUE = 0,
    LIST_ITEMS = 0,

    TENSOR_DTYPE = 0,
    TENSOR_SIZES = 2,
    TENSOR_DIM_ORDER = 3,
    TENSOR_DATA_INDEX = 5,
    TENSOR_ALLOCATION = 6,
    TENSOR_EXTRA = 9,

    EXTRA_MUTABLE_SEGMENT = 0,

    ALLOCATION_BUFFER = 0,
    ALLOCATION_OFFSET_LOW = 1,
    ALLOCATION_OFFSET_HIGH = 2,

    CHAIN_INSTRUCTIONS = 2,
    INSTRUCTION_TYPE = 0,
    INSTRUCTION_BODY = 1,
    CALL_TARGET = 0,
    CALL_ARGUMENTS = 1,

    OPERATOR_NAME = 0,
    OPERATOR_OVERLOAD = 1,

    DELEGATE_ID = 0,
    DELEGATE_REFERENCE = 1,
    REFERENCE_LOCATION = 0,
    REFERENCE_INDEX = 1,
    INLINE_DATA = 0,

    SEGMENT_OFFSET = 0,
    SEGMENT_SIZE = 1,
    SUBSEGMENT_SEGMENT = 0,
    SUBSEGMENT_OFFSETS = 1,
};

enum {
    VALUE_IS_NONE = 1,
    VALUE_IS_INT = 2,
    VALUE_IS_BOOL = 3,
    VALUE_IS_DOUBLE = 4,
    VALUE_IS_TENSOR = 5,
    VALUE_IS_STRING = 6,
    VALUE_IS_INT_LIST = 7,
    VALUE_IS_DOUBLE_LIST = 8,
    VALUE_IS_TENSOR_LIST = 10,
    VALUE_IS_OPTIONAL_TENSOR_LIST = 11,

    INSTRUCTION_IS_KERNEL_CALL = 1,
    INSTRUCTION_IS_DELEGATE_CALL = 2,

    LOCATION_IS_INLINE = 0,
};

#endif
