"""What the templates of `runtime=direct` need to know of a program."""

from pathlib import Path
from typing import NamedTuple

from ptekiln.hardware.targets import Instructions
from ptekiln.program import pte
from ptekiln.program.direct.constants import Constants
from ptekiln.program.direct.placement import Placement, packed_offsets, place
from ptekiln.program.direct.steps import Buffer, Computation, Step, Steps
from ptekiln.program.direct.translation import steps_of
from ptekiln.program.int8.kernel import Constant, Kernel, initializer


class PlanCode(NamedTuple):
    """One memory plan, in the names of the generated C."""

    name: str
    arena: str
    prefix: str
    placement: Placement
    constants: Constants

    @property
    def steps(self) -> list[tuple[str, int, Step]]:
        return [(type(step).__name__, number, step) for number, step in self.placement.steps.items()]

    def arguments(self, step: Computation) -> str:
        """Those after the record."""
        given = [
            f"({'' if buffer is step.target else 'const '}void *){self.pointer(buffer)}"
            for buffer in (step.target, *step.sources)
        ]
        work = [self.pointer(step.work) if step.work else "NULL"] if step.kernel.takes_work else []
        return ", ".join([*given, *work])

    def pointer(self, buffer: Buffer, scratch: str = "scratch") -> str:
        if buffer.constant is not None:
            return f"&{self.prefix}_constants[{self.constants.tensors[buffer].offset}]"
        pool, offset = self.placement.addresses[buffer]
        return f"&{self.arena if pool == 'arena' else scratch}[{offset}]"


class DirectCode(NamedTuple):
    program: Steps
    constants: Constants
    own_plan: PlanCode
    shared_plan: PlanCode

    @classmethod
    def of(cls, prefix: str, file: Path, instructions: Instructions) -> "DirectCode":
        constants = Constants.of(program := steps_of(pte.read(file.read_bytes()), instructions))
        own = PlanCode("own", f"{prefix}_arena", prefix, place(program, shares_scratch=False), constants)
        if not program.partitions:  # then there is no scratch to share
            return cls(program, constants, own, own)
        shared = PlanCode("shared", f"{prefix}_shared_arena", prefix, place(program, shares_scratch=True), constants)
        return cls(program, constants, own, shared)

    @property
    def kernels(self) -> dict[int, Kernel]:
        """By the number of their step."""
        return {number: step.kernel for number, step in enumerate(self.program.steps) if isinstance(step, Computation)}

    def initializer(self, kernel: Kernel) -> str:
        def pointer_to(array: Constant) -> str:
            return f"(const void *)&{self.own_plan.prefix}_constants[{self.constants.arrays[array.data].offset}]"

        return initializer(kernel, pointer_to)

    @property
    def state(self) -> list[tuple[Buffer, int]]:
        """With its offset in either arena."""
        return list(zip(self.program.state, packed_offsets(self.program.state), strict=True))
