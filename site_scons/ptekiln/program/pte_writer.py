"""Plan the memory of a program that did not come from ExecuTorch, and write it as a standard `.pte`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ptekiln.base.units import align
from ptekiln.hardware.targets import ALIGNMENT
from ptekiln.program import pte, upstream
from ptekiln.program.graph import DelegateCall, Graph, Tensor, Value
from ptekiln.tensors.spec import ELEMENT_TYPES

_NPU_BACKEND = "EthosUBackend"


def write(graph: Graph, compile_specs: Mapping[str, str]) -> bytes:
    """Each of the graph's planned tensors has an offset that only tells it from the others."""
    schema, offsets = upstream.program_schema(), _plan(graph)
    method = _Method(schema, offsets)
    operators = list(dict.fromkeys(call.operator for call in graph.calls if not isinstance(call, DelegateCall)))
    inputs, outputs = ([method.add(tensor) for tensor in side] for side in (graph.inputs, graph.outputs))
    instructions = [
        schema.DelegateCall(call.partition, list(map(method.add, call.tensors)))
        if isinstance(call, DelegateCall)
        else schema.KernelCall(operators.index(call.operator), list(map(method.add, call.arguments)))
        for call in graph.calls
    ]
    forward = method.plan("forward", inputs, outputs, instructions)
    forward.operators = [schema.Operator(*operator.partition(".")[::2]) for operator in operators]
    forward.non_const_buffer_sizes = [
        0,
        max(offsets[one.offset] + align(one.spec.size, ALIGNMENT) for one, _ in _uses(graph)),
    ]
    specs = [schema.CompileSpec(key, value.encode()) for key, value in compile_specs.items()]
    references = (
        schema.BackendDelegateDataReference(schema.DataLocation.INLINE, n) for n in range(len(graph.payloads))
    )
    forward.delegates = [schema.BackendDelegate(_NPU_BACKEND, reference, specs) for reference in references]

    constants, initial = _Segment(method.constants), _Segment(method.initial_values)
    program = schema.Program(
        version=0,
        execution_plan=[forward, *_describing_methods(schema, graph)],
        constant_buffer=[],
        backend_delegate_data=list(map(schema.BackendDelegateInlineData, graph.payloads)),
        segments=[
            schema.DataSegment(0, len(constants.data)),
            schema.DataSegment(len(constants.data), len(initial.data)),
        ],
        constant_segment=schema.SubsegmentOffsets(0, constants.offsets),
        mutable_data_segments=[schema.SubsegmentOffsets(1, initial.offsets)],
    )
    return pte.serialize(program, bytes(constants.data + initial.data))


class _Segment:
    def __init__(self, pieces: Mapping[bytes, int]) -> None:
        self.data, self.offsets = bytearray(), [0]  # the first is reserved
        for piece in pieces:
            self.offsets.append(len(self.data))
            self.data += piece.ljust(align(len(piece), ALIGNMENT), b"\0")


class _Method:
    def __init__(self, schema: Any, offsets: Mapping[int, int]) -> None:
        self._schema, self._offsets = schema, offsets
        self._values: list[Any] = []
        self._planned: dict[int, int] = {}
        self.constants: dict[bytes, int] = {}
        self.initial_values: dict[bytes, int] = {}

    def add(self, value: Value) -> int:
        """Returns its number."""
        if isinstance(value, Tensor) and value.buffer is not None:
            if value.offset not in self._planned:
                self._planned[value.offset] = self._append(self._tensor(value))
            return self._planned[value.offset]
        return self._append(self._stored(value))

    def plan(self, name: str, inputs: list[int], outputs: list[int], instructions: list[Any]) -> Any:
        schema = self._schema
        chain = schema.Chain(inputs, outputs, list(map(schema.Instruction, instructions)), None)
        return schema.ExecutionPlan(
            name, schema.ContainerMetadata("", ""), self._values, inputs, outputs, [chain], [], [], [0]
        )

    def _append(self, stored: Any) -> int:
        self._values.append(self._schema.EValue(stored))
        return len(self._values) - 1

    def _stored(self, value: Value) -> Any:
        schema = self._schema
        match value:
            case Tensor():
                return self._tensor(value)
            case (Tensor(), *_):
                return schema.TensorList(list(map(self.add, value)))
            case tuple():
                return schema.IntList(list(map(self.add, value)))
            case bool():
                return schema.Bool(value)
            case int():
                return schema.Int(value)
            case float():
                return schema.Double(value)
        return schema.Null() if value is None else schema.String(value)

    def _tensor(self, tensor: Tensor) -> Any:
        schema, spec = self._schema, tensor.spec
        data, known = (
            (tensor.initial, self.initial_values) if tensor.constant is None else (tensor.constant, self.constants)
        )
        return schema.Tensor(
            scalar_type=schema.ScalarType(ELEMENT_TYPES[spec.dtype].code),
            storage_offset=0,
            sizes=list(spec.shape),
            dim_order=list(spec.dim_order),
            requires_grad=False,
            layout=0,
            data_buffer_idx=0 if data is None else known.setdefault(data, len(known) + 1),
            allocation_info=None
            if tensor.buffer is None
            else schema.AllocationDetails(1, self._offsets[tensor.offset], 0),
            shape_dynamism=schema.TensorShapeDynamism.STATIC,
        )


def _describing_methods(schema: Any, graph: Graph) -> Iterator[Any]:
    """ExecuTorch's convention: methods such as `input0_scale` return what describes an end."""
    for side, tensors in [("input", graph.inputs), ("output", graph.outputs)]:
        for number, spec in enumerate(tensor.spec for tensor in tensors):
            facts: dict[str, Value] = {"name": spec.name} if spec.name else {}
            if spec.quantization:
                levels = np.iinfo(spec.dtype)
                facts |= {"scale": spec.quantization.scale, "zp": spec.quantization.zero_point}
                facts |= {"quant_min": levels.min, "quant_max": levels.max, "dtype": ELEMENT_TYPES[spec.dtype].code}
            for key, value in facts.items():
                method = _Method(schema, {})
                yield method.plan(f"{side}{number}_{key}", [], [method.add(value)], [])


def _uses(graph: Graph) -> Iterator[tuple[Tensor, int]]:
    """Each planned tensor, with the number of a call during which it must hold its value."""
    by_time: list[tuple[Value, ...]] = [
        (*graph.inputs, *graph.state),
        *(call.tensors if isinstance(call, DelegateCall) else call.arguments for call in graph.calls),
        (*graph.outputs, *graph.state),
    ]
    for time, values in enumerate(by_time):
        items = (item for value in values for item in (value if isinstance(value, tuple) else (value,)))
        yield from ((item, time) for item in items if isinstance(item, Tensor) and item.buffer is not None)


def _plan(graph: Graph) -> dict[int, int]:
    """The largest tensor first, each in the lowest gap."""
    lives: dict[int, tuple[int, int, int]] = {}
    for tensor, time in _uses(graph):
        lives[tensor.offset] = align(tensor.spec.size, ALIGNMENT), lives.get(tensor.offset, (0, time))[1], time
    offsets: dict[int, int] = {}
    for key, (size, first, last) in sorted(lives.items(), key=lambda item: -item[1][0]):
        rivals = (other for other in offsets if lives[other][1] <= last and first <= lives[other][2])
        start = 0
        for other in sorted(rivals, key=offsets.__getitem__):
            if start + size > offsets[other]:
                start = max(start, offsets[other] + lives[other][0])
        offsets[key] = start
    return offsets
