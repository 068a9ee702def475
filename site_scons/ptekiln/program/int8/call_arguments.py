"""A kernel call's arguments by their types. A `.pte` may be anyone's, so each is checked as lite checks it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ptekiln.program.graph import KernelCall, Tensor, Value
from ptekiln.program.int8.layers import Levels, Scale, Shape, UnsupportedLayerError
from ptekiln.tensors.arrays import Array, from_memory

MOST_ELEMENTS = 1 << 28  # KILN_INT8_MOST_ELEMENTS
_INT32_MAX = (1 << 31) - 1


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise UnsupportedLayerError(otherwise)


def bounded(value: Value, low: int, high: int) -> int:
    if not isinstance(value, int) or not low <= value <= high:
        raise UnsupportedLayerError(f"has {value!r:.40} where an integer from {low} to {high} belongs")
    return int(value)


def checked_scale(multiplier: Value, shift: Value) -> Scale:
    return Scale(bounded(multiplier, -_INT32_MAX, _INT32_MAX), bounded(shift, -127, 30))


def stored_as(tensor: Tensor, order: Sequence[int] | None = None) -> Shape:
    """Its sizes in this order of its axes, in which it must lie in memory. Without one, that is their own order."""
    shape = tensor.spec.shape
    order = range(len(shape)) if order is None else order
    require(len(order) == len(shape), f"needs {len(order)} axes, and has {tensor.spec}")
    wanted, actual = ([axis for axis in axes if shape[axis] > 1] for axes in (order, tensor.spec.dim_order))
    require(wanted == actual, f"needs {tensor.spec} in the dim order {list(order)}, not {list(tensor.spec.dim_order)}")
    return tuple(shape[axis] for axis in order)


@dataclass(frozen=True)
class Arguments:
    call: KernelCall

    def __getitem__(self, index: int) -> Value:
        require(max(index, 0) < len(self.call.arguments), "has too few arguments")
        return self.call.arguments[index]

    def tensor(self, index: int, dtypes: Sequence[str] = ("int8",)) -> Tensor:
        tensor = self[index]
        if not isinstance(tensor, Tensor):
            raise UnsupportedLayerError(f"has no tensor as argument {index}")
        require(tensor.spec.dtype in dtypes, f"takes {' or '.join(dtypes)}, not {tensor.spec}")
        require(0 < tensor.spec.elements <= MOST_ELEMENTS, f"has {tensor.spec}, which is empty or too large")
        return tensor

    def constant(self, index: int, dtype: str, rank: int | None = None) -> Array:
        tensor = self.tensor(index, [dtype])
        if tensor.constant is None:
            raise UnsupportedLayerError(f"needs a constant as argument {index}, and the program computes it")
        stored_as(tensor, None if rank is None else range(rank))
        return from_memory(tensor.constant[: tensor.spec.size], tensor.spec)

    def by_channel(self, index: int, channels: int) -> Array:
        values = self.constant(index, "int32").ravel()
        require(len(values) == channels, f"has {len(values)} values for {channels} channels in argument {index}")
        return values

    def biases(self, index: int, channels: int) -> Array | None:
        return None if self[index] is None else self.by_channel(index, channels)

    def integers(self, index: int, low: int = 0, high: int = MOST_ELEMENTS) -> tuple[int, ...]:
        items = self[index]
        if not isinstance(items, tuple):
            raise UnsupportedLayerError(f"has no list as argument {index}")
        return tuple(bounded(item, low, high) for item in items)

    def pair(self, index: int, low: int, if_empty: tuple[int, ...] = ()) -> tuple[int, ...]:
        """For rows and columns, from a list that may have one value for both."""
        items = self.integers(index, low) or if_empty
        require(len(items) in (1, 2), f"has {len(items)} values for rows and columns in argument {index}")
        return items[0], items[-1]

    def real(self, index: int) -> float:
        value = self[index]
        if not isinstance(value, int | float) or not math.fabs(value) <= float(np.finfo(np.float32).max):
            raise UnsupportedLayerError(f"has no finite number as argument {index}")
        return float(value)

    def level(self, index: int, dtype: str = "int8") -> int:
        return bounded(self[index], np.iinfo(dtype).min, np.iinfo(dtype).max)

    def offset(self, index: int) -> int:
        """The zero point, from an argument that is its negative."""
        return -bounded(self[index], -127, 128)

    def scale(self, index: int) -> Scale:
        """From this argument and the next."""
        return checked_scale(self[index], self[index + 1])

    def levels(self, zero_point: int, low: int, high: int) -> Levels:
        return Levels(self.level(zero_point), self.level(low), bounded(self[high], self.level(low), 127))
