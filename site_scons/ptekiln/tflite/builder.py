"""A program's calls, as a model's operators are translated one by one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ptekiln.program import graph
from ptekiln.program.graph import DelegateCall, KernelCall, Value
from ptekiln.tensors.arrays import Array
from ptekiln.tensors.spec import TensorSpec
from ptekiln.tflite.model import Tensor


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
        self._values: dict[Tensor, graph.Tensor] = {}
        self._count = 0

    def new(self, shape: Sequence[int], dtype: str = "int8") -> graph.Tensor:
        self._count += 1
        return graph.Tensor(_spec(dtype, shape), buffer=0, offset=self._count)

    def constant(self, values: Array) -> graph.Tensor:
        return graph.Tensor(_spec(values.dtype.name, values.shape), constant=values.tobytes())

    def value(self, tensor: Tensor | None) -> graph.Tensor:
        """A variable starts as zeros, which in int8 is its zero point."""
        require(tensor, "lacks an input")
        assert tensor
        if tensor not in self._values:
            require(tensor.is_variable or tensor.data is not None, f"reads {tensor.title}, which nothing has written")
            if tensor.is_variable:
                initial = np.full(tensor.shape, tensor.zero_point * (tensor.dtype == "int8"), tensor.dtype).tobytes()
                self.state.append(replace(self.new(tensor.shape, tensor.dtype), initial=initial))
            self._values[tensor] = self.state[-1] if tensor.is_variable else self.constant(np.asarray(tensor.data))
        return self._values[tensor]

    def bind(self, tensor: Tensor, value: graph.Tensor) -> None:
        made, wanted = value.spec, _spec(tensor.dtype, tensor.shape)
        require((made.dtype, made.shape) == (wanted.dtype, wanted.shape), f"gives {made}, and the file has {wanted}")
        self._values[tensor] = value

    def call(self, operator: str, shape: Sequence[int], *arguments: Value, dtype: str = "int8") -> graph.Tensor:
        """`arguments` are those of the operator's schema, up to its `out`."""
        result = self.new(shape, dtype)
        self.calls.append(KernelCall(operator, (*arguments, result, result)))
        return result

    def scratch(self) -> graph.Tensor:
        """For the schemas that have one. Our kernels use none."""
        return self.new([1], "uint8")

    def view(self, value: graph.Tensor, shape: Sequence[int]) -> graph.Tensor:
        if value.spec.shape == tuple(shape):
            return value
        require(np.prod(shape) == value.spec.elements, f"reshapes {value.spec} to {list(shape)}")
        return self.call("aten::view_copy.out", shape, value, tuple(shape), dtype=value.spec.dtype)

    def sliced(self, value: graph.Tensor, axis: int, start: int, size: int, step: int = 1) -> graph.Tensor:
        shape = list(value.spec.shape)
        require(start >= 0 and size > 0 and start + (size - 1) * step < shape[axis], "reads past its input")
        if size == shape[axis]:
            return value
        end, shape[axis] = min(start + size * step, shape[axis]), size
        return self.call("aten::slice_copy.Tensor_out", shape, value, axis, start, end, step, dtype=value.spec.dtype)

    def padded(self, value: graph.Tensor, widths: Sequence[Sequence[int]], level: int) -> graph.Tensor:
        """`widths` has what goes before and after, for each axis."""
        flat = tuple(int(width) for pair in reversed(widths) for width in pair)
        if not any(flat):
            return value
        shape = [size + sum(pair) for size, pair in zip(value.spec.shape, widths, strict=True)]
        return self.call("aten::constant_pad_nd.out", shape, value, flat, level, dtype=value.spec.dtype)

    def looked_up(self, value: graph.Tensor, table: Array) -> graph.Tensor:
        """`table` has the result for each level from -128 to 127."""
        if np.array_equal(table, np.arange(-128, 128)):
            return value
        levels = self.constant(table.astype(np.int8))
        return self.call("cortex_m::quantized_activation.out", value.spec.shape, value, levels)

    def clamped(self, value: graph.Tensor, limits: tuple[int, int]) -> graph.Tensor:
        """For an operator whose kernel has no limits of its own."""
        return self.looked_up(value, np.arange(-128, 128).clip(*limits))


def _spec(dtype: str, shape: Sequence[int]) -> TensorSpec:
    return TensorSpec(dtype, tuple(map(int, shape)), tuple(range(len(shape))))
