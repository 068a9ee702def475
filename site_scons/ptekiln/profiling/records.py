"""Lite's records, as trace/records.h has them, read into a run of the ETDump schema."""

import io
import struct
from typing import Any

Json = dict[str, Any]

# As the schema names them, for the types that lite records.
SCALAR_TYPES = {0: "BYTE", 1: "CHAR", 2: "SHORT", 3: "INT", 4: "LONG", 5: "HALF", 6: "FLOAT", 7: "DOUBLE", 11: "BOOL"}

_BLOCK, _ALLOCATOR, _ALLOCATION, _SPAN, _DELEGATE_SPAN, _VALUE, _OUTPUT = range(7)
_NUMBERS = {1: ("Int", "q"), 2: ("Bool", "?7x"), 4: ("Double", "d")}
_TENSOR = 5
_UNSIGNED = 1 << 64


class _Reader(io.BytesIO):
    def take(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{layout}", self.read(struct.calcsize(f"<{layout}")))


def read_run(records: bytes) -> Json:
    run: Json = {"name": "", "allocators": [], "events": []}
    reader = _Reader(records)
    while reader.tell() < len(records):
        kind, instruction, number, length = reader.take("BiiB")
        name = reader.read(length).decode(errors="replace")
        # Outside an instruction, ExecuTorch gives the chain as -1 and the instruction as 0.
        place = {"chain_index": 0 if instruction >= 0 else -1, "instruction_id": max(instruction, 0)}
        delegate = {"delegate_debug_id_str": name} if name else {"delegate_debug_id_int": number}
        if kind == _BLOCK:
            run["name"] = name
        elif kind == _ALLOCATOR:
            run["allocators"].append({"name": name})
        elif kind == _ALLOCATION:
            run["events"].append({"allocation_event": {"allocator_id": number, "allocation_size": reader.take("Q")[0]}})
        elif kind in (_SPAN, _DELEGATE_SPAN):
            event = place | dict(zip(("start_time", "end_time"), reader.take("QQ"), strict=True))
            if kind == _DELEGATE_SPAN:
                event |= delegate | {"delegate_debug_metadata": list(reader.read(*reader.take("I")))}
            run["events"].append({"profile_event": event | ({"name": name} if kind == _SPAN else {})})
        else:
            value = _value(reader) | ({"output": {"bool_val": True}} if kind == _OUTPUT else {})
            place["chain_index"] %= _UNSIGNED
            run["events"].append({"debug_event": place | delegate | {"debug_entry": value}})
    return run


def _value(reader: _Reader) -> Json:
    (kind,) = reader.take("B")
    if kind in _NUMBERS:
        name, layout = _NUMBERS[kind]
        return {"val": name, f"{name.lower()}_value": {f"{name.lower()}_val": reader.take(layout)[0]}}
    tensors = [_tensor(reader) for _ in range(*reader.take("I"))]
    if kind == _TENSOR:
        return {"val": "Tensor", "tensor": tensors[0]}
    return {"val": "TensorList", "tensor_list": {"tensors": tensors}}


def _tensor(reader: _Reader) -> Json:
    dtype, rank, offset = reader.take("BBI")
    sizes, strides = list(reader.take(f"{rank}I")), list(reader.take(f"{rank}I"))
    return {"scalar_type": SCALAR_TYPES[dtype], "sizes": sizes, "strides": strides, "offset": offset}
