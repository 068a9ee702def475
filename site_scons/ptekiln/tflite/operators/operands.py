"""What the translations share: checked operands, and scales as TFLite turns them into integers."""

import math
from collections.abc import Callable

import numpy as np

from ptekiln.program import graph
from ptekiln.program.int8.layers import Scale
from ptekiln.tensors.arrays import Array
from ptekiln.tflite.builder import Builder, require
from ptekiln.tflite.model import Operator, Tensor

Translation = Callable[[Builder, Operator], list[graph.Tensor]]  # one result for each output

_ACTIVATIONS = {0: (None, None), 1: (0, None), 2: (-1, 1), 3: (0, 6)}  # none, RELU, RELU_N1_TO_1, RELU6
_MOST_INTEGERS = 1 << 16


def optional(operator: Operator, index: int) -> Tensor | None:
    return operator.inputs[index] if index < len(operator.inputs) else None


def operand(operator: Operator, index: int) -> Tensor:
    require(tensor := optional(operator, index), f"lacks input {index}")
    assert tensor
    return tensor


def in_int8(tensor: Tensor) -> Tensor:
    require(tensor.dtype == "int8", f"has {tensor.dtype} tensors, and the CPU's kernels take int8")
    require(len(tensor.scales) == 1 and tensor.scale > 0 and -128 <= tensor.zero_point < 128, "has no usable scale")
    return tensor


def fixed(tensor: Tensor, dtype: str | None = None) -> Array:
    require(tensor.data is not None, f"needs {tensor.title} to be a constant")
    require(dtype in (None, tensor.dtype), f"has {tensor.title} in {tensor.dtype}, and its kernel takes {dtype}")
    return np.asarray(tensor.data)


def integers(operator: Operator, index: int) -> list[int]:
    """Of a constant operand such as a shape or a list of axes."""
    values = fixed(operand(operator, index))
    require(values.dtype.kind == "i", f"has {values.dtype} as input {index}, where integers belong")
    require(values.size <= _MOST_INTEGERS, f"has more than {_MOST_INTEGERS:,} integers as input {index}")
    return list(map(int, values.flat))


def axis_of(number: int, rank: int) -> int:
    require(-rank <= number < rank, f"names axis {number} of {rank}")
    return number % rank


def single(real: float) -> float:
    """Where TFLite Micro computes a scale in float32."""
    with np.errstate(over="ignore"):
        return float(np.float32(real))


def round_away(value: float) -> int:
    """C's `round`."""
    return int(math.copysign(math.floor(abs(value) + 0.5), value))


def as_scale(real: float) -> Scale:
    fraction, shift = math.frexp(real)
    if (multiplier := round_away(fraction * 2**31)) == 2**31:
        multiplier, shift = multiplier // 2, shift + 1
    return Scale(0, 0) if shift < -31 else Scale(multiplier, shift)


def limits_of(operator: Operator) -> tuple[int, int]:
    """Of its fused activation, in the levels of its output."""
    activation = operator.options.get("fused_activation_function", 0)
    require(activation in _ACTIVATIONS, "has a fused activation other than a ReLU")
    return limits_in(in_int8(operator.outputs[0]), *_ACTIVATIONS[activation])


def limits_in(tensor: Tensor, low: int | None, high: int | None) -> tuple[int, int]:
    """From real numbers to the tensor's levels."""

    def level(bound: int | None, otherwise: int) -> int:
        if bound is None:
            return otherwise
        return tensor.zero_point + round_away(min(max(single(bound / tensor.scale), -256), 256))

    return max(level(low, -128), -128), min(level(high, 127), 127)
