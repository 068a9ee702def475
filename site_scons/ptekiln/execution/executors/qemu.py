"""`executor=qemu`: the firmware on QEMU, with the simulator as its NPU if it has one."""

import logging
from dataclasses import replace
from pathlib import Path

from ptekiln import npu
from ptekiln.base.errors import KilnError
from ptekiln.execution.diagnosis import describe_damage
from ptekiln.execution.executors.qemu_machine import Machine, boot
from ptekiln.execution.launch import Ending, Launch
from ptekiln.firmware.image import Span
from ptekiln.firmware.protocol import Transcript
from ptekiln.hardware.board import PORTS
from ptekiln.hardware.targets import ALIGNMENT
from ptekiln.tensors.arrays import noise

log = logging.getLogger(__name__)


def execute(launch: Launch, qemu: Path) -> Ending:
    assert launch.board and launch.layout
    is_single = (
        len(launch.calls) == 1 and not launch.requirements.test_cases
    )  # memory is read much faster than the UART prints
    request, program, pools = launch.request(print_outputs=not is_single), launch.program_span, _pools(launch)
    data = {program.start: launch.loaded} if launch.loaded else {}
    with boot(
        qemu, launch.board, launch.elf, data, clock=launch.symbol("kiln_clock") if launch.is_timed else None
    ) as machine:
        damage = describe_damage(machine.memory.read(*program), launch)
        for name, span in pools.items():
            _write(machine, name, span.start, noise(span.size))
        _write(machine, "inputs", launch.symbol("kiln_inputs"), request)
        log.info("running on QEMU")
        ending = replace(
            machine.run(launch.target.npu, _npu_windows(launch, program, pools), launch.timeout), damage=damage
        )
        return _with_outputs(ending, machine, launch, pools) if is_single and not ending.crash else ending


def _pools(launch: Launch) -> dict[str, Span]:
    """As much of each as the model needs."""
    requirements = launch.requirements
    sizes = {
        "arena": requirements.arena_size,
        "scratch": requirements.scratch_size,
        "fast_scratch": requirements.fast_scratch_size,
    }
    return {name: Span(launch.symbol(f"kiln_{name}") if size else 0, size) for name, size in sizes.items()}


def _write(machine: Machine, name: str, start: int, data: bytes) -> None:
    machine.memory.write(start, data)
    tail = data[-ALIGNMENT:]
    if machine.memory.read(start + len(data) - len(tail), len(tail)) != tail:
        span = f"{start:#010x} to {start + len(data):#010x}"
        raise KilnError(f"QEMU's machine has no RAM for kiln_{name}, at {span}", "correct the board file's regions")


def _npu_windows(launch: Launch, program: Span, pools: dict[str, Span]) -> list[npu.Window]:
    """The NPU gets the model and its scratch, each only through the port that Vela assumed, if the board has that."""
    assert launch.board and launch.layout
    spans = {"model": program, "scratch": pools["scratch"], "fast scratch": pools["fast_scratch"]}
    return [
        npu.Window(title, *span, writable=span is not program, port=PORTS.index(port))
        for (title, span), port in zip(spans.items(), launch.layout.ports, strict=False)
        if span.size and any(port in region.npu_ports and span.start in region for region in launch.board.regions)
    ]


def _with_outputs(ending: Ending, machine: Machine, launch: Launch, pools: dict[str, Span]) -> Ending:
    """An output that was never written holds what its pool did before: noise, or an input that it overlays."""
    transcript, before = Transcript(ending.console), {pool: bytearray(noise(pool.size)) for pool in pools.values()}

    def held(address: int, size: int) -> memoryview:
        views = (memoryview(data)[address - pool.start :] for pool, data in before.items() if address in pool)
        return next(views, memoryview(bytearray()))[:size]

    for (address, size, _), data in zip(transcript.inputs, launch.calls[0], strict=False):
        place = held(address, size)
        place[:] = data[: len(place)]
    outputs = [output for call in transcript.outputs for output in call]
    fetched = [machine.memory.read(address, size) for address, size, _ in outputs]
    unwritten = [number for number, (at, size, _) in enumerate(outputs) if fetched[number] == held(at, size)]
    return replace(ending, fetched=[fetched], unwritten=unwritten)
