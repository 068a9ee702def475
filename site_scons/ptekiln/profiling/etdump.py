"""Join the blocks of a log into one ETDump and one debug buffer that ExecuTorch's Inspector opens."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ptekiln.profiling import etdump_file, records
from ptekiln.profiling.etdump_log import FLATBUFFER, Block
from ptekiln.profiling.records import Json

_FLOATS = {"HALF": np.float16, "FLOAT": np.float32, "DOUBLE": np.float64}
_NO_VALUES = (repr([]), b"")


def join(blocks: Sequence[Block]) -> tuple[list[Json], bytes]:
    """Returns the runs, and the bytes that their tensors point into."""
    dumps = iter(etdump_file.read_dumps([block.events for block in blocks if block.format == FLATBUFFER]))
    runs, buffer, names = [], bytearray(), _Names()
    for block in blocks:
        for run in next(dumps).get("run_data", []) if block.format == FLATBUFFER else [records.read_run(block.events)]:
            run.setdefault("events", [])
            run["bundled_input_index"] = max(block.bundled_index, run.get("bundled_input_index", -1))
            run["name"] = names.choose(run, block.values)
            _mark_allocations(run)
            for tensor in _tensors(run):
                tensor["offset"] += len(buffer)
            runs.append(run)
        buffer += block.values
    return runs, bytes(buffer)


def pack(runs: Sequence[Json]) -> bytes:
    return etdump_file.pack_dump({"version": 0, "run_data": runs})


def spans(run: Json) -> Iterator[Json]:
    return (
        event["profile_event"]
        for event in run["events"]
        if "profile_event" in event and "allocation_event" not in event
    )


def duration(span: Json) -> int:
    """Arm's runner reads a counter of 32 bits, which may have wrapped."""
    elapsed: int = span["end_time"] - span["start_time"]
    return elapsed if elapsed >= 0 else elapsed % 2**32


def allocations(run: Json) -> Iterator[tuple[str, int]]:
    """The allocator's name, and the size."""
    for event in run["events"]:
        if allocation := event.get("allocation_event"):
            yield _allocator(run, allocation), allocation["allocation_size"]


class _Names:
    """The Inspector takes runs of one name for repetitions, and fails unless their values are equal."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, int], dict[object, int]] = {}

    def choose(self, run: Json, values: bytes) -> str:
        entries = [event["debug_event"]["debug_entry"] for event in run["events"] if "debug_event" in event]
        content = object() if any(_has_nan(tensor, values) for tensor in _tensors(run)) else (repr(entries), values)
        kinds = self._seen.setdefault((name := run.get("name", ""), run["bundled_input_index"]), {})
        if _NO_VALUES in kinds and content not in kinds and all("output" in entry for entry in entries):
            kinds[content] = kinds.pop(_NO_VALUES)  # it lets outputs follow runs without any, as in a benchmark
        number = kinds.setdefault(content, max(kinds.values(), default=0) + 1)
        return f"{name} {number}" if number > 1 else str(name)


def _mark_allocations(run: Json) -> None:
    """The Inspector fails on an event that is only an allocation, so each is also a span of no length."""
    for event in run["events"]:
        if allocation := event.get("allocation_event"):
            name = f"allocate {allocation['allocation_size']} bytes of {_allocator(run, allocation)}"
            event["profile_event"] = {"name": name, "chain_index": -1, "instruction_id": -1}


def _allocator(run: Json, allocation: Json) -> str:
    names = {number: allocator["name"] for number, allocator in enumerate(run.get("allocators", []), start=1)}
    return str(names.get(allocation["allocator_id"], "memory"))


def _tensors(run: Json) -> Iterator[Json]:
    for event in run["events"]:
        value = event.get("debug_event", {}).get("debug_entry", {})
        yield from [value["tensor"]] if "tensor" in value else value.get("tensor_list", {}).get("tensors", [])


def _has_nan(tensor: Json, values: bytes) -> bool:
    if not (dtype := _FLOATS.get(tensor["scalar_type"])) or not values:
        return False
    size = math.prod(tensor["sizes"])
    return size > 0 and bool(np.isnan(np.frombuffer(values, dtype, size, tensor["offset"])).any())
