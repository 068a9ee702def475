"""A program as a row of steps between buffers, which have no addresses yet."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ptekiln.program.graph import DelegateCall, Graph, KernelCall, Tensor, Value
from ptekiln.program.payload import SCRATCH_REGION, Payload, Port, is_npu_payload
from ptekiln.tensors.spec import TensorSpec

_UNUSED_PORT = -1
_NARROW = ("int8", "uint8", "int16")


class NeedsLiteError(Exception):
    """Its text says why, to follow "because"."""


@dataclass(eq=False)
class Buffer:
    size: int
    constant: bytes | None = None
    initial: bytes | None = None  # of state, which lasts from one inference to the next
    port: int | None = None  # the offset in scratch at which the NPU reads or writes it


class Copy(NamedTuple):
    source: Buffer
    target: Buffer


class Levels(NamedTuple):
    """The kernels' `kiln_levels`."""

    dtype: str
    factor: float
    zero_point: int
    lowest: int
    highest: int


class Conversion(NamedTuple):
    source: Buffer
    target: Buffer
    elements: int
    levels: Levels
    quantizes: bool


class NpuCall(NamedTuple):
    partition: int
    scratch_size: int
    inputs: list[Buffer]
    outputs: list[Buffer]


Step = Copy | Conversion | NpuCall


@dataclass(frozen=True)
class Steps:
    steps: list[Step]
    inputs: list[Buffer]
    outputs: list[Buffer]
    state: list[Buffer]
    partitions: list[Payload]


def steps_of(graph: Graph) -> Steps:
    """Raises NeedsLiteError for a program that does more than these steps can."""
    called = {call.operator for call in graph.calls if isinstance(call, KernelCall)}
    if others := sorted({_short_name(operator) for operator in called if _name(operator) not in _TRANSLATIONS}):
        raise NeedsLiteError(f"the CPU runs {', '.join(others)}")
    if not graph.payloads or not all(map(is_npu_payload, graph.payloads)):
        raise NeedsLiteError("nothing runs on an NPU")
    partitions, reader = list(map(Payload.unpack, graph.payloads)), _Reader(graph)
    inputs = [reader.written(tensor) for tensor in graph.inputs]
    for call in graph.calls:
        if isinstance(call, DelegateCall):
            _call_npu(reader, call, partitions[call.partition])
        else:
            _TRANSLATIONS[_name(call.operator)](reader, call)
    outputs = [reader.read(tensor) for tensor in graph.outputs]
    return Steps(reader.steps, inputs, outputs, list(reader.state.values()), partitions)


class _Reader:
    """A `.pte` knows its tensors by their place in its own arena. This follows which value each place holds."""

    def __init__(self, graph: Graph) -> None:
        self.steps: list[Step] = []
        self.state = {_place(tensor): Buffer(tensor.spec.size, initial=tensor.initial) for tensor in graph.state}
        self._held = dict(self.state)
        self._constants: dict[bytes, Buffer] = {}

    def read(self, value: Value) -> Buffer:
        tensor = _tensor(value)
        if tensor.constant is not None:
            return self._constants.setdefault(tensor.constant, Buffer(tensor.spec.size, constant=tensor.constant))
        if not (buffer := self._held.get(_place(tensor))) or buffer.size != tensor.spec.size:
            raise NeedsLiteError("the program reads a tensor that has no value yet")
        return buffer

    def written(self, value: Value) -> Buffer:
        place = _place(tensor := _tensor(value))
        self._held[place] = self.state.get(place) or Buffer(tensor.spec.size)
        return self._held[place]

    def move(self, source: Buffer, value: Value) -> None:
        """Only state is ever overwritten. Any other buffer can go by a second name, with no copy."""
        place = _place(_tensor(value))
        if source.initial is None and place not in self.state:
            self._held[place] = source
        elif self.state.get(place) is not source:
            self.steps.append(Copy(source, self.written(value)))


def _call_npu(reader: _Reader, call: DelegateCall, payload: Payload) -> None:
    """With a copy for every port. Those that the memory plan makes needless are dropped there."""
    given, taken = call.tensors[: len(payload.inputs)], call.tensors[len(payload.inputs) :]
    if len(taken) != len(payload.outputs):
        raise NeedsLiteError("a partition is called with another number of tensors than it has")
    before = [
        Copy(reader.read(tensor), _port(port, tensor, payload))
        for port, tensor in zip(payload.inputs, given, strict=True)
        if port.offset != _UNUSED_PORT
    ]
    after = [
        Copy(_port(port, tensor, payload), reader.written(tensor))
        for port, tensor in zip(payload.outputs, taken, strict=True)
    ]
    inputs, outputs = [copy.target for copy in before], [copy.source for copy in after]
    reader.steps += [*before, NpuCall(call.partition, payload.scratch_size, inputs, outputs), *after]


def _port(port: Port, tensor: Tensor, payload: Payload) -> Buffer:
    is_inside = port.region == SCRATCH_REGION and 0 <= port.offset <= payload.scratch_size - port.size
    if not is_inside or port.size != tensor.spec.size:
        raise NeedsLiteError("a tensor of the NPU's does not lie in its scratch")
    return Buffer(port.size, port=port.offset)


def _convert(reader: _Reader, call: KernelCall) -> None:
    """The arguments begin with the input, the scale, the zero point and the limits."""
    source, target = _tensor(call.arguments[0]), _tensor(call.arguments[-1])
    quantizes = _name(call.operator) == "quantize_per_tensor"
    floats, integers = (source.spec, target.spec) if quantizes else (target.spec, source.spec)
    match call.arguments[1:5]:
        case (float(scale), int(zero_point), int(lowest), int(highest)) if scale > 0:
            limits = (lowest, highest) if quantizes else (0, 0)
            factor = float(np.float32(1 / scale if quantizes else scale))
        case _:
            raise NeedsLiteError(f"{_short_name(call.operator)} has an unusual scale")
    has_types = floats.dtype == "float32" and integers.dtype in (_NARROW if quantizes else (*_NARROW, "int32"))
    if not has_types or not math.isfinite(factor) or any(not -(2**15) <= n < 2**15 for n in (zero_point, *limits)):
        raise NeedsLiteError(f"{_short_name(call.operator)} has unusual types or limits")
    _require_same_order(call, source.spec, target.spec)
    levels = Levels(integers.dtype, factor, zero_point, *limits)
    reader.steps.append(Conversion(reader.read(source), reader.written(target), floats.elements, levels, quantizes))


def _reshape(reader: _Reader, call: KernelCall) -> None:
    source, target = _tensor(call.arguments[0]), _tensor(call.arguments[-1])
    if any(_long_axes(spec) != sorted(_long_axes(spec)) for spec in (source.spec, target.spec)):
        raise NeedsLiteError(f"the CPU runs {_short_name(call.operator)} to reorder a tensor")
    reader.move(reader.read(source), target)


def _copying(source_at: int, target_at: int) -> Callable[[_Reader, KernelCall], None]:
    def translate(reader: _Reader, call: KernelCall) -> None:
        source, target = _tensor(call.arguments[source_at]), _tensor(call.arguments[target_at])
        if source.spec.dtype != target.spec.dtype:
            raise NeedsLiteError(f"the CPU casts {source.spec.dtype} to {target.spec.dtype}")
        _require_same_order(call, source.spec, target.spec)
        reader.move(reader.read(source), target)

    return translate


def _require_same_order(call: KernelCall, source: TensorSpec, target: TensorSpec) -> None:
    if (source.shape, _long_axes(source)) != (target.shape, _long_axes(target)):
        raise NeedsLiteError(f"the CPU runs {_short_name(call.operator)} to reorder a tensor")


def _long_axes(spec: TensorSpec) -> list[int]:
    """In the order of memory. Where an axis of one element comes makes no difference."""
    return [axis for axis in spec.dim_order if spec.shape[axis] != 1]


def _tensor(value: Value) -> Tensor:
    if not isinstance(value, Tensor) or not value.spec.elements:
        raise NeedsLiteError("the program has an empty tensor, or a number in place of one")
    return value


def _place(tensor: Tensor) -> tuple[int, int]:
    if tensor.buffer is None:
        raise NeedsLiteError("the program leaves a tensor without planned memory")
    return tensor.buffer, tensor.offset


def _short_name(operator: str) -> str:
    return operator.partition("::")[2].removesuffix(".out")


def _name(operator: str) -> str:
    namespace, _, name = operator.partition(".")[0].partition("::")
    return name if namespace in _NAMESPACES else operator


_NAMESPACES = ("aten", "cortex_m", "dim_order_ops", "executorch_prim", "quantized_decomposed")
_TRANSLATIONS: dict[str, Callable[[_Reader, KernelCall], None]] = {
    **dict.fromkeys(("quantize_per_tensor", "dequantize_per_tensor"), _convert),
    **dict.fromkeys(("view_copy", "et_view", "squeeze_copy", "unsqueeze_copy"), _reshape),
    **dict.fromkeys(("clone", "alias_copy", "detach_copy", "lift_fresh_copy", "_to_copy"), _copying(0, -1)),
    **dict.fromkeys(("_clone_dim_order", "_to_dim_order_copy"), _copying(0, -1)),
    "copy": _copying(1, -1),
    "copy_": _copying(1, 0),
}
