"""One memory plan for the NPU and the CPU.

A tensor lies where the NPU reads or writes it, if it can. Otherwise it lies over scratch that is idle for as long as it
lives, and only then in the arena. Scratch never grows past Vela's figure, since it has the scarcest memory.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ptekiln.base.units import align
from ptekiln.hardware.targets import ALIGNMENT
from ptekiln.program.direct.steps import Buffer, Computation, Copy, NpuCall, Step, Steps, sources_of

Pool = Literal["scratch", "arena"]


class Address(NamedTuple):
    pool: Pool
    offset: int


@dataclass(frozen=True)
class Placement:
    addresses: dict[Buffer, Address]  # of all but constants. State comes first in the arena
    steps: dict[int, Step]  # by their numbers in the program, without the copies from a place to itself
    arena_size: int


class _Life(NamedTuple):
    """From the step that writes it to the last that reads it."""

    first: int
    last: int

    def meets(self, other: "_Life") -> bool:
        return self.first <= other.last and other.first <= self.last


class _Block(NamedTuple):
    buffer: Buffer
    address: Address
    life: _Life

    @property
    def end(self) -> int:
        return self.address.offset + self.buffer.size


def place(program: Steps, *, shares_scratch: bool) -> Placement:
    """Scratch that other models use too is this one's only during an inference, so it holds no input or output."""
    lives, always = _lives(program), _Life(-1, len(program.steps))
    blocks = [*_blocks_of_npu(program.steps, lives)]
    for buffer, offset in zip(program.state, packed_offsets(program.state), strict=True):
        blocks.append(_Block(buffer, Address("arena", offset), always))

    scratch_size = max((payload.scratch_size for payload in program.partitions), default=0)
    ends = {*program.inputs, *program.outputs}
    overwritten = _in_place(program.steps, lives, ends)
    ports = {buffer: _ports_of(buffer, program.steps) for buffer in lives if _is_free_to_place(buffer)}
    for buffer in sorted(ports, key=lambda buffer: (not ports[buffer], -buffer.size)):
        rivals = [block for block in blocks if block.life.meets(lives[buffer])]
        may_use_scratch = not (shares_scratch and buffer in ends)
        address = _in_scratch(buffer, ports[buffer], rivals, scratch_size) if may_use_scratch else None
        blocks.append(_Block(buffer, address or _lowest_gap(buffer, "arena", rivals), lives[buffer]))

    addresses = {block.buffer: block.address for block in blocks}
    addresses |= {result: addresses[source] for result, source in overwritten.items()}
    steps = {
        number: step
        for number, step in enumerate(program.steps)
        if not (isinstance(step, Copy) and addresses.get(step.source) == addresses[step.target])
    }
    arena_size = max((block.end for block in blocks if block.address.pool == "arena"), default=0)
    return Placement(addresses, steps, align(arena_size, ALIGNMENT))


def packed_offsets(buffers: Sequence[Buffer]) -> list[int]:
    return list(itertools.accumulate((align(buffer.size, ALIGNMENT) for buffer in buffers), initial=0))[:-1]


def _lives(program: Steps) -> dict[Buffer, _Life]:
    """A port is left out of the NPU's own step, during which all of its scratch is taken."""
    uses = [(buffer, -1) for buffer in program.inputs]
    for time, step in enumerate(program.steps):
        if isinstance(step, NpuCall):
            uses += [(port, time - 1) for port in step.inputs] + [(port, time + 1) for port in step.outputs]
        else:
            work = [step.work] if isinstance(step, Computation) and step.work else []
            uses += [(buffer, time) for buffer in (*sources_of(step), step.target, *work)]
    uses += [(buffer, len(program.steps)) for buffer in program.outputs]
    lives: dict[Buffer, _Life] = {}
    for buffer, time in uses:
        first, last = lives.get(buffer, (time, time))
        lives[buffer] = _Life(min(first, time), max(last, time))
    return lives


def _in_place(steps: Sequence[Step], lives: dict[Buffer, _Life], ends: set[Buffer]) -> dict[Buffer, Buffer]:
    """For each result that takes the place of an operand, the first buffer there. That one's life then covers both."""
    firsts: dict[Buffer, Buffer] = {}

    def is_inner(buffer: Buffer) -> bool:
        return _is_free_to_place(buffer) and buffer not in ends and not _ports_of(buffer, steps)

    for time, step in enumerate(steps):
        if isinstance(step, Computation) and step.kernel.in_place and is_inner(step.target):
            operands = (step.sources[index] for index in step.kernel.in_place)
            operands = (firsts.get(operand, operand) for operand in operands if operand.size == step.target.size)
            if first := next((one for one in operands if is_inner(one) and lives[one].last == time), None):
                firsts[step.target] = first
                lives[first] = lives[first]._replace(last=lives.pop(step.target).last)
    return firsts


def _blocks_of_npu(steps: Sequence[Step], lives: dict[Buffer, _Life]) -> Iterator[_Block]:
    for time, step in enumerate(steps):
        if isinstance(step, NpuCall):
            yield _Block(Buffer(step.scratch_size), Address("scratch", 0), _Life(time, time))
    for buffer, life in lives.items():
        if buffer.port is not None:
            yield _Block(buffer, Address("scratch", buffer.port), life)


def _is_free_to_place(buffer: Buffer) -> bool:
    return buffer.constant is None and buffer.initial is None and buffer.port is None


def _ports_of(buffer: Buffer, steps: Sequence[Step]) -> list[Buffer]:
    """Those that it is copied from or to."""
    copies = (step for step in steps if isinstance(step, Copy) and buffer in step)
    return [other for copy in copies for other in copy if other.port is not None]


def _in_scratch(buffer: Buffer, ports: Sequence[Buffer], rivals: Sequence[_Block], size: int) -> Address | None:
    for offset in (port.port for port in ports if port.port is not None):
        # A port at that very place holds the same bytes, so the two can be one.
        others = [block for block in rivals if not (block.buffer in ports and block.buffer.port == offset)]
        if _is_vacant(buffer, address := Address("scratch", offset), others):
            return address
    address = _lowest_gap(buffer, "scratch", rivals)
    return address if address.offset + buffer.size <= size else None


def _lowest_gap(buffer: Buffer, pool: Pool, rivals: Sequence[_Block]) -> Address:
    starts = sorted({0, *(align(block.end, ALIGNMENT) for block in rivals if block.address.pool == pool)})
    return next(address for start in starts if _is_vacant(buffer, address := Address(pool, start), rivals))


def _is_vacant(buffer: Buffer, address: Address, rivals: Sequence[_Block]) -> bool:
    start, end = address.offset, address.offset + buffer.size
    neighbours = (block for block in rivals if block.address.pool == address.pool)
    return all(block.end <= start or end <= block.address.offset for block in neighbours)
