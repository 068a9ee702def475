"""A program as a row of steps between buffers, which have no addresses yet."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ptekiln.program.int8.kernel import Kernel
from ptekiln.program.payload import Payload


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


class Computation(NamedTuple):
    kernel: Kernel
    sources: list[Buffer]
    target: Buffer
    work: Buffer | None = None


class NpuCall(NamedTuple):
    partition: int
    scratch_size: int
    inputs: list[Buffer]
    outputs: list[Buffer]


Step = Copy | Conversion | Computation | NpuCall


def sources_of(step: Step) -> list[Buffer]:
    return (
        step.inputs if isinstance(step, NpuCall) else step.sources if isinstance(step, Computation) else [step.source]
    )


@dataclass(frozen=True)
class Steps:
    steps: list[Step]
    inputs: list[Buffer]
    outputs: list[Buffer]
    state: list[Buffer]
    partitions: list[Payload]
    origins: list[int] = field(default_factory=list)  # for each step, the number of the program's call that it serves
