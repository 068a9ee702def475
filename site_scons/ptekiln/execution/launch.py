"""What an executor is given, and what it brings back."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ptekiln.base.errors import KilnError
from ptekiln.base.units import count, format_size
from ptekiln.firmware.image import Image, Span
from ptekiln.firmware.layout import Layout
from ptekiln.firmware.protocol import Clock, pack_request
from ptekiln.hardware.board import Board
from ptekiln.hardware.targets import Target
from ptekiln.options.build_flags import Tolerance
from ptekiln.program.requirements import Requirements

_CPU_CLOCK = Clock()


@dataclass(frozen=True)
class Launch:
    elf: Path
    image: Image
    program: Path  # the .pte or .bpte that was built
    loaded: Path | None  # what goes into memory beside the ELF
    requirements: Requirements
    target: Target
    board: Board | None  # none on the host, and no layout either
    layout: Layout | None
    tolerance: Tolerance
    calls: Sequence[Sequence[bytes]]  # their inputs
    timeout: float
    iterations: int = 0  # of the first call, timed
    is_timed: bool = False  # the firmware reads its clock
    counts_npu_events: bool = False
    is_direct: bool = False  # so the ELF has only the program's constants

    @property
    def program_span(self) -> Span:
        if self.loaded and self.layout and self.layout.room:
            return Span(self.layout.room.origin, self.loaded.stat().st_size)
        self.symbol(name := "kiln_net_constants" if self.is_direct else "model_pte")
        return self.image.objects[name]

    @property
    def program_in_image(self) -> bytes:
        return self.loaded.read_bytes() if self.loaded else self.image.bytes_at(*self.program_span)

    def request(self, *, print_outputs: bool = True) -> bytes:
        size = self.loaded.stat().st_size if self.loaded else 0
        request = pack_request(self.calls, size, print_outputs=print_outputs, iterations=self.iterations)
        if self.board:
            room = self.symbol("kiln_inputs_limit") - self.symbol("kiln_inputs")
            if len(request) > room:
                raise KilnError(
                    f"the {count(len(self.calls), 'sample')} take {format_size(len(request))}, "
                    f"and {self.board.name} has {format_size(room)} left for inputs",
                    "give fewer in one run",
                )
        return request

    def symbol(self, name: str) -> int:
        if name not in self.image.addresses:
            raise KilnError(f"{self.elf.name} lacks the runner's symbol {name}")
        return self.image.addresses[name]


@dataclass(frozen=True)
class Ending:
    console: str
    npu_invocations: int
    npu_error: KilnError | None = None
    timed_out: bool = False
    pc: int | None = None  # when the time ran out
    crash: str | None = None  # the last words of an emulator that ended by itself
    status: int | None = None  # of a semihosted exit
    clock: Clock = _CPU_CLOCK
    fetched: Sequence[Sequence[bytes]] = ()  # each call's outputs, if they were read from memory and not the console
    unwritten: Sequence[int] = ()  # those of a single call that hold what they did before the run
    pmu_trace: bytes = b""  # if the NPU's events were to be counted
    place: str | None = None  # where it ran, if the executor's title does not tell
    damage: Sequence[str] = ()  # where the program in memory was not the one that was built
    caveats: Sequence[str] = ()  # what the verdict must say about the simulator
