"""The layers that ExecuTorch's `cortex_m::` operators stand for. Arguments are numbered as in their schemas."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Literal

from ptekiln.program.graph import KernelCall
from ptekiln.program.int8 import layers, own_operators
from ptekiln.program.int8.call_arguments import Arguments, bounded, checked_scale, require, stored_as
from ptekiln.program.int8.layer_call import LayerCall, operands_of, stored_in
from ptekiln.tensors.spec import CHANNELS_LAST

__all__ = ["OPERATORS", "LayerCall", "layer_of"]

_Order = Sequence[int]  # where an image's batch, rows, columns and channels are among a tensor's axes
_Pair = tuple[int, ...]
_NHWC = (0, 1, 2, 3)
_MOST_AVERAGED = 1 << 23
_INT32_RANGE = (-(1 << 31), (1 << 31) - 1)


def layer_of(call: KernelCall) -> LayerCall:
    """Raises UnsupportedLayerError for an operator that is not in OPERATORS, or arguments that no kernel takes."""
    require(call.operator in _READERS, "is not an integer operator of the Cortex-M backend, nor one of ours")
    return _READERS[call.operator](Arguments(call))


def _window(
    arguments: Arguments, order: _Order, kernel: _Pair, stride: _Pair, dilation: _Pair, padding: _Pair
) -> layers.Window:
    batches, *sizes, channels = stored_as(arguments.tensor(0), order)
    rows, columns = map(
        layers.Axis, sizes, stored_as(arguments.tensor(-1), order)[1:3], kernel, stride, dilation, padding
    )
    return layers.Window(batches, rows, columns, channels)


def _check_sliding(window: layers.Window, ceil_mode: bool = False) -> None:
    for axis in (window.rows, window.columns):
        last = (axis.input + 2 * axis.padding - axis.span + (axis.stride - 1 if ceil_mode else 0)) // axis.stride
        last_is_all_padding = ceil_mode and last * axis.stride >= axis.input + axis.padding
        require(
            axis.output == (last if last_is_all_padding else last + 1), "has an output that its window does not give"
        )


def _filter(kind: type[layers.Filter], order: _Order, arguments: Arguments) -> LayerCall:
    weights, is_transposed = arguments.constant(1, "int8", rank=4), kind is layers.TransposedConvolution
    dilation, offsets = arguments.pair(6 if is_transposed else 5, 1), 6 if kind is layers.Convolution else 7
    window = _window(arguments, order, weights.shape[1:3], arguments.pair(3, 1), dilation, arguments.pair(4, 0))
    count = weights.shape[3 if kind is layers.Depthwise else 0]
    multipliers, shifts = (arguments.by_channel(offsets + index, count).tolist() for index in (2, 3))
    rest = (
        arguments.biases(2, count),
        arguments.offset(offsets),
        tuple(map(checked_scale, multipliers, shifts)),
        arguments.levels(offsets + 1, offsets + 4, offsets + 5),
    )
    layer: layers.Layer
    if is_transposed:
        for axis, extra in zip((window.rows, window.columns), arguments.pair(5, 0, (0,)), strict=True):
            size = (axis.input - 1) * axis.stride + axis.span - 2 * axis.padding + extra
            require(axis.output == size, "has an output that its window does not give")
        layer, fits = layers.TransposedConvolution(window, weights, *rest), weights.shape[3] == window.channels
    elif kind is layers.Depthwise:
        _check_sliding(window)
        layer = layers.Depthwise(window, weights[0], *rest)
        fits = len(weights) == 1 and count == window.channels * bounded(arguments[6], 1, count)
    else:
        _check_sliding(window)
        layer = layers.Convolution(window, weights, *rest)
        fits = window.channels % weights.shape[3] == 0 and count % layer.groups == 0
    require(fits, f"has weights of {list(weights.shape)} for {window.channels} input channels")
    return stored_in(order, layer, [arguments.tensor(0)], arguments.tensor(-1))


def _pool(kind: Literal["average", "max"], order: _Order, arguments: Arguments) -> LayerCall:
    kernel = arguments.pair(1, 1)
    dilation: _Pair
    if kind == "average":
        bounded(math.prod(kernel), 1, _MOST_AVERAGED)
        dilation, ceil_mode, levels = (1, 1), arguments[4], layers.Levels(0)
    else:
        dilation, ceil_mode, levels = arguments.pair(4, 1, (1,)), arguments[5], arguments.levels(7, 8, 9)
    window = _window(arguments, order, kernel, arguments.pair(2, 1, kernel), dilation, arguments.pair(3, 0, (0,)))
    _check_sliding(window, bool(ceil_mode))
    layer = layers.Pool(kind, window, levels.min, levels.max)
    return stored_in(order, layer, [arguments.tensor(0)], arguments.tensor(-1))


def _linear(arguments: Arguments) -> LayerCall:
    source, weights, output = arguments.tensor(0), arguments.constant(1, "int8", rank=2), arguments.tensor(-1)
    shape, (count, depth) = stored_as(source), weights.shape
    require(shape[-1:] == (depth,) and stored_as(output) == (*shape[:-1], count), "has sizes that do not match")
    multipliers, shifts = arguments.integers(7, *_INT32_RANGE), arguments.integers(8, *_INT32_RANGE)
    require(len(multipliers) == len(shifts) == 1, "takes one scale for all channels")
    is_folded = arguments[3] is not None  # a program for Helium has a kernel sum, which includes the input's zero point
    layer = layers.FullyConnected(
        rows=math.prod(shape[:-1]),
        weights=weights,
        biases=arguments.biases(3 if is_folded else 2, count),
        input_zero_point=0 if is_folded else arguments.offset(4),
        scales=(checked_scale(multipliers[0], shifts[0]),),
        levels=arguments.levels(6, 10, 9),
        weight_zero_point=arguments.offset(5),
    )
    return LayerCall(layer, (source,), output)


def _batch_matmul(arguments: Arguments) -> LayerCall:
    inputs = arguments.tensor(0), arguments.tensor(2)
    (batches, rows, depth), right = (stored_as(tensor, range(3)) for tensor in inputs)
    require((right[0], right[2]) == (batches, depth), "has sizes that do not match")
    zero_points = arguments.offset(1), arguments.offset(3)  # named zero points, but negated
    levels = layers.Levels(arguments.level(4))
    layer = layers.BatchMatmul(batches, rows, depth, right[1], zero_points, arguments.scale(5), levels)
    return stored_in(None, layer, inputs, arguments.tensor(-1))


def _add(arguments: Arguments) -> LayerCall:
    operands, scales = operands_of(arguments, 4), (arguments.scale(2), arguments.scale(6))
    require(all(scale.shift <= 0 for scale in scales), "scales an operand up")
    zero_points = arguments.level(1), arguments.level(5)
    return operands.of(
        layers.Add(operands.shapes, zero_points, scales, arguments.scale(9), arguments.levels(8, 11, 12))
    )


def _multiply(arguments: Arguments) -> LayerCall:
    operands, zero_points = operands_of(arguments, 2), (arguments.level(1), arguments.level(3))
    levels = layers.Levels(arguments.level(4))
    return operands.of(layers.Multiply(operands.shapes, zero_points, arguments.scale(5), levels))


def _divide(arguments: Arguments) -> LayerCall:
    operands = operands_of(arguments, 2, ("int8", "int16"))
    require(all(x.spec.shape == operands.output.spec.shape for x in operands.inputs), "does not broadcast")
    dtype = operands.output.spec.dtype
    first, second, output = (arguments.level(index, dtype) for index in (1, 3, 4))
    return operands.of(layers.Divide(operands.shapes[0], (first, second), output, arguments.real(5), dtype))


def _extremum(kind: Literal["minimum", "maximum"], arguments: Arguments) -> LayerCall:
    operands = operands_of(arguments, 1, ("int8", "int32"))
    return operands.of(layers.Extremum(operands.shapes, kind, operands.output.spec.dtype))


def _activation(arguments: Arguments) -> LayerCall:
    source, table = arguments.tensor(0), arguments.constant(1, "int8", rank=1)
    require(len(table) == 256, "lacks one entry of its table for each level")
    layer = layers.LookUp(source.spec.stored_shape, table.tobytes())
    return stored_in(source.spec.dim_order, layer, [source], arguments.tensor(-1))


def _softmax(arguments: Arguments) -> LayerCall:
    source = arguments.tensor(0)
    order, rank = source.spec.dim_order, len(source.spec.shape)
    dim = bounded(arguments[1], -rank, rank - 1) % rank
    length = source.spec.shape[dim]
    require(length <= layers.LONGEST_SOFTMAX, f"is over {length} values, and the most is {layers.LONGEST_SOFTMAX}")
    require(arguments[3] == -128, "needs an output zero point of -128")
    least_difference = bounded(arguments[6], _INT32_RANGE[0], 0)
    layer = layers.Softmax(source.spec.stored_shape, order.index(dim), arguments.scale(4), least_difference)
    return stored_in(order, layer, [source], arguments.tensor(-1))


def _transpose(arguments: Arguments) -> LayerCall:
    source, output = arguments.tensor(0), arguments.tensor(-1)
    rank = len(source.spec.shape)
    dims = [dim % rank for dim in arguments.integers(1, -rank, rank - 1)]
    require(sorted(dims) == list(range(rank)) and len(output.spec.shape) == rank, "does not name each axis once")
    order = tuple(source.spec.dim_order.index(dims[axis]) for axis in output.spec.dim_order)
    return stored_in(output.spec.dim_order, layers.Transpose(source.spec.stored_shape, order), [source], output)


def _pad(arguments: Arguments) -> LayerCall:
    """The amounts are for four axes as they are stored. Where the sizes leave that open, channels are last."""
    source, before, after = arguments.tensor(0), arguments.integers(1), arguments.integers(2)
    shape, dim_order = source.spec.shape, source.spec.dim_order
    missing = 4 - bounded(len(shape), 1, 4)
    require(
        len(before) == len(after) == 4 and not any(before[:missing] + after[:missing]), "pads an axis that it lacks"
    )
    is_channels_last = not missing and (shape[1] == 1 or shape[2:] == (1, 1) or dim_order == CHANNELS_LAST)
    order = CHANNELS_LAST if is_channels_last else None
    layer = layers.Pad(stored_as(source, order), before[missing:], after[missing:], arguments.level(3))
    return stored_in(order, layer, [source], arguments.tensor(-1))


_ON_IMAGES: dict[str, Callable[[_Order, Arguments], LayerCall]] = {
    "quantized_conv2d": functools.partial(_filter, layers.Convolution),
    "quantized_depthwise_conv2d": functools.partial(_filter, layers.Depthwise),
    "quantized_transpose_conv2d": functools.partial(_filter, layers.TransposedConvolution),
    "quantized_avg_pool2d": functools.partial(_pool, "average"),
    "quantized_max_pool2d": functools.partial(_pool, "max"),
}
_BY_NAME: dict[str, Callable[[Arguments], LayerCall]] = {
    **{name: functools.partial(read, CHANNELS_LAST) for name, read in _ON_IMAGES.items()},
    **{f"{name}_nhwc": functools.partial(read, _NHWC) for name, read in _ON_IMAGES.items()},
    "quantized_linear": _linear,
    "quantized_batch_matmul": _batch_matmul,
    "quantized_add": _add,
    "quantized_mul": _multiply,
    "quantized_div": _divide,
    "minimum": functools.partial(_extremum, "minimum"),
    "maximum": functools.partial(_extremum, "maximum"),
    "quantized_activation": _activation,
    "softmax": _softmax,
    "transpose": _transpose,
    "pad": _pad,
}
_READERS = {f"cortex_m::{name}.out": read for name, read in _BY_NAME.items()} | own_operators.READERS
OPERATORS = frozenset(_READERS)
