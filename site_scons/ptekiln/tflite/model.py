"""A `.tflite` as plain values."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ptekiln.tensors.arrays import Array
from ptekiln.tensors.spec import Quantization, TensorSpec

ETHOS_U = "ethos-u"  # the custom operator that Vela puts in place of what the NPU runs


@dataclass(frozen=True, eq=False)
class Tensor:
    index: int
    name: str
    dtype: str  # by NumPy's name, if it has one
    shape: tuple[int, ...]
    scales: tuple[float, ...]  # one, or one for each channel, or none
    zero_points: tuple[int, ...]
    data: Array | None  # of a constant
    is_variable: bool  # it keeps its value from one run to the next
    offset: int  # in the NPU's scratch, or -1

    @property
    def scale(self) -> float:
        return self.scales[0]

    @property
    def zero_point(self) -> int:
        return self.zero_points[0] if self.zero_points else 0

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def spec(self) -> TensorSpec:
        is_quantized = self.scales and not self.dtype.startswith("float")
        quantization = Quantization(self.scale, self.zero_point) if is_quantized else None
        return TensorSpec(self.dtype, self.shape, tuple(range(len(self.shape))), quantization)

    @property
    def title(self) -> str:
        return self.name or f"tensor {self.index}"


@dataclass(frozen=True, eq=False)
class Operator:
    index: int
    kind: str  # as in "CONV_2D", or a custom operator's name
    inputs: tuple[Tensor | None, ...]  # an optional one may be left out
    outputs: tuple[Tensor, ...]
    options: Mapping[str, Any]  # by the schema's names, as in "stride_w"

    @property
    def title(self) -> str:
        return f"{self.kind} (operator {self.index}, which writes {self.outputs[0].title})"


@dataclass(frozen=True)
class Model:
    operators: tuple[Operator, ...]
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]

    @property
    def is_compiled(self) -> bool:
        return any(operator.kind == ETHOS_U for operator in self.operators)

    def grid_of(self, tensor: Tensor) -> Tensor:
        """For a float input, what it is quantized to."""
        readers = (one.outputs[0] for one in self.operators if one.kind == "QUANTIZE" and one.inputs[0] is tensor)
        return next(readers, tensor) if tensor.dtype.startswith("float") else tensor
