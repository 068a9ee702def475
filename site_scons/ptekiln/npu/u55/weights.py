"""The order of the U55's weights."""

import functools
import itertools
from collections.abc import Iterator

from ptekiln.npu.kernel import Weights
from ptekiln.npu.weight_codec import decode_weights
from ptekiln.npu.weight_order import CACHED_KERNELS, Block, Traversal, WeightOrder, round_up

IFM_GROUP = 8


class U55Order(WeightOrder):
    @property
    def ifm_block_depth(self) -> int:
        return 16 if self.filter.traversal is Traversal.PART_KERNEL_FIRST or self.filter.ifm_is_16_bit else 32

    def blocks(
        self, outputs: list[slice], inputs: list[slice], rows: list[slice], columns: list[slice]
    ) -> Iterator[Block]:
        return itertools.starmap(Block, itertools.product(outputs, inputs, rows, columns))

    def padded(self, taps: int, inputs: int) -> tuple[int, int]:
        match self.filter.traversal:
            case Traversal.DEPTH_FIRST:
                return taps, self.ifm_block_depth
            case Traversal.PART_KERNEL_FIRST:
                return round_up(taps, 2 if self.filter.ifm_is_16_bit else 4), round_up(inputs, IFM_GROUP)
            case Traversal.DEPTHWISE:
                return round_up(taps, 4), 1

    def unscramble(self, block: Weights, shape: tuple[int, int, int], sub_kernel: tuple[int, int]) -> Weights:
        taps, inputs, _ = shape
        lanes = self.micro_block_depth
        match self.filter.traversal:
            case Traversal.DEPTH_FIRST:  # micro-block, tap, IFM group, OFM channel, IFM channel
                block = block.reshape(-1, taps, inputs // IFM_GROUP, lanes, IFM_GROUP).transpose(1, 2, 4, 0, 3)
            case Traversal.PART_KERNEL_FIRST:  # IFM group, micro-block, tap, OFM channel, IFM channel
                block = block.reshape(inputs // IFM_GROUP, -1, taps, lanes, IFM_GROUP).transpose(2, 0, 4, 1, 3)
            case Traversal.DEPTHWISE:  # micro-block, tap, OFM channel
                block = block.reshape(-1, taps, lanes).transpose(1, 0, 2)
        return block.reshape(shape)


@functools.lru_cache(maxsize=CACHED_KERNELS)
def load_weights(stream: bytes, order: U55Order) -> Weights:
    return order.arrange(decode_weights(stream, order.stored_count))
