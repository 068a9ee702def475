"""What a tensor looks like in memory, without its data."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self


class ElementType(NamedTuple):
    code: int  # ExecuTorch's ScalarType
    size: int
    c_type: str


# By NumPy's names.
ELEMENT_TYPES = {
    "uint8": ElementType(0, 1, "uint8_t"),
    "int8": ElementType(1, 1, "int8_t"),
    "int16": ElementType(2, 2, "int16_t"),
    "int32": ElementType(3, 4, "int32_t"),
    "int64": ElementType(4, 8, "int64_t"),
    "float16": ElementType(5, 2, "uint16_t"),
    "float32": ElementType(6, 4, "float"),
    "float64": ElementType(7, 8, "double"),
    "bool": ElementType(11, 1, "bool"),
}
# NumPy has no bfloat16, so it may occur only inside a program.
STORED_TYPES = ELEMENT_TYPES | {"bfloat16": ElementType(15, 2, "uint16_t")}


CHANNELS_LAST = (0, 2, 3, 1)


class Quantization(NamedTuple):
    """A stored integer stands for `(integer - zero_point) * scale`."""

    scale: float
    zero_point: int


@dataclass(frozen=True)
class TensorSpec:
    dtype: str
    shape: tuple[int, ...]
    dim_order: tuple[int, ...]  # the axes from outermost to innermost
    quantization: Quantization | None = None  # of a program's input or output under io=int8
    name: str = field(default="", compare=False)  # of an input or output, if the model has one

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        quantization = Quantization(*fields["quantization"]) if fields.get("quantization") else None
        return cls(
            fields["dtype"], tuple(fields["shape"]), tuple(fields["dim_order"]), quantization, fields.get("name", "")
        )

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def size(self) -> int:
        return self.elements * STORED_TYPES[self.dtype].size

    @property
    def stored_shape(self) -> tuple[int, ...]:
        return tuple(self.shape[axis] for axis in self.dim_order)

    @property
    def as_given(self) -> Self:
        """What users' values are before they are quantized."""
        return replace(self, dtype="float32", quantization=None) if self.quantization else self

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"
