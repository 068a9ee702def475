"""Between floats and levels, and from one scale to another."""

import numpy as np

from ptekiln.program import graph
from ptekiln.tensors.spec import ELEMENT_TYPES
from ptekiln.tflite.builder import Builder, require
from ptekiln.tflite.model import Operator, Tensor
from ptekiln.tflite.operators.activations import LEVELS, rescaled
from ptekiln.tflite.operators.operands import Translation, operand

_BYTES = ("int8", "uint8")


def _limits(tensor: Tensor) -> tuple[int, int]:
    low, high = int(np.iinfo(tensor.dtype).min), int(np.iinfo(tensor.dtype).max)
    require(len(tensor.scales) == 1 and tensor.scale > 0 and low <= tensor.zero_point <= high, "has no usable scale")
    return low, high


def _require_types(operator: Operator, sources: tuple[str, ...], results: tuple[str, ...]) -> None:
    source, result = operand(operator, 0).dtype, operator.outputs[0].dtype
    require(source in sources and result in results, f"has no kernel from {source} to {result}")


def _quantize(build: Builder, operator: Operator) -> list[graph.Tensor]:
    source, result = operand(operator, 0), operator.outputs[0]
    if source.dtype != "float32":
        return [_requantized(build, operator)]
    _require_types(operator, ("float32",), ("int8", "int16"))
    _limits(result)
    arguments = build.value(source), result.scale, result.zero_point
    return [build.call("ptekiln::quantize.out", result.shape, *arguments, dtype=result.dtype)]


def _requantized(build: Builder, operator: Operator) -> graph.Tensor:
    _require_types(operator, _BYTES, _BYTES)
    source, result = operand(operator, 0), operator.outputs[0]
    _, limits = _limits(source), _limits(result)
    centered = LEVELS.astype(source.dtype).astype(np.int64) - source.zero_point
    table = (rescaled(centered, source.scale / result.scale) + result.zero_point).clip(*limits)
    if source.dtype == result.dtype == "int8":
        return build.looked_up(build.value(source), table)
    arguments = build.value(source), build.constant(table.astype(result.dtype))
    return build.call("ptekiln::recode.out", result.shape, *arguments, dtype=result.dtype)


def _dequantize(build: Builder, operator: Operator) -> list[graph.Tensor]:
    _require_types(operator, (*_BYTES, "int16"), ("float32",))
    source = operand(operator, 0)
    low, high = _limits(source)
    arguments = build.value(source), source.scale, source.zero_point, low, high, ELEMENT_TYPES[source.dtype].code, None
    return [build.call("quantized_decomposed::dequantize_per_tensor.out", source.shape, *arguments, dtype="float32")]


TRANSLATIONS: dict[str, Translation] = {"QUANTIZE": _quantize, "DEQUANTIZE": _dequantize}
