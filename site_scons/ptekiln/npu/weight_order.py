"""Puts weights, which are stored in the order that the MAC array consumes them, back into a kernel."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Self

import numpy as np

from ptekiln.npu.errors import UnsupportedError, WeightError
from ptekiln.npu.fields import KernelStride
from ptekiln.npu.kernel import Weights
from ptekiln.npu.opcodes import Reg
from ptekiln.npu.registers import Registers

SUB_KERNEL_SPAN = 8
CACHED_KERNELS = 2048
"""Kernels are cached by content, not by address: most weights pass through one buffer in scratch."""


class Traversal(Enum):
    DEPTH_FIRST = auto()
    PART_KERNEL_FIRST = auto()
    DEPTHWISE = auto()


@dataclass(frozen=True)
class Filter:
    """What the common registers say of an operation's weights. Pairs are (rows, columns)."""

    traversal: Traversal
    kernel: tuple[int, int]
    sub_kernel: tuple[int, int]
    stride: tuple[int, int]
    ifm_depth: int
    ifm_is_16_bit: bool
    ofm_depth: int
    ofm_block_depth: int

    @classmethod
    def of(cls, registers: Registers, *, depthwise: bool) -> Self:
        kernel, stride = registers.kernel, KernelStride(registers[Reg.KERNEL_STRIDE])
        if stride.small_sub_kernels:
            raise UnsupportedError("the simulator lacks the weight order for 4x4 sub-kernels")
        dense = Traversal.PART_KERNEL_FIRST if stride.part_kernel_first else Traversal.DEPTH_FIRST
        return cls(
            traversal=Traversal.DEPTHWISE if depthwise else dense,
            kernel=(kernel.y.taps, kernel.x.taps),
            sub_kernel=(SUB_KERNEL_SPAN // kernel.y.dilation, SUB_KERNEL_SPAN // kernel.x.dilation),
            stride=(kernel.y.stride, kernel.x.stride),
            ifm_depth=1 if depthwise else registers[Reg.IFM_DEPTH_M1] + 1,
            ifm_is_16_bit=registers.dtype("IFM").itemsize == 2,
            ofm_depth=registers.ofm_shape.depth,
            ofm_block_depth=registers[Reg.OFM_BLK_DEPTH_M1] + 1,
        )


class Block(NamedTuple):
    """A part of the kernel. At the kernel's edges the slices reach beyond it."""

    outputs: slice
    inputs: slice
    rows: slice
    columns: slice


@dataclass(frozen=True)
class WeightOrder(ABC):
    """The stream is a series of blocks, each a sub-kernel for some OFM and IFM channels, padded with zeros."""

    filter: Filter
    micro_block_depth: int
    """How many OFM channels the MAC array computes at once."""

    @property
    @abstractmethod
    def ifm_block_depth(self) -> int: ...

    @abstractmethod
    def blocks(
        self, outputs: list[slice], inputs: list[slice], rows: list[slice], columns: list[slice]
    ) -> Iterator[Block]:
        """In the order of the stream."""

    @abstractmethod
    def padded(self, taps: int, inputs: int) -> tuple[int, int]:
        """How many taps and IFM channels a block stores."""

    @abstractmethod
    def unscramble(self, block: Weights, shape: tuple[int, int, int], sub_kernel: tuple[int, int]) -> Weights:
        """A block whose padded size is `shape`, as (tap, IFM channel, OFM channel) with its taps row by row."""

    @property
    def stored_count(self) -> int:
        """Computed without visiting the blocks, of which corrupt registers can describe billions."""
        # Along each axis there are some whole blocks, and perhaps one short one.
        kinds = [((step, size // step), (size % step, int(size % step > 0))) for size, step in self._splits]
        count = 0
        for kind in itertools.product(*kinds):
            (outputs, inputs, rows, columns), repeats = zip(*kind, strict=True)
            count += math.prod(repeats) * math.prod(self._stored_shape(rows * columns, inputs, outputs))
        return count

    def arrange(self, stored: Weights) -> Weights:
        weights = np.empty((*self.filter.kernel, self.filter.ifm_depth, self.filter.ofm_depth), np.int16)
        position = used = 0
        for outputs, inputs, rows, columns in self.blocks(*itertools.starmap(_slices, self._splits)):
            part = weights[rows, columns, inputs, outputs]
            height, width, ifm_depth, ofm_depth = part.shape
            shape = self._stored_shape(height * width, ifm_depth, ofm_depth)
            block = self.unscramble(stored[position : position + math.prod(shape)], shape, (height, width))
            position += math.prod(shape)
            # A micro-block that overhangs its block holds the next block's channels, not padding.
            real = block[: height * width, :ifm_depth, : self.filter.ofm_depth - outputs.start]
            part[...] = real[..., :ofm_depth].reshape(part.shape)
            used += int(np.count_nonzero(real))
        if used != np.count_nonzero(stored):
            raise WeightError("the weight stream has weights where this operation's kernel has only padding")
        weights.flags.writeable = False
        return weights

    @property
    def _splits(self) -> list[tuple[int, int]]:
        """The size of each axis of a `Block`, and of its steps."""
        wanted = self.filter
        channels = [(wanted.ofm_depth, wanted.ofm_block_depth), (wanted.ifm_depth, self.ifm_block_depth)]
        return [*channels, *zip(wanted.kernel, wanted.sub_kernel, strict=True)]

    def _stored_shape(self, taps: int, inputs: int, outputs: int) -> tuple[int, int, int]:
        return *self.padded(taps, inputs), round_up(outputs, self.micro_block_depth)


def round_up(value: int, multiple: int) -> int:
    return value + -value % multiple


def _slices(size: int, step: int) -> list[slice]:
    return [slice(start, start + step) for start in range(0, size, step)]
