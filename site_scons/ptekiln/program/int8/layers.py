"""Integer layers, described without regard to a model's file format.

A shape is that of the tensor as it is stored, so images are NHWC. Tensors are int8 unless a layer says otherwise.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ptekiln.tensors.arrays import Array

Shape = tuple[int, ...]
LONGEST_SOFTMAX = 4095  # KILN_INT8_LONGEST_SOFTMAX


class Scale(NamedTuple):
    """The factor `multiplier * 2 ** (shift - 31)`. The multiplier's magnitude is below 2 ** 31."""

    multiplier: int
    shift: int  # from -127 to 30


class Levels(NamedTuple):
    """A result gains the zero point, and is then clamped."""

    zero_point: int
    min: int = -128
    max: int = 127


class Axis(NamedTuple):
    """A window's way along one axis. The padding comes before the input; that after it follows from the sizes."""

    input: int
    output: int
    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    padding: int = 0

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def reach(self) -> int:
        """From the first window's start to the last one's end."""
        return (self.output - 1) * self.stride + self.span


class Window(NamedTuple):
    batches: int
    rows: Axis
    columns: Axis
    channels: int  # of the input

    @property
    def input_shape(self) -> Shape:
        return self.batches, self.rows.input, self.columns.input, self.channels

    def output_shape(self, channels: int) -> Shape:
        return self.batches, self.rows.output, self.columns.output, channels


@dataclass(frozen=True, eq=False)
class Filter:
    """What the convolutions share."""

    window: Window
    weights: Array
    biases: Array | None  # int32
    input_zero_point: int
    scales: tuple[Scale, ...]  # one for each output channel
    levels: Levels

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return (self.window.input_shape,)

    @property
    def output_shape(self) -> Shape:
        return self.window.output_shape(len(self.scales))


class Convolution(Filter):
    """The weights are OHWI, where I counts the input channels of one group."""

    @property
    def groups(self) -> int:
        return self.window.channels // int(self.weights.shape[3])


class Depthwise(Filter):
    """The weights are HWO. Each input channel feeds as many neighbouring output channels as any other."""


class TransposedConvolution(Filter):
    """The weights are OHWI. Input i reaches output `i * stride + tap * dilation - padding`."""


@dataclass(frozen=True, eq=False)
class FullyConnected:
    rows: int
    weights: Array  # a row for each output channel
    biases: Array | None  # int32
    input_zero_point: int
    scales: tuple[Scale, ...]  # one for each output channel, or one for all
    levels: Levels
    weight_zero_point: int = 0

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return ((self.rows, self.weights.shape[1]),)

    @property
    def output_shape(self) -> Shape:
        return self.rows, self.weights.shape[0]


@dataclass(frozen=True)
class BatchMatmul:
    """The second input is transposed."""

    batches: int
    rows: int
    depth: int
    columns: int
    zero_points: tuple[int, int]
    scale: Scale
    levels: Levels

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return (self.batches, self.rows, self.depth), (self.batches, self.columns, self.depth)

    @property
    def output_shape(self) -> Shape:
        return self.batches, self.rows, self.columns


@dataclass(frozen=True)
class Pool:
    """The padding counts for nothing, not even in an average's divisor."""

    kind: Literal["average", "max"]
    window: Window
    min: int = -128
    max: int = 127

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return (self.window.input_shape,)

    @property
    def output_shape(self) -> Shape:
        return self.window.output_shape(self.window.channels)


@dataclass(frozen=True)
class Broadcasting:
    """What the layers of two operands share. The two shapes have one rank."""

    input_shapes: tuple[Shape, Shape]

    @property
    def output_shape(self) -> Shape:
        return np.broadcast_shapes(*self.input_shapes)


@dataclass(frozen=True)
class Add(Broadcasting):
    """Each operand is shifted left by 20 before it is scaled. A negative multiplier subtracts it."""

    zero_points: tuple[int, int]
    input_scales: tuple[Scale, Scale]  # with shifts of at most 0
    scale: Scale
    levels: Levels


@dataclass(frozen=True)
class Multiply(Broadcasting):
    zero_points: tuple[int, int]
    scale: Scale
    levels: Levels


@dataclass(frozen=True)
class Extremum(Broadcasting):
    kind: Literal["minimum", "maximum"]
    dtype: str = "int8"  # or int32


@dataclass(frozen=True)
class Divide:
    """In float32, with ties to even. A divisor of 0 gives 0."""

    output_shape: Shape
    zero_points: tuple[int, int]
    output_zero_point: int
    scale: float
    dtype: str = "int8"  # or int16

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return self.output_shape, self.output_shape


@dataclass(frozen=True)
class Unary:
    """What the layers share that have one input of any shape."""

    shape: Shape

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return (self.shape,)

    @property
    def output_shape(self) -> Shape:
        return self.shape


@dataclass(frozen=True)
class Softmax(Unary):
    """The output has a scale of 1/256 and a zero point of -128."""

    axis: int  # not negative, and of a size up to LONGEST_SOFTMAX
    scale: Scale  # from a difference of two inputs to a number with 26 bits of fraction
    least_difference: int  # from the greatest input. One that is further below counts for nothing


@dataclass(frozen=True)
class LookUp(Unary):
    table: bytes  # for the inputs from -128 to 127


@dataclass(frozen=True)
class Transpose(Unary):
    order: tuple[int, ...]  # the input's axis for each of the output's

    @property
    def output_shape(self) -> Shape:
        return tuple(self.shape[axis] for axis in self.order)


@dataclass(frozen=True)
class Pad(Unary):
    before: tuple[int, ...]
    after: tuple[int, ...]
    value: int

    @property
    def output_shape(self) -> Shape:
        return tuple(map(sum, zip(self.before, self.shape, self.after, strict=True)))


Layer = (
    Convolution
    | Depthwise
    | TransposedConvolution
    | FullyConnected
    | BatchMatmul
    | Pool
    | Add
    | Multiply
    | Extremum
    | Divide
    | Softmax
    | LookUp
    | Transpose
    | Pad
)


class UnsupportedLayerError(Exception):
    """No kernel takes this. The text says why, to follow the operator's name."""
