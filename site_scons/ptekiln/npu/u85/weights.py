"""The order of the U85's weights, and how they are dealt out to its weight decoders."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ptekiln.npu.errors import WeightError
from ptekiln.npu.kernel import Weights
from ptekiln.npu.u85.fast_codec import decode_fast_weights
from ptekiln.npu.weight_codec import decode_weights
from ptekiln.npu.weight_order import CACHED_KERNELS, Block, Traversal, WeightOrder, round_up

CHANNEL_RUN = 4
"""The decoders take turns at this many OFM channels."""


@dataclass(frozen=True)
class U85Order(WeightOrder):
    """A block runs through IFM micro-blocks, OFM micro-blocks, taps, IFM groups, OFM channels and IFM channels."""

    macs: int
    decoders: int
    sparse: bool
    """Two of every four weights are zero. They are still in the stream."""

    @property
    def ifm_block_depth(self) -> int:
        """No register holds it."""
        if self.filter.traversal is Traversal.PART_KERNEL_FIRST:
            return 16
        if self.sparse:
            return 64 if self.filter.ifm_is_16_bit else 128
        return 32 if self.macs <= 256 and self.micro_block_depth == 16 else 64

    @property
    def ifm_micro_block_depth(self) -> int:
        match self.filter.traversal:
            case Traversal.DEPTHWISE:
                return 1
            case Traversal.PART_KERNEL_FIRST if self.filter.ifm_is_16_bit and not self.sparse:
                return 8
        return self.ifm_block_depth

    @property
    def ifm_group(self) -> int:
        return min(16 if self.sparse else 8, self.ifm_micro_block_depth)

    @property
    def tap_group(self) -> int:
        """How many taps the MAC array takes at once."""
        match self.filter.traversal:
            case Traversal.DEPTH_FIRST:
                return 1
            case Traversal.PART_KERNEL_FIRST if not (self.filter.ifm_is_16_bit or self.sparse):
                return 5
        return 10

    @property
    def tap_gap(self) -> int:
        """How many empty taps follow each group."""
        if self.filter.traversal is not Traversal.DEPTHWISE or (self.macs <= 256 and not self.filter.ifm_is_16_bit):
            return 0
        return 2 if self.macs <= 512 else 6

    def blocks(
        self, outputs: list[slice], inputs: list[slice], rows: list[slice], columns: list[slice]
    ) -> Iterator[Block]:
        for ofm, back_and_forth in zip(outputs, itertools.cycle([inputs, inputs[::-1]])):
            for ifm, x, y in itertools.product(back_and_forth, columns, rows):
                yield Block(ofm, ifm, y, x)

    def padded(self, taps: int, inputs: int) -> tuple[int, int]:
        groups = -(-taps // self.tap_group)
        return groups * (self.tap_group + self.tap_gap), round_up(inputs, self.ifm_micro_block_depth)

    def unscramble(self, block: Weights, shape: tuple[int, int, int], sub_kernel: tuple[int, int]) -> Weights:
        taps, inputs, _ = shape
        depth, group = self.ifm_micro_block_depth, self.ifm_group
        block = block.reshape(inputs // depth, -1, taps, depth // group, self.micro_block_depth, group)
        stride = (1, 1) if self.filter.traversal is Traversal.DEPTH_FIRST else self.filter.stride
        places = _tap_places(sub_kernel, stride, self.tap_group, self.tap_gap)
        return np.asarray(block.transpose(2, 0, 3, 5, 1, 4).reshape(shape)[places], np.int16)

    def merge(self, shares: Sequence[Weights]) -> Weights:
        """The decoders' outputs, in the order that one decoder would give them."""
        return np.stack([share.reshape(-1, CHANNEL_RUN * self.ifm_group) for share in shares], axis=1).ravel()


@functools.lru_cache(maxsize=CACHED_KERNELS)
def load_weights(streams: tuple[bytes, ...], order: U85Order) -> Weights:
    """In the standard format, each decoder has its own stream."""
    count = order.stored_count // order.decoders
    return order.arrange(order.merge([decode_weights(stream, count) for stream in streams]))


@functools.lru_cache(maxsize=CACHED_KERNELS)
def load_fast_weights(stream: bytes, order: U85Order) -> Weights:
    """In the fast format there is one stream, in which the decoders' shares take turns."""
    if order.filter.traversal is Traversal.DEPTHWISE:
        raise WeightError("a depthwise convolution cannot have weights in the fast format")
    turn = order.micro_block_depth * order.ifm_micro_block_depth * order.tap_group // order.decoders
    turns = decode_fast_weights(stream, order.stored_count).reshape(-1, order.decoders, turn)
    return order.arrange(order.merge(list(turns.swapaxes(0, 1))))


@functools.cache
def _tap_places(size: tuple[int, int], stride: tuple[int, int], group: int, gap: int) -> NDArray[np.intp]:
    """Where each tap is stored. Taps that lie a stride apart come together, and snake through their rows."""
    taps = np.arange(size[0] * size[1]).reshape(size)
    phases = [taps[y :: stride[0], x :: stride[1]] for y, x in itertools.product(*map(range, stride))]
    visits = np.concatenate([row[::-1] if index % 2 else row for phase in phases for index, row in enumerate(phase)])
    turn = np.argsort(visits)
    return turn + turn // group * gap
