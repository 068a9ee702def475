"""The scale stream: a bias, a multiplier and a shift for each OFM channel."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ptekiln.npu.arithmetic import SHIFT_MASK, Rounding, Tensor, rescale
from ptekiln.npu.errors import NpuError
from ptekiln.npu.memory import Bytes, Memory
from ptekiln.npu.opcodes import Reg
from ptekiln.npu.registers import Registers

RECORD_SIZE = 10


class RecordFormat(NamedTuple):
    """A record holds the bias, the multiplier and one byte of shift, in that order."""

    bias_size: int
    multiplier_size: int

    def apply(self, records: Bytes, accumulators: Tensor, rounding: Rounding, headroom: int = 0) -> Tensor:
        shift_at = self.bias_size + self.multiplier_size
        bias = _little_endian(records[:, : self.bias_size])
        bias -= bias >> (8 * self.bias_size - 1) << (8 * self.bias_size)
        multiplier = _little_endian(records[:, self.bias_size : shift_at])
        shift = records[:, shift_at].astype(np.int64) & SHIFT_MASK
        return rescale(accumulators + bias, multiplier, shift, rounding, headroom=headroom)


def read_records(
    registers: Registers, memory: Memory, depth: int, base: IntEnum = Reg.SCALE_BASE, length: IntEnum = Reg.SCALE_LENGTH
) -> Bytes:
    """One row for each channel."""
    size, given = depth * RECORD_SIZE, registers[length]
    if size > given:
        raise NpuError(f"an OFM of depth {depth:,} needs {size:,} bytes of scales, and {length.name} is {given:,}")
    data = memory.access("the scales", registers.region(Reg.SCALE_REGION), registers[base], size)
    return data.reshape(depth, RECORD_SIZE)


def _little_endian(columns: Bytes) -> Tensor:
    values: Tensor = (columns.astype(np.int64) << 8 * np.arange(columns.shape[1])).sum(axis=1)
    return values
