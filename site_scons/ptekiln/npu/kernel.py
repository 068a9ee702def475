"""The operations that slide a kernel over a feature map: convolutions and pools."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptekiln.npu.arithmetic import Tensor, divide
from ptekiln.npu.errors import UnsupportedError
from ptekiln.npu.feature_map import Shape

Weights = NDArray[np.int16]
"""(kernel row, kernel column, IFM channel, OFM channel). A depthwise kernel has one IFM channel."""

MAX_TAPS = 1 << 16
MAX_SAMPLES = 1 << 31
LOWEST = -(1 << 32)
"""Below any element, even a negated one."""


class Upscale(IntEnum):
    NONE = 0
    NEAREST = 1
    ZEROS = 2


@dataclass(frozen=True)
class Axis:
    """How the kernel moves along the rows, or along the columns."""

    outputs: int
    span: int
    """The kernel's size after dilation."""
    stride: int
    dilation: int
    pad_before: int
    pad_after: int

    @property
    def taps(self) -> int:
        return (self.span - 1) // self.dilation + 1

    @property
    def padded(self) -> int:
        return (self.outputs - 1) * self.stride + self.span

    @property
    def inputs(self) -> int:
        return max(0, self.padded - self.pad_before - self.pad_after)

    def under(self, tap: int) -> slice:
        """The padded positions that one tap passes over."""
        first = tap * self.dilation
        return slice(first, first + (self.outputs - 1) * self.stride + 1, self.stride)


@dataclass(frozen=True)
class Kernel:
    y: Axis
    x: Axis
    upscale: Upscale

    def ifm_shape(self, depth: int) -> Shape:
        """No register holds the IFM's height and width: they follow from the OFM's."""
        Shape(self.y.padded, self.x.padded, depth).check_size("the padded IFM")
        taps, outputs = self.y.taps * self.x.taps, self.y.outputs * self.x.outputs
        if taps > MAX_TAPS or taps * outputs * depth > MAX_SAMPLES:
            raise UnsupportedError(
                f"a {self.y.taps}x{self.x.taps} kernel at {outputs:,} positions of {depth:,} channels"
                " is more than the simulator accepts in one operation"
            )
        factor = 1 if self.upscale is Upscale.NONE else 2
        return Shape(-(-self.y.inputs // factor), -(-self.x.inputs // factor), depth)

    @property
    def is_padded(self) -> bool:
        return any((self.y.pad_before, self.y.pad_after, self.x.pad_before, self.x.pad_after))

    def convolve(self, ifm: Tensor, weights: Weights | Tensor) -> Tensor:
        # Doubles hold these sums exactly, and unlike integers they are multiplied by BLAS.
        total = np.zeros((self.y.outputs * self.x.outputs, weights.shape[-1]))
        for tap, samples in self._samples(ifm.astype(np.float64)):
            total += samples.reshape(len(total), -1) @ weights[tap].astype(np.float64)
        return total.astype(np.int64).reshape(self.y.outputs, self.x.outputs, -1)

    def convolve_depthwise(self, ifm: Tensor, weights: Weights) -> Tensor:
        total = self._filled(ifm, 0)
        for tap, samples in self._samples(ifm):
            total += samples * weights[tap].astype(np.int64)
        return total

    def sum(self, ifm: Tensor) -> Tensor:
        total = self._filled(ifm, 0)
        for _, samples in self._samples(ifm):
            total += samples
        return total

    def max(self, ifm: Tensor) -> Tensor:
        largest = self._filled(ifm, LOWEST)
        for _, samples in self._samples(ifm, padding=LOWEST):
            np.maximum(largest, samples, out=largest)
        return largest

    def argmax(self, ifm: Tensor) -> Tensor:
        """The first tap that holds the maximum, counting row by row."""
        largest, first = self.max(ifm), self._filled(ifm, MAX_TAPS)
        for index, (_, samples) in enumerate(self._samples(ifm, padding=LOWEST)):
            np.minimum(first, index, out=first, where=samples == largest)
        return first

    def average(self, ifm: Tensor) -> Tensor:
        """Over the elements that are not padding."""
        return divide(self.sum(ifm), np.maximum(self.sum(np.ones_like(ifm[..., :1])), 1))

    def _filled(self, ifm: Tensor, value: int) -> Tensor:
        return np.full((self.y.outputs, self.x.outputs, ifm.shape[-1]), value, np.int64)

    def _samples(self, ifm: NDArray[Any], padding: int = 0) -> Iterator[tuple[tuple[int, int], NDArray[Any]]]:
        """Each tap, with the IFM value under it at every output position."""
        y, x = self.y, self.x
        ifm = self._upscaled(ifm)[: y.inputs, : x.inputs]
        if self.is_padded:
            padded = np.full((y.padded, x.padded, ifm.shape[-1]), padding, ifm.dtype)
            padded[y.pad_before : y.pad_before + y.inputs, x.pad_before : x.pad_before + x.inputs] = ifm
            ifm = padded
        for row in range(y.taps):
            for column in range(x.taps):
                yield (row, column), ifm[y.under(row), x.under(column)]

    def _upscaled(self, ifm: NDArray[Any]) -> NDArray[Any]:
        if self.upscale is Upscale.NONE:
            return ifm
        doubled = ifm.repeat(2, axis=0).repeat(2, axis=1)
        if self.upscale is Upscale.ZEROS:
            doubled[1::2] = doubled[:, 1::2] = 0
        return doubled
