"""Elementwise arithmetic, and softmax."""

import math

from ptekiln.program import graph
from ptekiln.tflite.builder import Builder, require
from ptekiln.tflite.model import Operator
from ptekiln.tflite.operators.operands import Translation, as_scale, in_int8, limits_of, operand

_SUM_HEADROOM = 20  # bits by which both operands are shifted first
_SOFTMAX_FRACTION = 26  # bits of a difference from the largest input


def _add(build: Builder, operator: Operator) -> list[graph.Tensor]:
    first, second, result = map(in_int8, (operand(operator, 0), operand(operator, 1), operator.outputs[0]))
    common = 2 * max(first.scale, second.scale)
    multiplier, shift = as_scale(second.scale / common)
    arguments = (
        *(build.value(first), first.zero_point, *as_scale(first.scale / common)),
        *(build.value(second), second.zero_point, -multiplier if operator.kind == "SUB" else multiplier, shift),
        *(result.zero_point, *as_scale(common / (result.scale * 2**_SUM_HEADROOM)), *limits_of(operator)),
    )
    return [build.call("cortex_m::quantized_add.out", result.shape, *arguments)]


def _softmax(build: Builder, operator: Operator) -> list[graph.Tensor]:
    source, result = in_int8(operand(operator, 0)), in_int8(operator.outputs[0])
    require((result.scale, result.zero_point) == (1 / 256, -128), "has an output whose scale is not 1/256")
    multiplier, shift = as_scale(min(operator.options["beta"] * source.scale * 2**_SOFTMAX_FRACTION, 2**31 - 1))
    least = -math.floor(math.ldexp(31, _SOFTMAX_FRACTION - shift))
    arguments = build.value(source), len(source.shape) - 1, source.zero_point, -128, multiplier, shift, least
    return [build.call("cortex_m::softmax.out", result.shape, *arguments)]


TRANSLATIONS: dict[str, Translation] = {"ADD": _add, "SUB": _add, "SOFTMAX": _softmax}
