"""The bit fields of the U85's registers and operation parameters."""

from enum import IntEnum

from ptekiln.npu.arithmetic import Rounding, Tensor, rescale
from ptekiln.npu.bitfields import Field, Word, flag, one_of
from ptekiln.npu.fields import Broadcast, InputFormat, OutputFormat


class Conv(Word):
    weights_from_ifm2 = flag(0)


class PoolMode(IntEnum):
    MAX = 0
    AVERAGE = 1
    REDUCE_SUM = 2
    SUM = 3
    NONE = 4
    MIN = 5
    ARGMAX_X = 6
    ARGMAX_Y = 7


class Pool(Word):
    mode = Field(0, 3, PoolMode)


class ElementwiseMode(IntEnum):
    MUL = 0x00
    ADD = 0x01
    SUB = 0x02
    MIN = 0x03
    MAX = 0x04
    LEAKY_RELU = 0x05
    ABS = 0x06
    CLZ = 0x07
    SHR = 0x08
    SHL = 0x09
    LSR = 0x0A
    DIV = 0x0B
    EQUAL = 0x10
    NOT_EQUAL = 0x11
    GREATER_EQUAL = 0x12
    GREATER = 0x13
    AND = 0x21
    OR = 0x22
    XOR = 0x23
    NOT = 0x24
    AND_NOT = 0x2A


class Elementwise(Word):
    mode = Field(0, 6, ElementwiseMode)


class ResizeMode(IntEnum):
    BILINEAR = 0
    REPLICATE = 1
    NEAREST = 2


class Resize(Word):
    mode = Field(0, 2, ResizeMode)


class ResizeStep(Word):
    """From one OFM position to the next: whole IFM elements, and a fraction of one."""

    whole = Field(32, 4, int)
    fraction = Field(0, 11, int)


class Branch(Word):
    target = Field(0, 32, int)
    conditional = flag(32)


class Storage(IntEnum):
    TILES_2X2 = 0
    TILES_3X1 = 1
    CHAINED = 2
    """The region register names one of the buffers that pass a tensor from an operation to the next."""
    NONE = 3


class IfmPrecision(InputFormat):
    storage = Field(14, 2, Storage)


class Reverse(IntEnum):
    NONE = 0
    H = 1
    W = 2
    C = 3


class Transpose(IntEnum):
    """Each name lists the axes as they are stored."""

    HWC = 0
    WHC = 1
    HCW = 2
    WCH = 3
    CHW = 6
    CWH = 7


class OfmPrecision(OutputFormat):
    reverse = Field(9, 2, Reverse)
    transpose = Field(11, 3, Transpose)
    storage = Field(14, 2, Storage)


class IfmBroadcast(Broadcast):
    scalar = flag(3)


class AccumulatorInput(IntEnum):
    RESET = 0
    KEEP = 1
    IFM2 = 2


class AccFormat(Word):
    bits = Field(0, 2, one_of(32, 48))
    input = Field(4, 2, AccumulatorInput)
    no_output = flag(6)
    micro_block_area = Field(8, 3, one_of(1, 2, 4, 4, 8, 16))
    """The micro-block is 1x1, 1x2, 1x4, 2x2, 2x4 or 4x4."""


class WeightFormat(Word):
    fast = flag(0)
    sparse = flag(4)


class ActivationFunction(IntEnum):
    NONE = 0
    TABLE_U8_U8 = 1
    TABLE_S8_S8 = 4
    TABLE_S8_S16 = 5
    TABLE_S8_S32 = 7
    TABLE_S16_S16 = 8
    TABLE_S16_S32 = 9
    TANH = 10
    SIGMOID = 11


class Activation(Word):
    function = Field(0, 5, ActivationFunction)
    table = Field(5, 3, int)
    no_clamp = flag(12)


ROUNDINGS = (
    *(Rounding.DOUBLE, Rounding.NATURAL, Rounding.DOUBLE_UPWARDS),
    *(Rounding.SYMMETRIC, Rounding.TOWARDS_ZERO, Rounding.TRUNCATE),
)


class Scale(Word):
    """OFM_SCALE, IFM_SCALE and IFM2_SCALE. The inputs have only the first two roundings."""

    multiplier = Field(0, 31, int)
    shift = Field(32, 6, int)
    headroom = Field(38, 5, int)
    rounding = Field(45, 3, one_of(*ROUNDINGS))

    def apply(self, values: Tensor) -> Tensor:
        if (self.multiplier, self.shift) == (1, 0):
            return values
        return rescale(values, self.multiplier, self.shift, self.rounding, headroom=self.headroom)
