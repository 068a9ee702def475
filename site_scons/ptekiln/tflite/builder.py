"""A program's calls, as a model's operators are translated one by one."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ptekiln.base.units import MIB, format_size
from ptekiln.program import graph
from ptekiln.program.graph import DelegateCall, KernelCall, Value
from ptekiln.tensors.arrays import Array, from_memory
from ptekiln.tensors.spec import ELEMENT_TYPES, TensorSpec
from ptekiln.tflite.model import Tensor

_LARGEST_VALUE = 256 * MIB
_LARGEST_STATE = 16 * MIB  # of all variables, whose first values the program holds
_MOST_PIECES = 256  # of one gather, each of which is a call
_PADDED_AXES = 4  # that the int8 kernel takes


class UnsupportedError(Exception):
    """Its text follows the operator's name, as in "has int16 inputs"."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise UnsupportedError(problem)


class Builder:
    """Until the program's memory is planned, a tensor's offset is only a number that tells it from the others."""

    def __init__(self) -> None:
        self.calls: list[KernelCall | DelegateCall] = []
        self.payloads: list[bytes] = []
        self.state: list[graph.Tensor] = []
        self.planned_size = 0  # if no tensor took the place of another
        self._values: dict[Tensor, graph.Tensor] = {}
        self._count = 0

    def new(self, shape: Sequence[int], dtype: str = "int8") -> graph.Tensor:
        spec = _spec(dtype, shape)
        self._count += 1
        self.planned_size += spec.size if dtype in ELEMENT_TYPES else 0
        return graph.Tensor(spec, buffer=0, offset=self._count)

    def constant(self, values: Array) -> graph.Tensor:
        return graph.Tensor(_spec(values.dtype.name, values.shape), constant=values.tobytes())

    def value(self, tensor: Tensor) -> graph.Tensor:
        """A variable starts as zeros, which in int8 is its zero point."""
        if tensor not in self._values:
            if tensor.is_variable:
                level = tensor.zero_point if tensor.dtype == "int8" else 0
                self._values[tensor] = self.variable(tensor.shape, tensor.dtype, level)
            else:
                require(tensor.data is not None, f"reads {tensor.title}, which nothing has written")
                self._values[tensor] = self.constant(np.asarray(tensor.data))
        return self._values[tensor]

    def variable(self, shape: Sequence[int], dtype: str, level: int) -> graph.Tensor:
        made = self.new(shape, dtype)
        size = sum(tensor.spec.size for tensor in (*self.state, made))
        require(size <= _LARGEST_STATE, f"brings the model's state to more than {format_size(_LARGEST_STATE)}")
        self.state.append(replace(made, initial=np.full(shape, level, dtype).tobytes()))
        return self.state[-1]

    def assign(self, variable: graph.Tensor, value: graph.Tensor) -> None:
        source = self.view(value, variable.spec.shape)
        self.calls.append(KernelCall("aten::copy_", (variable, source, False, variable)))

    def bind(self, tensor: Tensor, value: graph.Tensor) -> None:
        made, wanted = value.spec, _spec(tensor.dtype, tensor.shape)
        require((made.dtype, made.shape) == (wanted.dtype, wanted.shape), f"gives {made}, and the file has {wanted}")
        self._values[tensor] = value

    def call(self, operator: str, shape: Sequence[int], *arguments: Value, dtype: str = "int8") -> graph.Tensor:
        """`arguments` are those of the operator's schema, up to its `out`."""
        result = self.new(shape, dtype)
        require(0 < result.spec.size <= _LARGEST_VALUE, f"makes {result.spec}, which is empty or too large")
        self.calls.append(KernelCall(operator, (*arguments, result, result)))
        return result

    def scratch(self) -> graph.Tensor:
        """For the schemas that have one. Our kernels use none."""
        return self.new([1], "uint8")

    def view(self, value: graph.Tensor, shape: Sequence[int]) -> graph.Tensor:
        if value.spec.shape == tuple(shape):
            return value
        require(math.prod(shape) == value.spec.elements, f"reshapes {value.spec} to {list(shape)}")
        if value.constant is not None:
            return replace(value, spec=_spec(value.spec.dtype, shape))
        return self._moved("aten::view_copy.out", shape, value, tuple(map(int, shape)))

    def copied(self, value: graph.Tensor) -> graph.Tensor:
        return self._moved("aten::view_copy.out", value.spec.shape, value, value.spec.shape)

    def permuted(self, value: graph.Tensor, order: Sequence[int]) -> graph.Tensor:
        require(sorted(order) == list(range(len(value.spec.shape))), "does not name each axis once")
        shape = [value.spec.shape[axis] for axis in order]
        long_axes = [axis for axis in order if value.spec.shape[axis] > 1]
        if long_axes == sorted(long_axes):
            return self.view(value, shape)
        if value.constant is not None:
            return self.constant(from_memory(value.constant, value.spec).transpose(order))
        return self._moved("aten::permute_copy.out", shape, value, tuple(order))

    def expanded(self, value: graph.Tensor, shape: Sequence[int]) -> graph.Tensor:
        require(np.broadcast_shapes(value.spec.shape, shape) == tuple(shape), f"cannot broadcast {value.spec}")
        if math.prod(shape) == value.spec.elements:
            return self.view(value, shape)
        return self._moved("aten::expand_copy.out", shape, value, tuple(shape), False)

    def joined(self, parts: Sequence[graph.Tensor], axis: int) -> graph.Tensor:
        first = parts[0].spec
        others = {(part.spec.dtype, _with_size(part.spec.shape, axis, 0)) for part in parts}
        require(len(others) == 1, "joins tensors whose types or shapes do not agree")
        if len(parts) == 1:
            return parts[0]
        shape = _with_size(first.shape, axis, sum(part.spec.shape[axis] for part in parts))
        return self.call("aten::cat.out", shape, tuple(parts), axis, dtype=first.dtype)

    def sliced(self, value: graph.Tensor, axis: int, start: int, size: int, step: int = 1) -> graph.Tensor:
        shape = list(value.spec.shape)
        require(start >= 0 and size > 0 and start + (size - 1) * step < shape[axis], "reads past its input")
        if size == shape[axis]:
            return value
        end, shape[axis] = min(start + size * step, shape[axis]), size
        return self._moved("aten::slice_copy.Tensor_out", shape, value, axis, start, end, step)

    def gathered(self, value: graph.Tensor, axis: int, indices: Sequence[int]) -> graph.Tensor:
        """With a slice for each run of indices that rise evenly."""
        runs: list[range] = []
        for index in indices:
            last = runs[-1] if runs else range(0)
            if last and index > last[-1] and (len(last) == 1 or index == last[-1] + last.step):
                runs[-1] = range(last.start, index + 1, index - last[-1])
            else:
                runs.append(range(index, index + 1))
                require(len(runs) <= _MOST_PIECES, f"takes more than {_MOST_PIECES} separate pieces of an axis")
        return self.joined([self.sliced(value, axis, run.start, len(run), run.step) for run in runs], axis)

    def padded(self, value: graph.Tensor, widths: Sequence[Sequence[int]], level: float) -> graph.Tensor:
        """`widths` has what goes before and after, for each axis."""
        flat = tuple(int(width) for pair in reversed(widths) for width in pair)
        shape = [size + before + after for size, (before, after) in zip(value.spec.shape, widths, strict=True)]
        require(min(flat, default=0) >= 0, "pads by a negative amount")
        if not any(flat):
            return value
        filler = self.constant(np.array([level], value.spec.dtype))
        if value.spec.dtype == "int8" and len(shape) <= _PADDED_AXES:
            return self._moved("aten::constant_pad_nd.out", shape, value, flat, int(level))
        for axis, pair in enumerate(widths):
            before, after = (
                [self.expanded(filler, _with_size(value.spec.shape, axis, width))] if width else [] for width in pair
            )
            value = self.joined([*before, value, *after], axis)
        return value

    def looked_up(self, value: graph.Tensor, table: Array) -> graph.Tensor:
        """`table` has the result for each level from -128 to 127."""
        if np.array_equal(table, np.arange(-128, 128)):
            return value
        levels = self.constant(table.astype(np.int8))
        return self.call("cortex_m::quantized_activation.out", value.spec.shape, value, levels)

    def clamped(self, value: graph.Tensor, limits: tuple[int, int]) -> graph.Tensor:
        """For an operator whose kernel has no limits of its own."""
        return self.looked_up(value, np.arange(-128, 128).clip(*limits))

    def _moved(self, operator: str, shape: Sequence[int], value: graph.Tensor, *arguments: Value) -> graph.Tensor:
        return self.call(operator, shape, value, *arguments, dtype=value.spec.dtype)


def _with_size(shape: Sequence[int], axis: int, size: int) -> tuple[int, ...]:
    return *shape[:axis], size, *shape[axis + 1 :]


def _spec(dtype: str, shape: Sequence[int]) -> TensorSpec:
    return TensorSpec(dtype, tuple(map(int, shape)), tuple(range(len(shape))))
