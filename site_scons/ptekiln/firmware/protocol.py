"""What the host and the runner say to each other: a request in memory, and lines on the console."""

import base64
import binascii
import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ptekiln.base.errors import KilnError

_REQUEST, _BENCHMARK_REQUEST = struct.Struct("<8sIII"), struct.Struct("<8sIIII")  # kiln_request
LARGEST_HEADER = _BENCHMARK_REQUEST.size
END_OF_TRANSMISSION = b"\x04"

EXIT = re.compile(r"^Application exit code: (-?\d+)\.", re.MULTILINE)
_CALL = re.compile(r"^I call \d+\s*$", re.MULTILINE)
_TENSOR = re.compile(r"^I (?:input|output) \d+: (\d+) bytes at (0x[0-9a-f]+)(?: = (\S*))?\s*$", re.MULTILINE)
_INVOCATIONS = re.compile(r"^I NPU delegations: (\d+)", re.MULTILINE)
_CYCLES = re.compile(r"^I ethosu_pmu_cycle_cntr : (\d+)", re.MULTILINE)
_EVENT = re.compile(r"^I ethosu_pmu_cntr\d : (\d+) \((\w+)\)", re.MULTILINE)
_STACK = re.compile(r"^I peak stack: (\d+) bytes", re.MULTILINE)
_STEP = re.compile(r"^I step (\d+): (\d+) ticks", re.MULTILINE)
_ITERATION = re.compile(r"^I iteration \d+: (\d+) ticks", re.MULTILINE)
_CLOCK = re.compile(r"I clock: ticks are (\w+) \((.+)\)")
_TEST_RESULT = re.compile(r"^[IE] (TEST: BundleIO index\[\d+\] Test_result: \w+)", re.MULTILINE)


class Reported(NamedTuple):
    address: int
    size: int
    data: bytes | None  # if it was printed


class Clock(NamedTuple):
    """What the ticks of the firmware's kiln_clock stand for. Only the executor knows, so it adds a line to the log."""

    unit: str = "cycles"
    origin: str = "SysTick counter"

    def __str__(self) -> str:
        return f"I clock: ticks are {self.unit} ({self.origin})\n"


def pack_request(
    calls: Sequence[Sequence[bytes]], program_size: int, *, print_outputs: bool, iterations: int = 0
) -> bytes:
    fields = len(calls), program_size, print_outputs
    header = (
        _BENCHMARK_REQUEST.pack(b"KILNINP2", *fields, iterations) if iterations else _REQUEST.pack(b"KILNINP1", *fields)
    )
    return header + b"".join(data for inputs in calls for data in inputs)


@dataclass(frozen=True)
class Transcript:
    text: str

    @property
    def inputs(self) -> list[Reported]:
        return _tensors(_CALL.split(self.text, maxsplit=1)[0])

    @property
    def outputs(self) -> list[list[Reported]]:
        """By call."""
        return [_tensors(part) for part in _CALL.split(self.text)[1:]]

    @property
    def peak_stack(self) -> int | None:
        return int(match[1]) if (match := _STACK.search(self.text)) else None

    @property
    def clock(self) -> Clock:
        return Clock(*match.groups()) if (match := _CLOCK.search(self.text)) else Clock()

    @property
    def iterations(self) -> list[int]:
        """How long each took, in the clock's unit."""
        return list(map(int, _ITERATION.findall(self.text)))

    @property
    def steps(self) -> dict[int, int]:
        """Likewise for each step of generated code, by its number."""
        return {int(step): int(ticks) for step, ticks in _STEP.findall(self.text)}

    @property
    def test_results(self) -> list[str]:
        return _TEST_RESULT.findall(self.text)

    @property
    def npu_invocations(self) -> int:
        return sum(map(int, _INVOCATIONS.findall(self.text)))

    @property
    def counters(self) -> dict[str, int]:
        """Empty where the NPU counts nothing, as in our simulator."""
        cycles = sum(map(int, _CYCLES.findall(self.text)))
        return {"cycles": cycles} | {name: int(value) for value, name in _EVENT.findall(self.text)} if cycles else {}


def _tensors(text: str) -> list[Reported]:
    try:
        return [
            Reported(
                int(line[2], 16), int(line[1]), None if line[3] is None else base64.b64decode(line[3], validate=True)
            )
            for line in _TENSOR.finditer(text)
        ]
    except binascii.Error as error:
        raise KilnError(f"an output in the device's log is garbled: {error}") from None
