"""The bit fields of the U55's registers and operation parameters.

An enumeration lists only what the simulator models, so that every other value is refused.
"""

from enum import IntEnum

from ptekiln.npu.arithmetic import Rounding
from ptekiln.npu.bitfields import Field, Word, flag
from ptekiln.npu.feature_map import Layout
from ptekiln.npu.kernel import Upscale

ADDRESS_BITS = 40
SHIFT_MASK = 0x3F


def _rounding(bits: int) -> Rounding:
    modes = (Rounding.DOUBLE, Rounding.TRUNCATE, Rounding.NATURAL)
    if bits >= len(modes):
        raise ValueError(bits)
    return modes[bits]


def _power_of_two(bits: int) -> int:
    return 1 << bits


def _plus_one(bits: int) -> int:
    return bits + 1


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


class IfmPrecision(Word):
    """IFM2_PRECISION has the first three fields."""

    signed = flag(0)
    element_size = Field(2, 2, _power_of_two)
    layout = Field(6, 2, Layout)
    operand_scaling = Field(8, 2, OperandScaling)
    rounding = Field(14, 2, _rounding)


class OfmPrecision(Word):
    signed = flag(0)
    element_size = Field(1, 2, _power_of_two)
    layout = Field(6, 2, Layout)
    global_scale = flag(8)
    rounding = Field(14, 2, _rounding)


class IfmUpscale(Word):
    mode = Field(0, 2, Upscale)


class Ifm2Broadcast(Word):
    height = flag(0)
    width = flag(1)
    depth = flag(2)
    ifm2_is_a = flag(6)
    scalar = flag(7)


class Decomposition(IntEnum):
    SUB_KERNELS_8X8 = 0


class KernelStride(Word):
    x_low = Field(0, 1, int)
    y_low = Field(1, 1, int)
    part_kernel_first = flag(2)
    dilation_x = Field(3, 1, _plus_one)
    dilation_y = Field(4, 1, _plus_one)
    decomposition = Field(5, 1, Decomposition)
    x_high = Field(6, 1, int)
    y_high = Field(9, 1, int)

    @property
    def x(self) -> int:
        return 1 + self.x_low + 2 * self.x_high

    @property
    def y(self) -> int:
        return 1 + self.y_low + 2 * self.y_high


class ActivationFunction(IntEnum):
    CLAMP = 0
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


class RegionSelect(Word):
    """Only the DMA's region registers have more than the first field."""

    region = Field(0, 3, int)
    shared_ram = flag(8)
    strided = Field(9, 2, bool)
