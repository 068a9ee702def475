"""Sums, means and extremes along some axes."""

import math

import numpy as np

from ptekiln.program import graph
from ptekiln.program.int8.layers import Scale
from ptekiln.tflite.builder import Builder, require
from ptekiln.tflite.model import Operator
from ptekiln.tflite.operators.activations import LEVELS
from ptekiln.tflite.operators.operands import Translation, as_scale, axis_of, in_int8, integers, operand

_MOST_SUMMED = 1 << 23  # beyond which a sum can overflow


def _axes(operator: Operator) -> list[int]:
    return sorted({axis_of(number, len(operand(operator, 0).shape)) for number in integers(operator, 1)})


def _lanes(shape: tuple[int, ...], axis: int) -> tuple[int, int, int]:
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def _divided(scale: Scale, count: int) -> Scale:
    """TFLite Micro rounds the multiplier down."""
    bits = min(count.bit_length() - 1, 31 + scale.shift)
    return Scale((scale.multiplier << bits) // count, scale.shift - bits)


def _sum(build: Builder, operator: Operator) -> list[graph.Tensor]:
    """A linear layer whose weights are all 1."""
    source, result, axes = in_int8(operand(operator, 0)), in_int8(operator.outputs[0]), _axes(operator)
    count, scale = math.prod(source.shape[axis] for axis in axes), as_scale(source.scale / result.scale)
    require(count <= _MOST_SUMMED, f"adds up more than {_MOST_SUMMED:,} values")
    multiplier, shift = _divided(scale, count) if operator.kind == "MEAN" else scale
    kept, rows = [axis for axis in range(len(source.shape)) if axis not in axes], source.elements // count
    matrix = build.view(build.permuted(build.value(source), [*kept, *axes]), [rows, count])
    tensors = matrix, build.constant(np.ones((1, count), np.int8)), build.constant(np.zeros(1, np.int32)), None
    scaling = -source.zero_point, 0, result.zero_point, (multiplier,), (shift,), 127, -128
    return [build.view(build.call("cortex_m::quantized_linear.out", [rows, 1], *tensors, *scaling), result.shape)]


def _reversed_if(build: Builder, value: graph.Tensor, condition: bool) -> graph.Tensor:
    """The least level becomes the greatest, and the other way round."""
    return build.looked_up(value, ~LEVELS) if condition else value


def _extreme(build: Builder, operator: Operator) -> list[graph.Tensor]:
    """A pool for each axis."""
    source, result = in_int8(operand(operator, 0)), in_int8(operator.outputs[0])
    is_least, shape = operator.kind == "REDUCE_MIN", list(source.shape)
    value = _reversed_if(build, build.value(source), is_least)
    for axis in _axes(operator):
        outer, length, inner = _lanes(tuple(shape), axis)
        window = build.view(value, [1, outer, length, inner]), (1, length), (1, 1), (0, 0), (1, 1), False
        value = build.call("cortex_m::quantized_max_pool2d_nhwc.out", [1, outer, 1, inner], *window, 0, 0, -128, 127)
        shape[axis] = 1
    return [build.view(_reversed_if(build, value, is_least), result.shape)]


def _index_of_extreme(build: Builder, operator: Operator) -> list[graph.Tensor]:
    source, result, (axis,) = in_int8(operand(operator, 0)), operator.outputs[0], _axes(operator)
    require(result.dtype == "int32", f"gives {result.dtype}, and its kernel gives int32")
    outer, length, inner = _lanes(source.shape, axis)
    lanes = build.view(_reversed_if(build, build.value(source), operator.kind == "ARG_MIN"), [outer, length, inner])
    return [build.view(build.call("ptekiln::arg_max.out", [outer, inner], lanes, dtype="int32"), result.shape)]


TRANSLATIONS: dict[str, Translation] = {
    **dict.fromkeys(("SUM", "MEAN"), _sum),
    **dict.fromkeys(("REDUCE_MAX", "REDUCE_MIN"), _extreme),
    **dict.fromkeys(("ARG_MAX", "ARG_MIN"), _index_of_extreme),
}
