"""Puts the U55's weights, which are stored in the order that its MAC array consumes them, back into a kernel."""

import functools
import itertools
import math
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from ptekiln.npu.errors import WeightError
from ptekiln.npu.kernel import Weights
from ptekiln.npu.weight_codec import decode_weights

IFM_GROUP = 8


class Traversal(Enum):
    DEPTH_FIRST = auto()
    PART_KERNEL_FIRST = auto()
    DEPTHWISE = auto()


@dataclass(frozen=True)
class WeightOrder:
    """The stream is a series of blocks: by OFM channels, then IFM channels, then sub-kernel row and column."""

    traversal: Traversal
    kernel: tuple[int, int]
    sub_kernel: tuple[int, int]
    ifm_depth: int
    ifm_is_16_bit: bool
    ofm_depth: int
    ofm_block_depth: int
    micro_block_depth: int

    @property
    def ifm_block_depth(self) -> int:
        return 16 if self.traversal is Traversal.PART_KERNEL_FIRST or self.ifm_is_16_bit else 32

    def stored_shape(self, taps: int, inputs: int, outputs: int) -> tuple[int, int, int]:
        """The size of a block once it is padded with zeros."""
        outputs = _round_up(outputs, self.micro_block_depth)
        match self.traversal:
            case Traversal.DEPTH_FIRST:
                return taps, self.ifm_block_depth, outputs
            case Traversal.PART_KERNEL_FIRST:
                return _round_up(taps, 2 if self.ifm_is_16_bit else 4), _round_up(inputs, IFM_GROUP), outputs
            case Traversal.DEPTHWISE:
                return _round_up(taps, 4), 1, outputs

    @property
    def stored_count(self) -> int:
        """Computed without visiting the blocks, of which corrupt registers can describe billions."""
        # Along each axis there are some whole blocks, and perhaps one short one.
        kinds = [((step, size // step), (size % step, int(size % step > 0))) for size, step in self.splits]
        count = 0
        for kind in itertools.product(*kinds):
            (outputs, inputs, rows, columns), repeats = zip(*kind, strict=True)
            count += math.prod(repeats) * math.prod(self.stored_shape(rows * columns, inputs, outputs))
        return count

    @property
    def splits(self) -> list[tuple[int, int]]:
        """The size of each axis and of its blocks, outermost first."""
        channels = [(self.ofm_depth, self.ofm_block_depth), (self.ifm_depth, self.ifm_block_depth)]
        return [*channels, *zip(self.kernel, self.sub_kernel, strict=True)]

    def unscramble(self, block: Weights, shape: tuple[int, int, int]) -> Weights:
        """One stored block as (tap, IFM channel, OFM channel)."""
        taps, inputs, _ = shape
        lanes = self.micro_block_depth
        match self.traversal:
            case Traversal.DEPTH_FIRST:  # micro-block, tap, IFM group, OFM channel, IFM channel
                block = block.reshape(-1, taps, inputs // IFM_GROUP, lanes, IFM_GROUP).transpose(1, 2, 4, 0, 3)
            case Traversal.PART_KERNEL_FIRST:  # IFM group, micro-block, tap, OFM channel, IFM channel
                block = block.reshape(inputs // IFM_GROUP, -1, taps, lanes, IFM_GROUP).transpose(2, 0, 4, 1, 3)
            case Traversal.DEPTHWISE:  # micro-block, tap, OFM channel
                block = block.reshape(-1, taps, lanes).transpose(1, 0, 2)
        return block.reshape(shape)


# By content, not by address: most weights pass through one buffer in scratch.
@functools.lru_cache(maxsize=2048)
def load_weights(stream: bytes, order: WeightOrder) -> Weights:
    stored = decode_weights(stream, order.stored_count)
    weights = np.empty((*order.kernel, order.ifm_depth, order.ofm_depth), np.int16)
    position = 0
    for outputs, inputs, rows, columns in itertools.product(*itertools.starmap(_blocks, order.splits)):
        part = weights[rows, columns, inputs, outputs]
        height, width, ifm_depth, ofm_depth = part.shape
        shape = order.stored_shape(height * width, ifm_depth, ofm_depth)
        block = order.unscramble(stored[position : position + math.prod(shape)], shape)
        part[...] = block[: height * width, :ifm_depth, :ofm_depth].reshape(part.shape)
        position += block.size
    if np.count_nonzero(weights) != np.count_nonzero(stored):
        raise WeightError("the weight stream has weights where this operation's kernel has only padding")
    weights.flags.writeable = False
    return weights


def _blocks(size: int, step: int) -> list[slice]:
    return [slice(start, start + step) for start in range(0, size, step)]


def _round_up(value: int, multiple: int) -> int:
    return value + -value % multiple
