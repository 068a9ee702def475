"""Elementwise arithmetic, and softmax."""

import math

import numpy as np

from ptekiln.program import graph
from ptekiln.program.graph import Value
from ptekiln.tflite.builder import Builder, require
from ptekiln.tflite.model import Operator, Tensor
from ptekiln.tflite.operators.activations import LEVELS, rescaled
from ptekiln.tflite.operators.operands import Translation, as_scale, in_int8, limits_of, operand

_SUM_HEADROOM = 20  # bits by which both operands are shifted first
_SQUARE_HEADROOM = 7
_SOFTMAX_FRACTION = 26  # bits of a difference from the largest input


def _operands(operator: Operator) -> tuple[Tensor, Tensor, Tensor]:
    """With the result."""
    return in_int8(operand(operator, 0)), in_int8(operand(operator, 1)), in_int8(operator.outputs[0])


def _scaled(value: graph.Tensor, zero_point: int, factor: float) -> tuple[Value, ...]:
    return value, zero_point, *as_scale(factor)


def _add(build: Builder, operator: Operator) -> list[graph.Tensor]:
    first, second, result = _operands(operator)
    common, sign = 2 * max(first.scale, second.scale), -1 if operator.kind == "SUB" else 1
    arguments = (
        *_scaled(build.value(first), first.zero_point, first.scale / common),
        *_scaled(build.value(second), second.zero_point, sign * second.scale / common),
        *(result.zero_point, *as_scale(common / (result.scale * 2**_SUM_HEADROOM)), *limits_of(operator)),
    )
    return [build.call("cortex_m::quantized_add.out", result.shape, *arguments)]


def _squared_difference(build: Builder, operator: Operator) -> list[graph.Tensor]:
    first, second, result = _operands(operator)
    common = 2 * max(first.scale, second.scale)
    arguments = (
        *_scaled(build.value(first), first.zero_point, first.scale / common),
        *_scaled(build.value(second), second.zero_point, second.scale / common),
        *(result.zero_point, *as_scale(common**2 / (result.scale * 4**_SQUARE_HEADROOM)), -128, 127),
    )
    return [build.call("ptekiln::squared_difference.out", result.shape, *arguments)]


def _product(build: Builder, operator: Operator, first_value: graph.Tensor) -> graph.Tensor:
    first, second, result = _operands(operator)
    factors = first_value, first.zero_point, build.value(second), second.zero_point
    scale = as_scale(first.scale * second.scale / result.scale)
    return build.call("cortex_m::quantized_mul.out", result.shape, *factors, result.zero_point, *scale)


def _multiply(build: Builder, operator: Operator) -> list[graph.Tensor]:
    return [build.clamped(_product(build, operator, build.value(operand(operator, 0))), limits_of(operator))]


def _prelu(build: Builder, operator: Operator) -> list[graph.Tensor]:
    """Each side of zero is scaled on its own. One of the two is always zero, so their sum loses nothing."""
    source, _, result = _operands(operator)
    value, zero_point = build.value(source), result.zero_point
    below = _product(build, operator, build.clamped(value, (-128, source.zero_point)))
    rising = rescaled(np.maximum(LEVELS - source.zero_point, 0), source.scale / result.scale)
    above = build.looked_up(value, (rising + zero_point).clip(-128, 127))
    halves = *_scaled(below, zero_point, 1 / 2), *_scaled(above, zero_point, 1 / 2)
    doubling = zero_point, *as_scale(2 / 2**_SUM_HEADROOM), -128, 127
    return [build.call("cortex_m::quantized_add.out", result.shape, *halves, *doubling)]


def _extremum(build: Builder, operator: Operator) -> list[graph.Tensor]:
    """TFLite Micro compares levels, whatever their scales."""
    first, second, result = _operands(operator)
    return [build.call(f"cortex_m::{operator.kind.lower()}.out", result.shape, build.value(first), build.value(second))]


def _softmax(build: Builder, operator: Operator) -> list[graph.Tensor]:
    source, result = in_int8(operand(operator, 0)), in_int8(operator.outputs[0])
    require((result.scale, result.zero_point) == (1 / 256, -128), "has an output whose scale is not 1/256")
    multiplier, shift = as_scale(min(operator.options["beta"] * source.scale * 2**_SOFTMAX_FRACTION, 2**31 - 1))
    least = -math.floor(math.ldexp(31, _SOFTMAX_FRACTION - shift))
    arguments = build.value(source), len(source.shape) - 1, source.zero_point, -128, multiplier, shift, least
    return [build.call("cortex_m::softmax.out", result.shape, *arguments)]


TRANSLATIONS: dict[str, Translation] = {
    **dict.fromkeys(("ADD", "SUB"), _add),
    "SQUARED_DIFFERENCE": _squared_difference,
    "MUL": _multiply,
    "PRELU": _prelu,
    **dict.fromkeys(("MINIMUM", "MAXIMUM"), _extremum),
    "SOFTMAX": _softmax,
}
