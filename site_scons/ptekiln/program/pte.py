"""Read and rewrite `.pte` files without importing torch. A test compares the bytes with the public flow's."""

import re
import struct
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ptekiln.base.errors import KilnError
from ptekiln.base.units import align
from ptekiln.program import upstream
from ptekiln.program.graph import Backend, DelegateCall, Graph, KernelCall, Tensor, Value
from ptekiln.tensors.spec import ELEMENT_TYPES, STORED_TYPES, Quantization, TensorSpec

_PREFIX = struct.Struct("<I4s")  # root table offset, file identifier
_EXTENDED_HEADER = struct.Struct("<4sIQQQ")  # magic, own length, program size, offset and size of the segments
_EXTENDED_MAGIC = b"eh00"
_SEGMENT_ALIGNMENT = 128
_CONSTANT_ALIGNMENT = 16
_DTYPES = {element.code: name for name, element in STORED_TYPES.items()}


def read(data: bytes) -> Graph:
    program = upstream.parse_program(data)
    if not (plan := next((plan for plan in program.execution_plan if plan.name == "forward"), None)):
        raise KilnError("the program has no method 'forward'", "export the model under that name")
    segments = _segments(data)
    values: list[Any] = [None] * len(plan.values)
    for index, value in enumerate(plan.values):  # a list follows its items
        values[index] = _value(value.val, values, program, segments)
    for side, indices in [("input", plan.inputs), ("output", plan.outputs)]:
        for number, index in enumerate(indices):
            if described := _description(program, f"{side}{number}"):
                values[index] = replace(values[index], spec=replace(values[index].spec, **described))

    def call(instruction: Any) -> KernelCall | DelegateCall:
        match type(instruction).__name__:
            case "KernelCall":
                operator = plan.operators[instruction.op_index]
                name = f"{operator.name}.{operator.overload}".rstrip(".")
                return KernelCall(name, tuple(values[index] for index in instruction.args))
            case "DelegateCall":
                return DelegateCall(instruction.delegate_index, tuple(values[index] for index in instruction.args))
        raise KilnError("the model has control flow, which is not supported", "replace it with torch.where")

    return Graph(
        inputs=tuple(values[index] for index in plan.inputs),
        outputs=tuple(values[index] for index in plan.outputs),
        calls=tuple(call(instruction.instr_args) for chain in plan.chains for instruction in chain.instructions),
        payloads=tuple(_payload(delegate.processed, program, segments) for delegate in plan.delegates),
        buffer_sizes=tuple(plan.non_const_buffer_sizes[1:]),  # entry 0 is reserved
        state=tuple(value for value in values if isinstance(value, Tensor) and value.initial is not None),
        backends=tuple(
            Backend(delegate.id, {spec.key: spec.value.decode(errors="replace") for spec in delegate.compile_specs})
            for delegate in plan.delegates
        ),
        value_count=len(values),
    )


def replace_delegates(data: bytes, payloads: Sequence[bytes], compile_specs: Mapping[str, str]) -> bytes:
    """The same program with a new payload for each partition, and new values for some compile specs."""
    program = upstream.parse_program(data)
    for delegate, payload in zip(program.execution_plan[0].delegates, payloads, strict=True):
        program.backend_delegate_data[delegate.processed.index].data = payload
        for spec in delegate.compile_specs:
            if spec.key in compile_specs:
                spec.value = compile_specs[spec.key].encode()
    return serialize(program, _segments(data))


def serialize(program: Any, segments: bytes) -> bytes:
    flatbuffer, alignment = upstream.serialize_program(program, _CONSTANT_ALIGNMENT)
    return _with_segments(flatbuffer, alignment, segments)


def _payload(reference: Any, program: Any, segments: bytes) -> bytes:
    if reference.location.name == "INLINE":
        return bytes(program.backend_delegate_data[reference.index].data)
    segment = program.segments[reference.index]
    return segments[segment.offset : segment.offset + segment.size]


def _value(value: Any, earlier: list[Value], program: Any, segments: bytes) -> Value:
    result: Value
    match type(value).__name__:
        case "Tensor":
            result = _tensor(value, program, segments)
        case "IntList" | "TensorList" | "OptionalTensorList":
            result = tuple(earlier[index] if index >= 0 else None for index in value.items)
        case "DoubleList" | "BoolList":
            result = tuple(value.items)
        case "Double":
            result = float(value.double_val)
        case _:  # Int, Bool and String have one field, and Null has none
            result = next(iter(vars(value).values()), None)
    return result


def _tensor(tensor: Any, program: Any, segments: bytes) -> Tensor:
    if tensor.scalar_type not in _DTYPES:
        raise KilnError(
            f"the model has a {tensor.scalar_type.name.lower()} tensor of shape {tensor.sizes}",
            f"use one of: {', '.join(ELEMENT_TYPES)}",
        )
    spec = TensorSpec(_DTYPES[tensor.scalar_type], tuple(tensor.sizes), tuple(tensor.dim_order))

    def stored(table: Any) -> bytes:
        start = program.segments[table.segment_index].offset + table.offsets[tensor.data_buffer_idx]
        return segments[start : start + spec.size]

    if place := tensor.allocation_info:
        initial = stored(program.mutable_data_segments[0]) if tensor.data_buffer_idx else None
        return Tensor(spec, buffer=place.memory_id - 1, offset=place.memory_offset, initial=initial)
    return Tensor(spec, constant=stored(program.constant_segment) if tensor.data_buffer_idx else None)


def _description(program: Any, end: str) -> dict[str, Any]:
    """ExecuTorch's convention: methods such as `input0_scale` return it. A name goes into C, so it is kept plain."""
    constants = {plan.name: plan.values[plan.outputs[0]].val for plan in program.execution_plan if plan.outputs}
    scale, zero_point = constants.get(f"{end}_scale"), constants.get(f"{end}_zp")
    found: dict[str, Any] = {}
    if scale and zero_point:
        found["quantization"] = Quantization(float(scale.double_val), zero_point.int_val)
    if name := getattr(constants.get(f"{end}_name"), "string_val", ""):
        found["name"] = re.sub(r"[^\w./:;, -]", "_", name, flags=re.ASCII)
    return found


def _segments(data: bytes) -> bytes:
    magic, _, _, offset, size = _EXTENDED_HEADER.unpack_from(data, _PREFIX.size)
    if magic != _EXTENDED_MAGIC:
        return b""
    if offset + size > len(data):
        raise KilnError(f"the program is cut short: it has {len(data):,} of its {offset + size:,} bytes")
    return data[offset : offset + size]


def _with_segments(flatbuffer: bytes, alignment: int, segments: bytes) -> bytes:
    if not segments:
        return flatbuffer
    header_size = align(_EXTENDED_HEADER.size, alignment)
    program_size = header_size + len(flatbuffer)
    offset = align(program_size, _SEGMENT_ALIGNMENT)
    root, identifier = _PREFIX.unpack_from(flatbuffer)
    header = _EXTENDED_HEADER.pack(_EXTENDED_MAGIC, _EXTENDED_HEADER.size, program_size, offset, len(segments))
    program = (
        _PREFIX.pack(root + header_size, identifier) + header.ljust(header_size, b"\0") + flatbuffer[_PREFIX.size :]
    )
    return program.ljust(offset, b"\0") + segments
