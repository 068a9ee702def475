"""What the templates of `runtime=direct` need to know of a program."""

from pathlib import Path
from typing import NamedTuple

from ptekiln.program import pte
from ptekiln.program.direct.constants import Constants
from ptekiln.program.direct.placement import Placement, packed_offsets, place
from ptekiln.program.direct.steps import Buffer, Step, Steps, steps_of


class PlanCode(NamedTuple):
    """One memory plan, in the names of the generated C."""

    name: str
    arena: str
    prefix: str
    placement: Placement
    constants: Constants

    @property
    def steps(self) -> list[tuple[str, Step]]:
        return [(type(step).__name__, step) for step in self.placement.steps]

    def pointer(self, buffer: Buffer, scratch: str = "scratch") -> str:
        if buffer.constant is not None:
            return f"&{self.prefix}_constants[{self.constants.tensors[buffer].offset}]"
        pool, offset = self.placement.addresses[buffer]
        return f"&{self.arena if pool == 'arena' else scratch}[{offset}]"


class Stored(NamedTuple):
    """A part of the `.pte`'s file, for the assembler to include."""

    title: str
    start: int
    size: int


class DirectCode(NamedTuple):
    program: Steps
    constants: Constants
    stored: list[Stored]
    own_plan: PlanCode
    shared_plan: PlanCode

    @classmethod
    def of(cls, prefix: str, file: Path) -> "DirectCode":
        data = file.read_bytes()
        constants = Constants.of(program := steps_of(pte.read(data)))
        return cls(
            program,
            constants,
            [Stored(piece.title, data.index(piece.data), len(piece.data)) for piece in constants.pieces],
            PlanCode("own", f"{prefix}_arena", prefix, place(program, shares_scratch=False), constants),
            PlanCode("shared", f"{prefix}_shared_arena", prefix, place(program, shares_scratch=True), constants),
        )

    @property
    def state(self) -> list[tuple[Buffer, int]]:
        """With its offset in either arena."""
        return list(zip(self.program.state, packed_offsets(self.program.state), strict=True))
