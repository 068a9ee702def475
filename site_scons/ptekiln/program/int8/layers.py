"""Integer layers, described without regard to a model's file format.

A shape is that of the tensor as it is stored, so images are NHWC. Tensors are int8 unless a layer says otherwise.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ptekiln.tensors.arrays import Array

Shape = tuple[int, ...]
LONGEST_SOFTMAX = 4095  # KILN_INT8_LONGEST_SOFTMAX
POSITION_BITS = 10  # KILN_INT8_POSITION_BITS
LONGEST_RESAMPLED = 1 << 20  # KILN_INT8_LONGEST_RESAMPLED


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


@dataclass(frozen=True)
class SquaredDifference(Broadcasting):
    """Each operand is shifted left by 7 before it is scaled."""

    zero_points: tuple[int, int]
    input_scales: tuple[Scale, Scale]  # with shifts of at most 0
    scale: Scale
    levels: Levels


@dataclass(frozen=True)
class Quantize(Unary):
    """From float32. It divides by the scale, and rounds ties away from zero. NaN gives the lowest level."""

    scale: float
    zero_point: int
    dtype: str  # int8 or int16


@dataclass(frozen=True)
class Recode(Unary):
    """Between int8 and uint8."""

    table: bytes  # for the bytes that are -128 to 127 as int8
    dtype: str  # of the output


@dataclass(frozen=True)
class ArgMax(Unary):
    """The int32 index of the first greatest value along the middle one of three axes."""

    @property
    def output_shape(self) -> Shape:
        return self.shape[0], self.shape[2]


@dataclass(frozen=True, eq=False)
class Resample(Unary):
    """Bilinear, with ties away from zero. A position outside the image counts as its edge."""

    rows: Array  # int32: for each of the output's, its position in the input, with POSITION_BITS of fraction
    columns: Array

    @property
    def output_shape(self) -> Shape:
        return self.shape[0], len(self.rows), len(self.columns), self.shape[3]


@dataclass(frozen=True, eq=False)
class Gates:
    """What one operand adds to an LSTM's input, forget, cell and output gates, in int16 with 12 bits of fraction."""

    weights: Array  # by gate, unit and element of the operand
    zero_point: int  # of the operand
    scales: tuple[Scale, ...]  # by gate


@dataclass(frozen=True, eq=False)
class Lstm:
    """Its inputs are the sequences, the hidden state and the cells. It changes none of them.

    A cell is an int16, stored as two bytes with the low one first. For each batch, the output has the new cells, and
    then the hidden state after each step.
    """

    batches: int
    steps: int
    input: Gates
    recurrent: Gates
    biases: Array  # int32, by gate and unit
    sigmoid: Array  # int16: 65536 * (sigmoid(i / 24) - 1 / 2), for i up to 255
    cell_bits: int  # of fraction, from 0 to 15
    cell_limit: int  # a cell is clipped to this magnitude
    hidden_scale: Scale  # from 30 bits of fraction

    @property
    def units(self) -> int:
        return int(self.input.weights.shape[1])

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        sequences = self.batches, self.steps, self.input.weights.shape[2]
        return sequences, (self.batches, self.units), (self.batches, 2 * self.units)

    @property
    def output_shape(self) -> Shape:
        return self.batches, 2 + self.steps, self.units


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
    | SquaredDifference
    | Quantize
    | Recode
    | ArgMax
    | Resample
    | Lstm
)


class UnsupportedLayerError(Exception):
    """No kernel takes this. The text says why, to follow the operator's name."""
