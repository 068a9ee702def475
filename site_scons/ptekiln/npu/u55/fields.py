"""The bit fields of the U55's registers and operation parameters."""

from enum import IntEnum

from ptekiln.npu.arithmetic import Rounding
from ptekiln.npu.bitfields import Field, Word, flag, one_of
from ptekiln.npu.fields import Broadcast, InputFormat, OutputFormat

_rounding = one_of(Rounding.DOUBLE, Rounding.TRUNCATE, Rounding.NATURAL)


class PoolMode(IntEnum):
    MAX = 0
    AVERAGE = 1
    REDUCE_SUM = 2


class Pool(Word):
    mode = Field(0, 3, PoolMode)


class ElementwiseMode(IntEnum):
    MUL = 0
    ADD = 1
    SUB = 2
    MIN = 3
    MAX = 4
    LEAKY_RELU = 5
    ABS = 6
    CLZ = 7
    SHR = 8
    SHL = 9


class Elementwise(Word):
    mode = Field(0, 6, ElementwiseMode)


class OperandScaling(IntEnum):
    BOTH_BY_16_BITS = 0
    A_BY_32_BITS = 1
    B_BY_32_BITS = 2


class IfmPrecision(InputFormat):
    operand_scaling = Field(8, 2, OperandScaling)
    rounding = Field(14, 2, _rounding)


class OfmPrecision(OutputFormat):
    rounding = Field(14, 2, _rounding)


class Ifm2Broadcast(Broadcast):
    ifm2_is_a = flag(6)
    scalar = flag(7)


class ActivationFunction(IntEnum):
    CLAMP = 0
    TANH = 3
    SIGMOID = 4
    TABLE_0 = 16
    TABLE_1 = 17
    TABLE_2 = 18
    TABLE_3 = 19
    TABLE_4 = 20
    TABLE_5 = 21
    TABLE_6 = 22
    TABLE_7 = 23


class ClipRange(IntEnum):
    OFM = 0
    UINT8 = 2
    INT8 = 3
    INT16 = 5


class Activation(Word):
    function = Field(0, 5, ActivationFunction)
    clip_range = Field(12, 3, ClipRange)


class Scale(Word):
    multiplier = Field(0, 32, int)
    short_multiplier = Field(0, 16, int)
    shift = Field(32, 6, int)
