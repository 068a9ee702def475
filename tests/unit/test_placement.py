"""The memory plan of generated code, tried on random programs by following every byte."""

import random

import pytest

from ptekiln.program.direct.placement import place
from ptekiln.program.direct.steps import Buffer, Conversion, Copy, NpuCall, Steps
from ptekiln.program.payload import Payload

SIZES = (1, 16, 40, 64, 160)


def ports(chance, sizes):
    """Apart from each other, as Vela places one side of a partition."""
    placed, offset = {}, 0
    for index in chance.sample(range(len(sizes)), len(sizes)):
        offset += 16 * chance.choice([0, 0, 1, 5])
        placed[index] = Buffer(sizes[index], port=offset)
        offset += -(-sizes[index] // 16) * 16
    return [placed[index] for index in range(len(sizes))], offset


def random_program(chance):
    inputs = [Buffer(chance.choice(SIZES)) for _ in range(chance.randint(1, 3))]
    state = [Buffer(size, initial=bytes(size)) for size in chance.choices(SIZES, k=chance.randint(0, 2))]
    values, steps, partitions = [*inputs, *state], [], []
    for kind in chance.sample(["npu", *chance.choices(["npu", "convert", "store"], k=5)], 6):
        source = chance.choice(values)
        if kind == "convert":
            values.append(Buffer(chance.choice(SIZES)))
            steps.append(Conversion(source, values[-1], 0, None, True))
        elif kind == "store":
            steps += [Copy(source, kept) for kept in state if kept.size == source.size and kept is not source]
        else:
            given = chance.choices(values, k=chance.randint(1, 3))
            taken = [Buffer(size) for size in chance.choices(SIZES, k=chance.randint(1, 3))]
            (before, first), (after, second) = (ports(chance, [b.size for b in side]) for side in (given, taken))
            size = max(first, second) + chance.choice([0, 64, 400])
            call = NpuCall(len(partitions), size, before, after)
            steps += [*map(Copy, given, before), call, *map(Copy, after, taken)]
            partitions.append(Payload(b"", b"", size, (), ()))
            values += taken
    results = [value for value in values if value not in state]
    return Steps(steps, inputs, chance.choices(results, k=chance.randint(1, 3)), state, partitions)


class Machine:
    """Each byte is a term that says how it came about."""

    def __init__(self, cells_of):
        self.cells_of, self.memory = cells_of, {}

    def read(self, buffer):
        return tuple(self.memory.get(cell) for cell in self.cells_of(buffer))

    def write(self, buffer, origin):
        self.memory |= {cell: (origin, index) for index, cell in enumerate(self.cells_of(buffer))}

    def spoil_scratch(self, size):
        self.memory |= {("scratch", offset): "spoiled" for offset in range(size)}

    def infer(self, program, steps, call, spoiled=0):
        for number, buffer in enumerate(program.inputs):
            self.write(buffer, ("input", call, number))
        self.spoil_scratch(spoiled)
        for step in steps:
            if isinstance(step, NpuCall):
                origin = hash((step.partition, *map(self.read, step.inputs)))
                self.spoil_scratch(step.scratch_size)
                for number, port in enumerate(step.outputs):
                    self.write(port, (origin, number))
                continue
            assert set(self.cells_of(step.source)).isdisjoint(self.cells_of(step.target))
            if isinstance(step, Copy):
                self.memory |= dict(zip(self.cells_of(step.target), self.read(step.source), strict=True))
            else:
                self.write(step.target, hash(self.read(step.source)))
        self.spoil_scratch(spoiled)
        return list(map(self.read, program.outputs))


@pytest.mark.parametrize("shares_scratch", [False, True])
def test_a_plan_computes_what_separate_buffers_would(shares_scratch):
    for seed in range(300):
        program = random_program(random.Random(seed))
        plan = place(program, shares_scratch=shares_scratch)
        room = {"scratch": max(payload.scratch_size for payload in program.partitions), "arena": plan.arena_size}
        for buffer, (pool, offset) in plan.addresses.items():
            assert offset % 16 == 0 and offset + buffer.size <= room[pool], seed

        def planned_cells(buffer, plan=plan):
            pool, offset = plan.addresses[buffer]
            return [(pool, offset + index) for index in range(buffer.size)]

        separate, planned = Machine(lambda buffer: [(buffer, n) for n in range(buffer.size)]), Machine(planned_cells)
        for machine in (separate, planned):
            for number, buffer in enumerate(program.state):
                machine.write(buffer, ("state", number))
        for call in range(2):
            actual = planned.infer(program, plan.steps.values(), call, spoiled=room["scratch"] * shares_scratch)
            assert actual == separate.infer(program, program.steps, call), seed


def test_float_ends_lie_in_idle_scratch():
    floats, levels, port = Buffer(400), Buffer(100), Buffer(100, port=0)
    result, result_levels, result_port = Buffer(40), Buffer(10), Buffer(10, port=496)
    steps = [Conversion(floats, levels, 100, None, True), Copy(levels, port), NpuCall(0, 512, [port], [result_port])]
    steps += [Copy(result_port, result_levels), Conversion(result_levels, result, 10, None, False)]
    plan = place(Steps(steps, [floats], [result], [], [Payload(b"", b"", 512, (), ())]), shares_scratch=False)
    assert plan.arena_size == 0 and list(map(type, plan.steps.values())) == [Conversion, NpuCall, Conversion]
