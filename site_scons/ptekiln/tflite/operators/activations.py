"""Functions of one level, each as a table of what TFLite Micro gives for all 256."""

import math
from collections.abc import Callable

import numpy as np

from ptekiln.program import graph
from ptekiln.program.int8 import series
from ptekiln.program.int8.fixed_point import rounding_shift, scaled
from ptekiln.tensors.arrays import Array
from ptekiln.tflite.builder import Builder, require
from ptekiln.tflite.model import Operator, Tensor
from ptekiln.tflite.operators.operands import Translation, as_scale, in_int8, limits_in, operand, round_away, single

LEVELS = np.arange(-128, 128)

_SERIES_FRACTION = 27  # bits of the input of the logistic function and of tanh
_ROOT_FRACTION = 20

# From the input's levels less its zero point, the input and the result, to the result's levels before they are clamped.
_Function = Callable[[Array, Tensor, Tensor], Array]


def rescaled(values: Array, factor: float) -> Array:
    require(abs(factor) < 2**30, "has scales that are too far apart")
    return scaled(values, *as_scale(factor))


def _linear(x: Array, source: Tensor, result: Tensor) -> Array:
    return rescaled(x, single(source.scale / result.scale)) + result.zero_point


def _relu(x: Array, source: Tensor, result: Tensor) -> Array:
    return _linear(x, source, result).clip(*limits_in(result, 0, None))


def _relu_n1_to_1(x: Array, source: Tensor, result: Tensor) -> Array:
    return _linear(x, source, result).clip(*limits_in(result, -1, 1))


def _relu6(x: Array, source: Tensor, _: Tensor) -> Array:
    """TFLite Micro does not rescale here."""
    return (x + source.zero_point).clip(*limits_in(source, 0, 6))


def _abs(x: Array, source: Tensor, result: Tensor) -> Array:
    return _linear(np.abs(x), source, result)


def _saturating(function: Callable[[Array], Array], x: Array, source: Tensor, bits: int, zero_point: int) -> Array:
    """The result has `bits` of fraction, whatever scale the file gives it."""
    factor = source.scale * 2**_SERIES_FRACTION
    radius = math.floor(math.ldexp(15, _SERIES_FRACTION - as_scale(factor).shift))
    inside = function(scaled(np.where(np.abs(x) < radius, x, 0), *as_scale(factor)))
    return np.select([x <= -radius, x >= radius], [-128, 127], rounding_shift(inside, 31 - bits) + zero_point)


def _logistic(x: Array, source: Tensor, _: Tensor) -> Array:
    return _saturating(series.logistic, x, source, bits=8, zero_point=-128)


def _tanh(x: Array, source: Tensor, _: Tensor) -> Array:
    return _saturating(series.tanh, x, source, bits=7, zero_point=0)


def _elu(x: Array, source: Tensor, result: Tensor) -> Array:
    """In float32, step by step."""
    reals = (single(source.scale * level) for level in x.tolist())
    bent = (single(single(math.exp(real)) - 1) if real < 0 else real for real in reals)
    steps = [round_away(single(real * single(1 / result.scale))) for real in bent]
    return np.array(steps, np.int64) + result.zero_point


def _hard_swish(x: Array, source: Tensor, result: Tensor) -> Array:
    """In int16: the input times a ramp from 0 at -3 to 1 at 3."""

    def product(values: Array, multiplier: int) -> Array:
        return (values * min((multiplier + (1 << 15)) >> 16, 32767) + (1 << 14)) >> 15

    def shifted(values: Array, left: int) -> Array:
        return (values << min(left, 16)).clip(-32768, 32767)

    fine, step = x << 7, source.scale / 128
    output, ramp = as_scale(single(step / result.scale)), as_scale(single(step / (3 / 32768)))
    require(output.shift <= 0, "has scales that are too far apart")
    if ramp.shift > 0:
        slope = shifted(product(shifted(fine, ramp.shift - 1), ramp.multiplier), 1)
    else:
        slope = rounding_shift(product(fine, ramp.multiplier), -ramp.shift)
    gated = ((slope + (1 << 15)) >> 1) * product(fine, output.multiplier)
    return rounding_shift(np.sign(gated) * (np.abs(gated) >> 15), -output.shift) + result.zero_point


def _rsqrt(x: Array, source: Tensor, result: Tensor) -> Array:
    """TFLite Micro stops at a negative input. Here it gives the highest level, as zero does."""
    factor = 1 / single(single(math.sqrt(source.scale)) * result.scale)
    roots = rescaled(series.reciprocal_root(np.maximum(x, 1)), factor / 2**_ROOT_FRACTION)
    return np.where(x > 0, roots + result.zero_point, 127)


def _tabulated(function: _Function) -> Translation:
    def translate(build: Builder, operator: Operator) -> list[graph.Tensor]:
        source, result = in_int8(operand(operator, 0)), in_int8(operator.outputs[0])
        table = function(LEVELS - source.zero_point, source, result).clip(-128, 127)
        return [build.looked_up(build.value(source), table)]

    return translate


def _leaky_relu(build: Builder, operator: Operator) -> list[graph.Tensor]:
    def function(x: Array, source: Tensor, result: Tensor) -> Array:
        slope = single(single(source.scale * operator.options["alpha"]) / result.scale)
        leaked = (-1 if slope < 0 else 1) * rescaled(x, abs(slope)) + result.zero_point
        return np.where(x < 0, leaked, _linear(x, source, result))

    return _tabulated(function)(build, operator)


TRANSLATIONS: dict[str, Translation] = {
    "RELU": _tabulated(_relu),
    "RELU6": _tabulated(_relu6),
    "RELU_N1_TO_1": _tabulated(_relu_n1_to_1),
    "LEAKY_RELU": _leaky_relu,
    "ELU": _tabulated(_elu),
    "LOGISTIC": _tabulated(_logistic),
    "TANH": _tabulated(_tanh),
    "HARD_SWISH": _tabulated(_hard_swish),
    "ABS": _tabulated(_abs),
    "RSQRT": _tabulated(_rsqrt),
}
