"""RUN: execute the firmware, and compare its outputs with the lowered program's on the host."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ptekiln import files, npu
from ptekiln.arrays import Array, from_memory, noise, to_memory, write_npz
from ptekiln.errors import KilnError
from ptekiln.execution import delivery, diagnosis, qemu
from ptekiln.execution.compare import accuracy, first_difference, largest_magnitude
from ptekiln.execution.routes import Route
from ptekiln.firmware.board import Board
from ptekiln.firmware.image import Image, Span
from ptekiln.firmware.kernels import KERNELS
from ptekiln.firmware.memory_plan import INPUTS_MAGIC
from ptekiln.program.needs import ALIGNMENT, Needs
from ptekiln.program.reference import load_references
from ptekiln.target import Target
from ptekiln.units import count

log = logging.getLogger(__name__)

# Of an output's largest magnitude: a few roundings of a float32, for kernels such as softmax whose libm differs.
_FLOAT_TOLERANCE = 1e-5


def run(
    *,
    emulator: Path,
    board: Board,
    target: Target,
    elf: Path,
    program: Path,
    needs: Path,
    reference: Path,
    routes: Sequence[Route] | None,
    timeout: float,
    console: Path,
    outputs: Path,
    verdict: Path,
) -> str:
    model, expected, image = Needs.load(needs), load_references(reference)[0], Image.read(elf)
    delivery.require_route_for_each(routes, len(model.outputs))
    if missing := {"model_pte", "kiln_inputs", "kiln_arena"} - image.objects.keys():
        raise KilnError(f"{files.short_path(elf)} lacks the runner's symbols: {', '.join(sorted(missing))}")

    with qemu.boot(emulator, board, elf) as machine:
        embedded = image.objects["model_pte"]
        damage = diagnosis.describe_damage(machine.memory.read(*embedded), program.read_bytes(), embedded.start)
        inputs = [to_memory(array, spec) for array, spec in zip(expected.inputs, model.inputs, strict=True)]
        _prepare_memory(machine, image, inputs)
        log.info("running on QEMU")
        ending = machine.run(target, _npu_windows(image, board), timeout)
        files.write(console, ending.console)
        record: dict[str, Any] = {"executor": "qemu", "passed": False, "npu_invocations": ending.npu_invocations}
        try:
            diagnosis.require_clean_exit(ending, image, timeout)
            actual = _read_outputs(machine, ending.console, model)
            write_npz(outputs, {f"output{index}": array for index, array in enumerate(actual)})
            record["accuracy"] = asdict(accuracy(actual, expected.float_outputs))
            unwritten = _unwritten(machine, ending.console, image.objects["kiln_arena"], inputs)
            agreement = _compare(actual, expected.lowered_outputs, model, unwritten)
            if damage:
                raise KilnError("the outputs are right for this input, but the image is not what was built")
        except KilnError as error:
            files.write_json(verdict, record | {"verdict": str(error).splitlines()[0]})
            raise KilnError(str(error), *damage, f"the device's log: {files.short_path(console)}") from None

    printed = delivery.deliver(actual, routes)
    files.write_json(verdict, record | {"passed": True, "verdict": agreement})
    return "\n  ".join([f"QEMU, {count(ending.npu_invocations, 'simulated NPU invocation')}", *printed])


def _prepare_memory(machine: qemu.Machine, image: Image, inputs: Sequence[bytes]) -> None:
    contents = {
        name: noise(image.objects[name].size) for name in ("kiln_arena", "kiln_scratch") if name in image.objects
    }
    for name, data in (contents | {"kiln_inputs": INPUTS_MAGIC + b"".join(inputs)}).items():
        start, tail = image.objects[name].start, data[-ALIGNMENT:]
        machine.memory.write(start, data)
        if machine.memory.read(start + len(data) - len(tail), len(tail)) != tail:
            span = f"{start:#010x} to {start + len(data):#010x}"
            raise KilnError(f"QEMU's machine has no RAM for {name}, at {span}", "correct the board file's regions")


def _npu_windows(image: Image, board: Board) -> list[npu.Window]:
    """The NPU gets the model and its scratch, and those only where the board connects it."""
    return [
        npu.Window(title, *image.objects[symbol], writable)
        for title, symbol, writable in [("model", "model_pte", False), ("scratch", "kiln_scratch", True)]
        if symbol in image.objects and any(r.npu_port and image.objects[symbol].start in r for r in board.regions)
    ]


def _read_outputs(machine: qemu.Machine, console: str, model: Needs) -> list[Array]:
    spans = diagnosis.reported_tensors(console, "output")
    reported, wanted = [span.size for span in spans], [spec.size for spec in model.outputs]
    if reported != wanted:
        raise KilnError(f"the firmware reported outputs of {reported} bytes, and the model's have {wanted}")
    return [from_memory(machine.memory.read(*span), spec) for span, spec in zip(spans, model.outputs, strict=True)]


def _unwritten(machine: qemu.Machine, console: str, arena: Span, inputs: Sequence[bytes]) -> list[bool]:
    """Which outputs hold what the arena did before the inference: noise, or an input that they overlay."""
    before = bytearray(noise(arena.size))
    for (start, size), data in zip(diagnosis.reported_tensors(console, "input"), inputs, strict=False):
        before[start - arena.start : start - arena.start + size] = data
    outputs = diagnosis.reported_tensors(console, "output")
    return [machine.memory.read(start, size) == before[start - arena.start :][:size] for start, size in outputs]


def _compare(actual: Sequence[Array], expected: Sequence[Array], model: Needs, unwritten: Sequence[bool]) -> str:
    oracle = "the TOSA reference" if model.partitions else "PyTorch's kernels"
    exact_kernels = all(KERNELS[operator].exact for operator in model.operators)
    all_equal = True
    for index, (given, wanted, step) in enumerate(zip(actual, expected, model.output_steps, strict=True)):
        if first_difference(given, wanted) is None:
            continue
        if unwritten[index]:
            raise KilnError(f"the firmware never wrote output {index}")
        # The last bit of a float can tip the rounding of a quantize that follows.
        tolerance = 0.0 if exact_kernels else _FLOAT_TOLERANCE * largest_magnitude(wanted) + step
        if difference := first_difference(given, wanted, tolerance):
            raise KilnError(f"the device and {oracle} disagree on output {index}", difference)
        all_equal = False
    values = count(sum(array.size for array in actual), "value")
    return f"all {values} equal to {oracle}" if all_equal else f"all {values} within float rounding of {oracle}"
