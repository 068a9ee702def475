"""What each layer computes, in NumPy. It gives TFLite Micro's bits, and knows nothing of the kernels' packing."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from ptekiln.program.int8 import layers
from ptekiln.program.int8.fixed_point import q31_product, rounding_shift, scaled, to_levels
from ptekiln.program.int8.lstm_reference import run_lstm
from ptekiln.program.int8.series import exp, reciprocal_of_one_plus
from ptekiln.tensors.arrays import Array


def run(layer: layers.Layer, inputs: Sequence[Array]) -> Array:
    """Each input has its shape in `layer.input_shapes`, perhaps after an axis of samples, which the result keeps."""
    samples = [x.reshape(-1, *shape) for x, shape in zip(inputs, layer.input_shapes, strict=True)]
    has_samples = any(x.shape[1:] == shape for x, shape in zip(inputs, layer.input_shapes, strict=True) if x.ndim)
    leading = (-1,) if has_samples else ()
    return _compute(layer, samples).reshape((*leading, *layer.output_shape))


def _compute(layer: layers.Layer, inputs: list[Array]) -> Array:
    x = inputs[0]
    match layer:
        case layers.Convolution():
            return _requantized(layer, _convolution(layer, x))
        case layers.Depthwise():
            return _requantized(layer, _depthwise(layer, x))
        case layers.TransposedConvolution():
            return _requantized(layer, _transposed_convolution(layer, x))
        case layers.FullyConnected():
            weights = _centered(layer.weights, layer.weight_zero_point)
            return _requantized(layer, _product(_centered(x, layer.input_zero_point), weights))
        case layers.BatchMatmul():
            left, right = map(_centered, inputs, layer.zero_points)
            return to_levels(scaled((left @ right.swapaxes(-1, -2)).astype(np.int64), *layer.scale), layer.levels)
        case layers.Pool():
            pooled = _average(layer.window, x) if layer.kind == "average" else _greatest(layer.window, x)
            return to_levels(pooled, layers.Levels(0, layer.min, layer.max))
        case layers.Add():
            first, second = (
                _by_level(scaled((np.arange(-128, 128) - zero_point) << 20, *scale), operand)
                for operand, zero_point, scale in zip(inputs, layer.zero_points, layer.input_scales, strict=True)
            )
            return to_levels(scaled(first + second, *layer.scale), layer.levels)
        case layers.Multiply():
            left, right = map(_centered, inputs, layer.zero_points)
            return to_levels(scaled((left * right).astype(np.int64), *layer.scale), layer.levels)
        case layers.Extremum():
            return np.asarray((np.minimum if layer.kind == "minimum" else np.maximum)(x, inputs[1]))
        case layers.Divide():
            return _quotient(layer, x, inputs[1])
        case layers.Softmax():
            return _softmax(layer, x)
        case layers.LookUp():
            return _by_level(np.frombuffer(layer.table, np.int8), x)
        case layers.Transpose():
            return x.transpose(0, *(axis + 1 for axis in layer.order)).copy()
        case layers.Pad():
            return np.pad(x, [(0, 0), *zip(layer.before, layer.after, strict=True)], constant_values=layer.value)
        case layers.SquaredDifference():
            first, second = (
                scaled((operand.astype(np.int64) - zero_point) << 7, *scale)
                for operand, zero_point, scale in zip(inputs, layer.zero_points, layer.input_scales, strict=True)
            )
            return to_levels(scaled((first - second) ** 2, *layer.scale), layer.levels)
        case layers.Quantize():
            return _quantized(layer, x)
        case layers.Recode():
            return _by_level(np.frombuffer(layer.table, layer.dtype), x.astype(np.int8))
        case layers.ArgMax():
            return np.asarray(x.argmax(2), np.int32)
        case layers.Resample():
            blended = _blended(_blended(x.astype(np.int64), 2, layer.rows), 3, layer.columns)
            return rounding_shift(blended, 2 * layers.POSITION_BITS).astype(np.int8)
        case layers.Lstm():
            return run_lstm(layer, *inputs)


def _centered(levels: Array, zero_point: int) -> Array:
    """In float64, whose products of matrices are fast, and exact for these integers."""
    return levels.astype(np.float64) - zero_point


def _product(values: Array, weights: Array) -> Array:
    """Along the last axis of each."""
    flat = values.reshape(-1, values.shape[-1]) @ weights.T.astype(np.float64)
    return np.asarray(flat.reshape(*values.shape[:-1], -1))


def _by_level(table: Array, levels: Array) -> Array:
    return np.asarray(table[levels.astype(np.intp) + 128])


def _requantized(layer: layers.Filter | layers.FullyConnected, sums: Array) -> Array:
    multipliers, shifts = np.array(layer.scales).T
    biases = 0 if layer.biases is None else layer.biases
    return to_levels(scaled(sums.astype(np.int64) + biases, multipliers, shifts), layer.levels)


def _images(window: layers.Window, x: Array) -> Array:
    return x.reshape(-1, *window.input_shape[1:])


def _every(axis: layers.Axis, tap: int, count: int) -> slice:
    return slice(tap * axis.dilation, tap * axis.dilation + (count - 1) * axis.stride + 1, axis.stride)


def _taps(window: layers.Window, images: Array, padding: int = 0) -> Iterator[tuple[int, int, Array]]:
    """Each tap's row and column in the kernel, and what it meets at every position of the window."""
    rows, columns = window.rows, window.columns
    margins = [(axis.padding, max(axis.reach - axis.padding - axis.input, 0)) for axis in (rows, columns)]
    padded = np.pad(images, [(0, 0), *margins, (0, 0)], constant_values=padding)
    for row, column in itertools.product(range(rows.kernel), range(columns.kernel)):
        yield row, column, padded[:, _every(rows, row, rows.output), _every(columns, column, columns.output)]


def _convolution(layer: layers.Convolution, x: Array) -> Array:
    images = _centered(_images(layer.window, x), layer.input_zero_point)
    groups = zip(np.split(images, layer.groups, axis=3), np.split(layer.weights, layer.groups), strict=True)
    sums = [
        sum(_product(met, weights[:, row, column]) for row, column, met in _taps(layer.window, channels))
        for channels, weights in groups
    ]
    return np.concatenate(sums, axis=3)


def _depthwise(layer: layers.Depthwise, x: Array) -> Array:
    images = _images(layer.window, x).astype(np.int32) - layer.input_zero_point
    repeated = images.repeat(len(layer.scales) // layer.window.channels, axis=3)
    return np.asarray(sum(met * layer.weights[row, column] for row, column, met in _taps(layer.window, repeated)))


def _transposed_convolution(layer: layers.TransposedConvolution, x: Array) -> Array:
    images = _centered(_images(layer.window, x), layer.input_zero_point)
    rows, columns = layer.window.rows, layer.window.columns
    sizes = [max((axis.input - 1) * axis.stride + axis.span, axis.padding + axis.output) for axis in (rows, columns)]
    sums = np.zeros((len(images), *sizes, len(layer.scales)))
    for row, column in itertools.product(range(rows.kernel), range(columns.kernel)):
        reached = sums[:, _every(rows, row, rows.input), _every(columns, column, columns.input)]
        reached += _product(images, layer.weights[:, row, column])
    return sums[:, rows.padding :, columns.padding :][:, : rows.output, : columns.output]


def _average(window: layers.Window, x: Array) -> Array:
    def total(images: Array) -> Array:
        return np.asarray(sum(met for _, _, met in _taps(window, images)))

    sums = total(_images(window, x).astype(np.int32))
    counts = np.maximum(total(np.ones((1, window.rows.input, window.columns.input, 1), np.int32)), 1)
    return np.asarray(np.sign(sums) * ((np.abs(sums) + counts // 2) // counts))


def _greatest(window: layers.Window, x: Array) -> Array:
    return np.asarray(np.max([met for _, _, met in _taps(window, _images(window, x), padding=-128)], axis=0))


def _quotient(layer: layers.Divide, first: Array, second: Array) -> Array:
    dividend, divisor = (
        x.astype(np.float32) - zero for x, zero in zip((first, second), layer.zero_points, strict=True)
    )
    with np.errstate(all="ignore"):
        steps = np.where(divisor == 0, 0, np.rint(dividend / divisor * np.float32(layer.scale)))
    limits = np.iinfo(layer.dtype)
    return np.asarray(np.clip(steps + layer.output_zero_point, limits.min, limits.max), layer.dtype)


def _softmax(layer: layers.Softmax, x: Array) -> Array:
    differences = -np.arange(256)
    table = np.where(differences < layer.least_difference, 0, exp(scaled(differences, *layer.scale), 26))
    powers = table[x.max(layer.axis + 1, keepdims=True).astype(np.intp) - x]
    total = rounding_shift(powers, 12).sum(layer.axis + 1, keepdims=True)  # with 19 bits of fraction
    bits = np.frexp(total)[1].astype(np.int64)
    reciprocal = reciprocal_of_one_plus((total << (32 - bits)) - (1 << 31))
    return to_levels(rounding_shift(q31_product(reciprocal, powers), bits - 20 + 31 - 8), layers.Levels(-128))


def _quantized(layer: layers.Quantize, x: Array) -> Array:
    with np.errstate(all="ignore"):
        steps = (x / np.float32(layer.scale)).astype(np.float64)
    levels, limits = np.trunc(steps + np.copysign(0.5, steps)) + layer.zero_point, np.iinfo(layer.dtype)
    return np.asarray(np.fmin(np.fmax(levels, limits.min), limits.max), layer.dtype)


def _blended(x: Array, axis: int, positions: Array) -> Array:
    """The result gains POSITION_BITS of fraction."""
    one = 1 << layers.POSITION_BITS
    lower, share = np.divmod(positions.clip(0, (x.shape[axis] - 1) * one), one)
    below, above = (np.moveaxis(x, axis, -1)[..., index] for index in (lower, lower + (share > 0)))
    return np.moveaxis(below * (one - share) + above * share, -1, axis)
