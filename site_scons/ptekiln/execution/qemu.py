"""`executor=qemu`: the firmware on QEMU's Cortex-M55, with the simulator as its NPU."""

import logging
from dataclasses import replace

from ptekiln import npu
from ptekiln.arrays import noise
from ptekiln.errors import KilnError
from ptekiln.execution.diagnosis import describe_damage
from ptekiln.execution.job import Ending, Job
from ptekiln.execution.qemu_machine import Machine, boot
from ptekiln.firmware.board import PORTS
from ptekiln.firmware.image import Span
from ptekiln.firmware.protocol import Transcript
from ptekiln.program.needs import ALIGNMENT
from ptekiln.target import Target

log = logging.getLogger(__name__)


def execute(job: Job) -> Ending:
    assert job.tool and job.board and job.layout and isinstance(job.target, Target)
    is_single = len(job.calls) == 1 and not job.needs.test_cases  # memory is read much faster than the UART prints
    request, program, pools = job.request(print_outputs=not is_single), job.program_span, _pools(job)
    data = {program.start: job.loaded} if job.loaded else {}
    with boot(job.tool, job.board, job.elf, data, clock=job.symbol("kiln_clock") if job.is_timed else None) as machine:
        damage = describe_damage(machine.memory.read(*program), job.program.read_bytes(), program.start)
        for name, span in pools.items():
            _write(machine, name, span.start, noise(span.size))
        _write(machine, "inputs", job.symbol("kiln_inputs"), request)
        log.info("running on QEMU")
        ending = replace(machine.run(job.target, _npu_windows(job, program, pools), job.timeout), damage=damage)
        return _with_outputs(ending, machine, job, pools["arena"]) if is_single and not ending.crash else ending


def _pools(job: Job) -> dict[str, Span]:
    """As much of each as the model needs."""
    needs = job.needs
    sizes = {"arena": needs.arena_size, "scratch": needs.scratch_size, "fast_scratch": needs.fast_scratch_size}
    return {name: Span(job.symbol(f"kiln_{name}") if size else 0, size) for name, size in sizes.items()}


def _write(machine: Machine, name: str, start: int, data: bytes) -> None:
    machine.memory.write(start, data)
    tail = data[-ALIGNMENT:]
    if machine.memory.read(start + len(data) - len(tail), len(tail)) != tail:
        span = f"{start:#010x} to {start + len(data):#010x}"
        raise KilnError(f"QEMU's machine has no RAM for kiln_{name}, at {span}", "correct the board file's regions")


def _npu_windows(job: Job, program: Span, pools: dict[str, Span]) -> list[npu.Window]:
    """The NPU gets the model and its scratch, each only through the port that Vela assumed, if the board has that."""
    assert job.board and job.layout
    spans = {"model": program, "scratch": pools["scratch"], "fast scratch": pools["fast_scratch"]}
    return [
        npu.Window(title, *span, writable=span is not program, port=PORTS.index(port))
        for (title, span), port in zip(spans.items(), job.layout.ports, strict=True)
        if span.size and any(port in region.npu_ports and span.start in region for region in job.board.regions)
    ]


def _with_outputs(ending: Ending, machine: Machine, job: Job, arena: Span) -> Ending:
    """An output that was never written holds what the arena did before: noise, or an input that it overlays."""
    transcript, before = Transcript(ending.console), bytearray(noise(arena.size))
    for (address, size, _), data in zip(transcript.inputs, job.calls[0], strict=False):
        before[address - arena.start : address - arena.start + size] = data
    outputs = [output for call in transcript.outputs for output in call]
    fetched = [machine.memory.read(address, size) for address, size, _ in outputs]
    unwritten = [n for n, (at, size, _) in enumerate(outputs) if fetched[n] == before[at - arena.start :][:size]]
    return replace(ending, fetched=[fetched], unwritten=unwritten)
