"""Seeded layers, each with its inputs and, where TFLite has the operator, as a `.tflite` with the same parameters."""

import functools
import math
import random
from dataclasses import dataclass, replace

import numpy as np
from ethosu.vela.tflite.ActivationFunctionType import ActivationFunctionType as Activation
from ethosu.vela.tflite.Padding import Padding
from ethosu.vela.tflite.TensorType import TensorType

from ptekiln.program.int8 import layers
from ptekiln.program.int8.layers import Axis, Levels, Scale, Window
from small_tflite import Writer

CHANNELS = (1, 2, 3, 4, 5, 7, 8, 8, 12, 16, 16, 19, 24, 32, 37, 70)


@dataclass(frozen=True)
class Case:
    layer: layers.Layer
    inputs: list
    tflite: bytes | None = None


def scale_of(real):
    fraction, shift = math.frexp(real)
    multiplier = math.floor(fraction * 2**31 + 0.5)
    if shift < -31:
        return Scale(0, 0)
    return Scale(multiplier // 2, shift + 1) if multiplier == 2**31 else Scale(multiplier, shift)


def single(real):
    return float(np.float32(real))


class Draw(random.Random):
    """Draws one case, and writes its model."""

    def __init__(self, seed):
        super().__init__(seed)
        self.arrays, self.model = np.random.default_rng(self.getrandbits(32)), Writer()
        self.inputs, self.input_numbers = [], []

    def chance(self, probability):
        return self.random() < probability

    def zero_point(self):
        return self.choice([-128, -128, 127, 0, self.randint(-128, 127), self.randint(-20, 20)])

    def values(self, shape, dtype="int8"):
        limits = np.iinfo(dtype)
        if self.chance(0.1):
            return self.arrays.choice(np.array([limits.min, limits.max], dtype), shape)
        return self.arrays.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    def input(self, shape, scale=1.0, zero_point=0, dtype="int8"):
        self.inputs.append(self.values(shape, dtype))
        self.input_numbers.append(self.model.tensor(shape, scale, zero_point, dtype))
        return self.input_numbers[-1]

    def output(self, scale):
        """Its levels, and the activation that gives them."""
        zero = self.zero_point()
        activation, low, high = self.choice(
            [(Activation.NONE, -128, 127)] * 3
            + [(Activation.RELU, zero, 127), (Activation.RELU6, zero, min(zero + math.floor(6 / scale + 0.5), 127))]
        )
        return Levels(zero, low, high), {"FusedActivationFunction": activation}

    def axis(self, padding, dilates=True):
        kernel, stride = self.choice([1, 1, 2, 3, 3, 3, 4, 5]), self.choice([1, 1, 1, 2, 2, 3])
        dilation = self.choice([1, 1, 1, 2, 3]) if dilates else 1
        span = (kernel - 1) * dilation + 1
        size = self.randint(1, 9) + (0 if padding == Padding.SAME else span - 1)
        if padding == Padding.SAME:
            output = -(-size // stride)
            return Axis(size, output, kernel, stride, dilation, max((output - 1) * stride + span - size, 0) // 2)
        return Axis(size, (size - span) // stride + 1, kernel, stride, dilation)

    def window(self, channels, dilates=True):
        padding = self.choice([Padding.SAME, Padding.SAME, Padding.VALID])
        rows, columns = self.axis(padding, dilates), self.axis(padding, dilates)
        if self.chance(0.2):
            rows, columns = Axis(rows.input, rows.input), Axis(columns.input, columns.input)
        elif self.chance(0.1):
            columns = Axis(1, 1)
        options = {"Padding": padding, "StrideH": rows.stride, "StrideW": columns.stride}
        if dilates:
            options |= {"DilationHFactor": rows.dilation, "DilationWFactor": columns.dilation}
        return Window(self.choice([1, 1, 2]), rows, columns, channels), options

    def filters(self, shape, channel_axis, count=None):
        """Weights, biases, scales, and the constants' numbers. The input's scale is 1/2, and the output's 1/8."""
        weights = self.values(shape).clip(self.choice([-127, -127, -127, -128]))
        channels = shape[channel_axis]
        typical = 1 / (150 * math.sqrt(weights.size / channels))
        reals = typical * 2 ** self.arrays.uniform(-2, 1, count or channels)
        biases = (self.arrays.normal(0, 30, channels) / reals).astype(np.int32)
        if self.chance(0.3):  # few bits, and so many ties
            reals = 2 ** np.round(np.log2(reals) + 2)
            weights //= 32
            biases //= 8
        if self.chance(0.3):  # a dead channel, which may sit on the edge between two levels
            reals[0] = 2 ** self.uniform(-34, -23)
            biases[0] = np.clip(self.choice([-1.5, -0.5, 0.5, 2.5, 40.2]) / reals[0], -2e9, 2e9)
        if self.chance(0.1):  # a shift to the left
            reals[-1] = self.uniform(0.5, 9)
        scales = np.float32(reals / 4)
        numbers = [self.constant(weights, scales, channel_axis), self.constant(biases, scales / 2, 0)]
        return weights, biases, tuple(scale_of(4 * float(scale)) for scale in scales), numbers

    def constant(self, values, scales=(1,), axis=0):
        model = self.model
        model.buffers.append(model.table("Buffer", Data=model.builder.CreateByteVector(values.tobytes())))
        parts = {"Scale": model.numbers(scales, np.float32), "ZeroPoint": model.numbers([0] * len(scales), np.int64)}
        quantization = model.table("QuantizationParameters", QuantizedDimension=axis, **parts)
        fields = {"Type": getattr(TensorType, values.dtype.name.upper()), "Shape": model.numbers(values.shape)}
        model.tensors.append(model.table("Tensor", Buffer=len(model.buffers) - 1, Quantization=quantization, **fields))
        return len(model.tensors) - 1

    def broadcasting_shapes(self):
        shape = (*(self.randint(1, 4) for _ in range(3)), self.choice(CHANNELS))
        narrower = self.choice(
            [shape, shape, (1, 1, 1, shape[3]), (1, 1, 1, 1), tuple(self.choice([1, size]) for size in shape)]
        )
        return tuple(self.sample([shape, narrower], 2))

    def case(self, layer, name, options_kind, options, operands, scale=1.0, zero_point=0):
        output = self.model.tensor(layer.output_shape, scale, zero_point, self.inputs[0].dtype.name)
        self.model.operator(name, options_kind, options, operands, output)
        return Case(layer, self.inputs, self.model.finish(self.input_numbers, [output]))


def convolution(d):
    groups = d.choice([1] * 6 + [2, 3])
    inputs, outputs = (d.choice(CHANNELS if groups == 1 else CHANNELS[:5]) for _ in range(2))
    (window, options), zero, (levels, activation) = d.window(groups * inputs), d.zero_point(), d.output(1 / 8)
    weights, biases, scales, numbers = d.filters(
        (groups * outputs, window.rows.kernel, window.columns.kernel, inputs), 0
    )
    layer = layers.Convolution(window, weights, biases, zero, scales, levels)
    operands = [d.input(window.input_shape, 1 / 2, zero), *numbers]
    return d.case(layer, "CONV_2D", "Conv2DOptions", options | activation, operands, 1 / 8, levels.zero_point)


def depthwise(d):
    channels = d.choice(CHANNELS)
    multiplier = d.choice([1, 8, 67] if channels == 1 else [1] * 7 + [2, 3])
    (window, options), zero, (levels, activation) = d.window(channels), d.zero_point(), d.output(1 / 8)
    weights, biases, scales, numbers = d.filters(
        (1, window.rows.kernel, window.columns.kernel, channels * multiplier), 3
    )
    layer = layers.Depthwise(window, weights[0], biases, zero, scales, levels)
    operands = [d.input(window.input_shape, 1 / 2, zero), *numbers]
    options |= activation | {"DepthMultiplier": multiplier}
    return d.case(layer, "DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions", options, operands, 1 / 8, levels.zero_point)


def widely_padded(d):
    """More padding than TFLite can ask for, so that some windows meet no input at all."""
    layer = d.choice([convolution, depthwise, pool])(d).layer

    def widen(axis):
        padding = axis.padding + d.randint(0, axis.span + 1)
        return axis._replace(padding=padding, output=axis.output + d.choice([0, 2 * padding // axis.stride]))

    window = layer.window._replace(rows=widen(layer.window.rows), columns=widen(layer.window.columns))
    return Case(replace(layer, window=window), d.inputs)


def transposed_convolution(d):
    outputs, zero, levels = d.choice(CHANNELS), d.zero_point(), Levels(d.zero_point())
    forward, options = d.window(d.choice(CHANNELS), dilates=False)
    rows, columns = (axis._replace(input=axis.output, output=axis.input) for axis in (forward.rows, forward.columns))
    window = forward._replace(rows=rows, columns=columns)
    weights, biases, scales, numbers = d.filters((outputs, rows.kernel, columns.kernel, window.channels), 0)
    layer = layers.TransposedConvolution(window, weights, biases, zero, scales, levels)
    operands = [
        d.constant(np.int32(layer.output_shape)),
        numbers[0],
        d.input(window.input_shape, 1 / 2, zero),
        numbers[1],
    ]
    return d.case(layer, "TRANSPOSE_CONV", "TransposeConvOptions", options, operands, 1 / 8, levels.zero_point)


def fully_connected(d):
    rows, depth, outputs = d.choice([1, 1, 2, 5]), d.choice([*CHANNELS, 130]), d.choice([*CHANNELS, 130])
    zero, (levels, activation) = d.zero_point(), d.output(1 / 8)
    weights, biases, scales, numbers = d.filters((outputs, depth), 0, d.choice([1, outputs]))
    has_biases = d.chance(0.8)
    layer = layers.FullyConnected(rows, weights, biases if has_biases else None, zero, scales, levels)
    operands = [d.input((rows, depth), 1 / 2, zero), numbers[0], numbers[1] if has_biases else -1]
    return d.case(layer, "FULLY_CONNECTED", "FullyConnectedOptions", activation, operands, 1 / 8, levels.zero_point)


def batch_matmul(d):
    sizes = d.randint(1, 3), d.randint(1, 5), d.choice(CHANNELS), d.choice(CHANNELS)
    zeros, levels, scale = (d.zero_point(), d.zero_point()), Levels(d.zero_point()), single(d.uniform(1e-4, 2e-3))
    layer = layers.BatchMatmul(*sizes, zeros, scale_of(scale), levels)
    operands = list(map(d.input, layer.input_shapes, (1.0, scale), zeros))
    return d.case(layer, "BATCH_MATMUL", "BatchMatMulOptions", {"AdjY": True}, operands, 1.0, levels.zero_point)


def pool(d):
    (window, options), kind = d.window(d.choice(CHANNELS), dilates=False), d.choice(["average", "max"])
    levels, activation = d.output(1 / 8)
    options |= activation | {"FilterHeight": window.rows.kernel, "FilterWidth": window.columns.kernel}
    layer, operands = layers.Pool(kind, window, *levels[1:]), [d.input(window.input_shape, 1 / 8, levels.zero_point)]
    return d.case(layer, f"{kind.upper()}_POOL_2D", "Pool2DOptions", options, operands, 1 / 8, levels.zero_point)


def add(d):
    shapes, zeros, (levels, activation) = d.broadcasting_shapes(), (d.zero_point(), d.zero_point()), d.output(1 / 8)
    scales = [d.choice([1 / 16, 1 / 16, 1 / 32, 1e-9, single(d.uniform(0.01, 0.2))]) for _ in range(2)]
    unit = 2 * max(map(single, scales))
    input_scales = tuple(scale_of(single(scale) / unit) for scale in scales)
    layer = layers.Add(shapes, zeros, input_scales, scale_of(unit * 8 / 2**20), levels)
    operands = list(map(d.input, shapes, scales, zeros))
    return d.case(layer, "ADD", "AddOptions", activation, operands, 1 / 8, levels.zero_point)


def subtract(d):
    """As the Cortex-M backend writes it."""
    layer = add(d).layer
    first, second = layer.input_scales
    return Case(replace(layer, input_scales=(first, second._replace(multiplier=-second.multiplier))), d.inputs)


def multiply(d):
    shapes, zeros, (levels, activation) = d.broadcasting_shapes(), (d.zero_point(), d.zero_point()), d.output(1 / 8)
    scale = d.choice([2**-10, 0.25, single(d.uniform(2e-4, 2e-3))])
    layer = layers.Multiply(shapes, zeros, scale_of(8 * scale), levels)
    operands = list(map(d.input, shapes, (1.0, scale), zeros))
    return d.case(layer, "MUL", "MulOptions", activation, operands, 1 / 8, levels.zero_point)


def extremum(d):
    layer = layers.Extremum(
        d.broadcasting_shapes(), d.choice(["minimum", "maximum"]), d.choice(["int8", "int8", "int32"])
    )
    operands = [d.input(shape, dtype=layer.dtype) for shape in layer.input_shapes]
    return d.case(layer, layer.kind.upper(), "MaximumMinimumOptions", {}, operands)


def softmax(d):
    shape, scale = (d.randint(1, 9), d.choice([*CHANNELS, 300])), single(2 ** d.uniform(-9, 1))
    fixed = scale_of(scale * 2**26)
    layer = layers.Softmax(shape, 1, fixed, -math.floor(31 * 2 ** (26 - fixed.shift)))
    return d.case(layer, "SOFTMAX", "SoftmaxOptions", {"Beta": 1.0}, [d.input(shape, scale)], 1 / 256, -128)


def softmax_across(d):
    return Case(replace(softmax(d).layer, axis=0), d.inputs)


def transpose(d):
    shape = d.broadcasting_shapes()[0]
    layer = layers.Transpose(shape, tuple(d.sample(range(4), 4)))
    return d.case(layer, "TRANSPOSE", "TransposeOptions", {}, [d.input(shape), d.constant(np.int32(layer.order))])


def pad(d):
    shape, value = d.broadcasting_shapes()[0][d.randint(0, 3) :], d.zero_point()
    before, after = (tuple(d.choice([0, 0, 0, 1, 3]) for _ in shape) for _ in range(2))
    operands = [d.input(shape, 1.0, value), d.constant(np.int32([before, after]).T)]
    return d.case(layers.Pad(shape, before, after, value), "PAD", "PadOptions", {}, operands, 1.0, value)


def divide(d):
    shape, dtype = d.broadcasting_shapes()[0], d.choice(["int8", "int16"])
    scale = d.choice([0.5, 1e30, d.uniform(1, 60)])
    layer = layers.Divide(shape, (d.zero_point(), d.zero_point()), d.zero_point(), scale, dtype)
    return Case(layer, [d.values(shape, dtype), d.values(shape, dtype)])


def look_up(d):
    shape = d.broadcasting_shapes()[0]
    return Case(layers.LookUp(shape, d.values(256).tobytes()), [d.values(shape)])


def squared_difference(d):
    layer = add(d).layer
    parts = layer.input_shapes, layer.zero_points, layer.input_scales, scale_of(2**-22), layer.levels
    return Case(layers.SquaredDifference(*parts), d.inputs)


def quantize(d):
    """On ties, and beyond every level."""
    scale, dtype = d.choice([1 / 16, single(d.uniform(0.01, 0.1))]), d.choice(["int8", "int16"])
    values = np.append(d.values(40, dtype) / 2 * scale, [np.nan, np.inf, -3e38]).astype(np.float32)
    return Case(layers.Quantize(values.shape, scale, d.zero_point(), dtype), [values])


def arg_max(d):
    shape = d.broadcasting_shapes()[0][1:]
    return Case(layers.ArgMax(shape), [d.values(shape) | 63])


def resample(d):
    """Also outside the image."""
    shape = d.broadcasting_shapes()[0]
    rows, columns = (d.arrays.integers(-600, 1024 * size, d.randint(1, 6), np.int32) for size in shape[1:3])
    return Case(layers.Resample(shape, rows, columns), [d.values(shape)])


def lstm(d):
    units = d.choice(CHANNELS[:-1])

    def gates(depth):
        scales = tuple(scale_of(2 ** d.uniform(-3, 1)) for _ in range(4))
        return layers.Gates(d.values((4, units, depth)), d.zero_point(), scales)

    weighted = gates(d.choice(CHANNELS)), gates(units), d.values((4, units), "int16").astype(np.int32)
    sigmoid, cells = np.sort(d.values(256, "int16") & 0x7FFF), (d.randint(0, 15), d.choice([900, 1 << 15]))
    layer = layers.Lstm(d.randint(1, 2), d.randint(1, 3), *weighted, sigmoid, *cells, scale_of(2**-23))
    return Case(layer, list(map(d.values, layer.input_shapes)))


# With each kind's share of the cases. tests/unit/lite/ holds the reference to PyTorch for those that TFLite lacks.
IN_TFLITE = {convolution: 10, depthwise: 10, fully_connected: 3, pool: 3, add: 3, softmax: 2, extremum: 3}
IN_TFLITE |= dict.fromkeys((transposed_convolution, batch_matmul, multiply, transpose, pad), 1)
KINDS = IN_TFLITE | {widely_padded: 4} | dict.fromkeys((subtract, softmax_across, divide, look_up), 1)
# tests/unit/tflite/ holds the reference to TFLite Micro for these.
KINDS |= dict.fromkeys((squared_difference, arg_max, resample, lstm), 1) | {quantize: 2}


@functools.cache
def cases_of(kind, seed=0):
    return [kind(Draw(f"{kind.__name__} {seed} {number}")) for number in range(5 * KINDS[kind])]
