"""The U85's resize operation, which is TOSA's RESIZE."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from ptekiln.npu.arithmetic import Tensor
from ptekiln.npu.bitfields import Field, Word, plus_one, sign_extend
from ptekiln.npu.errors import UnsupportedError
from ptekiln.npu.feature_map import Shape
from ptekiln.npu.registers import Registers
from ptekiln.npu.u85.fields import ResizeMode, ResizeStep
from ptekiln.npu.u85.opcodes import U85Reg

FRACTION_BITS = 16
"""The result has these below the point, and OFM_SCALE shifts them out."""
OFFSET_BITS = 12


class ResizeScale(Word):
    unit = Field(0, 11, plus_one)


@dataclass(frozen=True)
class _Sampling:
    """Where the outputs lie along one axis of the IFM."""

    positions: Tensor
    unit: int
    """The distance between two IFM elements."""

    @classmethod
    def of(cls, registers: Registers, name: Literal["X", "Y"], outputs: int) -> Self:
        scale, step, offset = (registers[U85Reg[f"RESIZE_{name}_{part}"]] for part in ("SCALE_N_M1", "STEP", "OFFSET"))
        unit = ResizeScale(scale).unit
        distance = ResizeStep(step).whole * unit + ResizeStep(step).fraction
        return cls(np.arange(outputs) * distance + sign_extend(offset, OFFSET_BITS), unit)

    def nearest(self, ifm: Tensor, axis: int) -> Tensor:
        return ifm.take((2 * self.positions + self.unit) // (2 * self.unit), axis, mode="clip")

    def blend(self, ifm: Tensor, axis: int) -> Tensor:
        index, fraction = np.divmod(self.positions, self.unit)
        weight = fraction.reshape(-1, *[1] * (ifm.ndim - 1 - axis))
        before, after = (ifm.take(neighbour, axis, mode="clip") for neighbour in (index, index + 1))
        blended: Tensor = before * (self.unit - weight) + after * weight
        return blended


def resize(mode: ResizeMode, ifm: Tensor, registers: Registers) -> Tensor:
    if mode is ResizeMode.REPLICATE:
        raise UnsupportedError("the simulator lacks the resize mode REPLICATE")
    ofm = registers.ofm_shape
    Shape(ofm.height, ifm.shape[1], ofm.depth).check_size("the half-resized IFM")
    for axis, sampling in enumerate(
        [_Sampling.of(registers, "Y", ofm.height), _Sampling.of(registers, "X", ofm.width)]
    ):
        ifm = sampling.blend(ifm, axis) if mode is ResizeMode.BILINEAR else sampling.nearest(ifm, axis)
    return ifm << FRACTION_BITS
