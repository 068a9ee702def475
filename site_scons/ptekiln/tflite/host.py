"""Run an imported program in NumPy: the integer reference for the CPU's calls, and a function for the NPU's."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ptekiln.program.graph import DelegateCall, Graph, KernelCall, Tensor, Value
from ptekiln.program.int8 import reference
from ptekiln.program.int8.cortex_m import OPERATORS, layer_of
from ptekiln.tensors.arrays import Array, from_memory

RunPartition = Callable[[bytes, Sequence[Array]], Sequence[Array]]  # the inputs, then arrays like the outputs


def _pad(x: Array, flat: Sequence[int], value: int) -> Array:
    return np.pad(x, np.reshape(flat, (-1, 2))[::-1], constant_values=value)


def _slice(x: Array, axis: int, start: int, end: int, step: int) -> Array:
    return x[(*[slice(None)] * axis, slice(start, end, step))]


def _dequantize(x: Array, scale: float, zero_point: int, *_: object) -> Array:
    return (x.astype(np.float32) - zero_point) * np.float32(scale)


_OTHERS: dict[str, Callable[..., Array]] = {
    "aten::view_copy.out": np.reshape,
    "aten::slice_copy.Tensor_out": _slice,
    "aten::constant_pad_nd.out": _pad,
    "aten::permute_copy.out": np.transpose,
    "aten::expand_copy.out": lambda x, shape, _: np.broadcast_to(x, shape),
    "aten::cat.out": np.concatenate,
    "quantized_decomposed::dequantize_per_tensor.out": _dequantize,
}


class Host:
    """Like the device, it keeps the state from one run to the next. Tensors that share memory do not touch here."""

    def __init__(self, graph: Graph, run_partition: RunPartition) -> None:
        self._graph, self._run_partition = graph, run_partition
        self._arrays: dict[object, Array] = {}

    def __getitem__(self, tensor: Tensor) -> Array:
        if tensor.constant is not None or _key(tensor) not in self._arrays:
            return from_memory(tensor.constant or tensor.initial or bytes(tensor.spec.size), tensor.spec)
        return self._arrays[_key(tensor)]

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        for _ in self.calls(inputs):
            pass
        return [self[tensor] for tensor in self._graph.outputs]

    def calls(self, inputs: Sequence[Array]) -> Iterator[int]:
        """Yields how many it has made, from 0."""
        self._store(self._graph.inputs, inputs)
        yield 0
        for number, call in enumerate(self._graph.calls, 1):
            if isinstance(call, DelegateCall):
                made = self._run_partition(self._graph.payloads[call.partition], [self[one] for one in call.tensors])
                self._store(call.tensors[len(call.tensors) - len(made) :], made)
            else:
                self._run_kernel(call)
            yield number

    def _run_kernel(self, call: KernelCall) -> None:
        if call.operator in OPERATORS:
            layer, inputs, output = layer_of(call)
            given = [self[tensor].reshape(shape) for tensor, shape in zip(inputs, layer.input_shapes, strict=True)]
            self._store([output], [reference.run(layer, given)])
        elif call.operator == "aten::copy_":
            variable, source = call.arguments[:2]
            assert isinstance(variable, Tensor)
            self._store([variable], [self._argument(source)])
        else:
            *arguments, out, _ = call.arguments
            assert isinstance(out, Tensor)
            self._store([out], [_OTHERS[call.operator](*map(self._argument, arguments))])

    def _argument(self, value: Value) -> Any:
        if isinstance(value, tuple):
            return list(map(self._argument, value))
        return self[value] if isinstance(value, Tensor) else value

    def _store(self, tensors: Sequence[Tensor], arrays: Sequence[Array]) -> None:
        for tensor, array in zip(tensors, arrays, strict=True):
            self._arrays[_key(tensor)] = np.asarray(array, tensor.spec.dtype).reshape(tensor.spec.shape)


def _key(tensor: Tensor) -> object:
    return tensor.offset, tensor.spec.dtype, tensor.spec.shape
