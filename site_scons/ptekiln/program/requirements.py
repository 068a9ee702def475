"""What a program asks of the firmware that runs it."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from ptekiln.base import files
from ptekiln.hardware.targets import Instructions
from ptekiln.tensors.spec import TensorSpec


class KernelUse(NamedTuple):
    operator: str
    dtypes: tuple[str, ...]  # of its tensor arguments, the result included
    shapes: tuple[tuple[int, ...], ...]

    @property
    def rank(self) -> int:
        return max(map(len, self.shapes), default=0)


@dataclass(frozen=True)
class Requirements:
    size: int
    arena_size: int
    scratch_size: int
    partitions: int
    kernels: tuple[KernelUse, ...]  # one for each call
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    output_steps: tuple[float, ...]  # the scale of an output that is dequantized, otherwise 0
    fast_scratch_size: int = 0
    test_cases: int = 0  # if it is a bundle
    value_count: int = 0
    has_state: bool = True  # with an initial value, which the runtime must put in place
    obstacle_to_direct: str = ""  # why generated code cannot run it
    direct_size: int = 0  # of what that code keeps of the program
    direct_arena_size: int = 0
    instructions: Instructions = "helium"  # that its kernels are specialized for

    def on(self, runtime: str) -> Self:
        """With the sizes that it has there. They are otherwise lite's."""
        if runtime != "direct":
            return self
        return replace(self, size=self.direct_size, arena_size=self.direct_arena_size)

    @property
    def operators(self) -> list[str]:
        return sorted({use.operator for use in self.kernels})

    def save(self, path: Path) -> None:
        files.write_json(path, asdict(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        fields = files.read_json(path)
        fields["kernels"] = tuple(
            KernelUse(name, tuple(dtypes), tuple(map(tuple, shapes))) for name, dtypes, shapes in fields["kernels"]
        )
        fields["output_steps"] = tuple(fields["output_steps"])
        for side in ("inputs", "outputs"):
            fields[side] = tuple(TensorSpec.from_json(spec) for spec in fields[side])
        return cls(**fields)
