"""Resizing. The build works out where in the input each row and column of the output lies."""

from collections.abc import Callable

import numpy as np

from ptekiln.program import graph
from ptekiln.program.int8.layers import LONGEST_RESAMPLED, POSITION_BITS
from ptekiln.tensors.arrays import Array
from ptekiln.tflite.builder import Builder, require
from ptekiln.tflite.model import Operator
from ptekiln.tflite.operators.operands import Translation, in_int8, operand

_ONE = 1 << POSITION_BITS


def _ratio(operator: Operator, size: int, new_size: int) -> tuple[int, int]:
    aligns_corners = operator.options.get("align_corners") and new_size > 1
    return (size - 1, new_size - 1) if aligns_corners else (size, new_size)


def _nearest_indices(operator: Operator, size: int, new_size: int) -> Array:
    """TFLite Micro finds them in float32."""
    length, new_length = map(np.float32, _ratio(operator, size, new_size))
    centers = np.arange(new_size, dtype=np.float32) + (0.5 if operator.options.get("half_pixel_centers") else 0)
    positions = (centers * (length / new_length)).astype(np.float64)
    return np.minimum(positions + (0.5 if operator.options.get("align_corners") else 0), size - 1).astype(np.int64)


def _bilinear_positions(operator: Operator, size: int, new_size: int) -> Array:
    length, new_length = _ratio(operator, size, new_size)
    step = (length * _ONE + new_length // 2) // new_length
    return np.arange(new_size) * step + (step // 2 - _ONE // 2 if operator.options.get("half_pixel_centers") else 0)


def _by_axis(operator: Operator, find: Callable[[Operator, int, int], Array]) -> tuple[Array, Array]:
    shape, new_shape = operand(operator, 0).shape, operator.outputs[0].shape
    require(len(shape) == len(new_shape) == 4, "has no picture for its input")
    require(max(*shape[1:3], *new_shape[1:3]) <= LONGEST_RESAMPLED, f"has a side of more than {LONGEST_RESAMPLED:,}")
    return find(operator, shape[1], new_shape[1]), find(operator, shape[2], new_shape[2])


def _resampled(build: Builder, operator: Operator, rows: Array, columns: Array) -> graph.Tensor:
    positions = (build.constant(axis.astype(np.int32)) for axis in (rows, columns))
    source = build.value(in_int8(operand(operator, 0)))
    return build.call("ptekiln::resample.out", operator.outputs[0].shape, source, *positions)


def _bilinear(build: Builder, operator: Operator) -> list[graph.Tensor]:
    return [_resampled(build, operator, *_by_axis(operator, _bilinear_positions))]


def _repeats_evenly(indices: Array, size: int) -> bool:
    return np.array_equal(indices, np.arange(size).repeat(len(indices) // size))


def _nearest(build: Builder, operator: Operator) -> list[graph.Tensor]:
    """A whole factor is a copy. Any other is an interpolation that always meets a pixel."""
    rows, columns = _by_axis(operator, _nearest_indices)
    batches, height, width, channels = (source := operand(operator, 0)).shape
    if not (_repeats_evenly(rows, height) and _repeats_evenly(columns, width)):
        return [_resampled(build, operator, rows * _ONE, columns * _ONE)]
    pixels = build.view(build.value(source), [batches * height, 1, width, 1, channels])
    repeated = build.expanded(pixels, [batches * height, len(rows) // height, width, len(columns) // width, channels])
    return [build.view(repeated, [batches, len(rows), len(columns), channels])]


TRANSLATIONS: dict[str, Translation] = {"RESIZE_BILINEAR": _bilinear, "RESIZE_NEAREST_NEIGHBOR": _nearest}
