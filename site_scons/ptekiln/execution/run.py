"""RUN: execute the firmware, and compare its outputs with the lowered program's on the host."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ptekiln import files
from ptekiln.arrays import Array, dequantized, from_memory, to_memory, write_npz
from ptekiln.errors import KilnError
from ptekiln.execution import benchmark, delivery, diagnosis, expectation, fvp, gdb, host, qemu
from ptekiln.execution.compare import accuracy, first_difference, largest_magnitude
from ptekiln.execution.job import Ending, Job
from ptekiln.execution.remote_address import Remote
from ptekiln.execution.routes import Route
from ptekiln.firmware.board import HOST, Board
from ptekiln.firmware.build_flags import Tolerance
from ptekiln.firmware.image import Image
from ptekiln.firmware.layout import Layout
from ptekiln.firmware.protocol import Transcript
from ptekiln.program.needs import Needs
from ptekiln.program.reference import Reference, load_references
from ptekiln.target import VGF, HostTarget, Target
from ptekiln.units import count


class _Executor(NamedTuple):
    title: str
    execute: Callable[[Job], Ending]
    seconds_for_a_call: int
    invocation: str


_EXECUTORS = {
    "qemu": _Executor("QEMU", qemu.execute, 120, "simulated NPU invocation"),
    "fvp": _Executor("the FVP", fvp.execute, 600, "NPU invocation"),
    "gdb": _Executor("the GDB server's target", gdb.execute, 120, "NPU invocation"),
    "host": _Executor("the host", host.execute, 120, "simulated NPU invocation"),
}
# Of an output's largest magnitude: a few roundings of a float32, for kernels such as softmax whose libm differs.
_FLOAT_TOLERANCE = 1e-5


def run(
    *,
    executor: str,
    name: str,
    tool: Path | None,
    remote: Remote | None,
    board: Board | None,
    layout: Layout | None,
    target: Target | HostTarget,
    tolerance: Tolerance,
    elf: Path,
    program: Path,
    loaded: Path | None,
    needs: Path,
    facts: Path,
    examples: Path,
    samples: Path | None,
    routes: Sequence[Route] | str,
    printed_elements: int,
    expected_outputs: Sequence[Sequence[Path]],
    expected_within: Tolerance,
    iterations: int,
    timeout: float | None,
    console: Path,
    outputs: Path,
    verdict: Path,
    timings: Path | None = None,
    pmu_trace: Path | None = None,
) -> str:
    """A bundle's cases are the examples, and the firmware runs them by itself. The user's samples follow."""
    known, runner = files.read_json(facts), _EXECUTORS[executor]
    model = replace(Needs.load(needs), **known.get("host_pools", {}))
    delivery.require_route_for_each(routes, len(model.outputs))
    bundled = load_references(examples) if model.test_cases else []
    requested = load_references(samples or examples) if samples or iterations or not bundled else []
    expected = [*bundled, *requested]
    # Further calls on the examples only test the model's state.
    first = len(bundled) if requested else 0
    shown = slice(first, None if samples else first + 1)
    like = _as_users_see([call.lowered_outputs for call in expected[shown]], model)
    wanted = expectation.read_expected(expected_outputs, like) if expected_outputs else None
    calls = [[to_memory(*pair) for pair in zip(call.inputs, model.inputs, strict=True)] for call in requested]
    timeout = timeout or min(runner.seconds_for_a_call * (len(expected) + iterations), 1e6)
    job = Job(tool, elf, Image.read(elf), program, loaded, model, target, board, layout, tolerance, calls, timeout)
    is_timed = bool(iterations or known.get("traced"))
    job = replace(job, iterations=iterations, is_timed=is_timed, remote=remote, pmu_trace=pmu_trace)

    ending = runner.execute(job)
    transcript = Transcript(ending.console + str(ending.clock) * job.is_timed)
    files.write(console, transcript.text)
    record: dict[str, Any] = {"executor": executor, "passed": False, "npu_invocations": ending.npu_invocations}
    try:
        diagnosis.require_clean_exit(ending, job.image, runner.title, timeout)
        actual = _read_outputs(transcript, ending, model, len(expected))
        _require_all_reported(transcript, job)
        results = _as_users_see(actual[shown], model)
        write_npz(outputs, {f"output{index}": array for index, array in enumerate(results)})
        if float_outputs := _stacked([call.float_outputs for call in expected[shown]]):
            record["accuracy"] = asdict(accuracy(results, float_outputs))
        agreement = _compare(actual, expected, model, ending, exact=known["exact"] and target != VGF)
        if ending.damage:
            raise KilnError("the outputs are right for this input, but the image is not what was built")
        if wanted:
            expectation.require_expected(results, wanted, *expected_within)
    except KilnError as error:
        files.write_json(verdict, record | {"verdict": str(error).splitlines()[0]})
        raise KilnError(str(error), *ending.damage, f"the device's log: {files.short_path(console)}") from None

    printed = delivery.deliver(results, routes, printed_elements)
    record |= {"counters": transcript.counters} if transcript.counters else {}
    record |= {"peak_stack": transcript.peak_stack} if transcript.peak_stack else {}
    if timings:
        record["benchmark"] = benchmark.summarize(transcript.iterations, transcript.clock)
        context = {"executable": files.short_path(elf), "executor": executor, "board": board.name if board else HOST}
        files.write_json(timings, benchmark.in_googles_format(name, transcript.iterations, transcript.clock, context))
    files.write_json(verdict, record | {"passed": True, "verdict": agreement})
    lines = [*transcript.test_results, *printed, *[expectation.SUCCESS] * bool(wanted)]
    return "\n  ".join([_headline(job, runner, ending.npu_invocations), *lines])


def _headline(job: Job, runner: _Executor, invocations: int) -> str:
    place = str(job.remote or runner.title.removeprefix("the "))
    if isinstance(job.target, HostTarget):
        backend = "the Vulkan emulation layer" if job.target == VGF else "the TOSA reference model"
        return f"{place}, {count(invocations, 'call')} of {backend}"
    return f"{place}, {count(invocations, runner.invocation)}"


def _require_all_reported(transcript: Transcript, job: Job) -> None:
    if len(transcript.test_results) != job.needs.test_cases:
        raise KilnError(f"the firmware judged {len(transcript.test_results)} of its {job.needs.test_cases} test cases")
    if len(transcript.iterations) != job.iterations:
        raise KilnError(f"the firmware timed {len(transcript.iterations):,} of its {job.iterations:,} iterations")


def _as_users_see(calls: Sequence[Sequence[Array]], model: Needs) -> list[Array]:
    return list(map(dequantized, _stacked(calls), model.outputs))


def _read_outputs(transcript: Transcript, ending: Ending, model: Needs, calls: int) -> list[list[Array]]:
    if len(reports := transcript.outputs) != calls:
        raise KilnError(f"the firmware reported {count(len(reports), 'call')}, and was to make {calls}")
    wanted, arrays = [spec.size for spec in model.outputs], []
    for number, reported in enumerate(reports):
        contents = (
            ending.fetched[number] if number < len(ending.fetched) else [output.data or b"" for output in reported]
        )
        if (sizes := [len(data) for data in contents]) != wanted:
            raise KilnError(f"the firmware reported outputs of {sizes} bytes, and the model's have {wanted}")
        arrays.append([from_memory(data, spec) for data, spec in zip(contents, model.outputs, strict=True)])
    return arrays


def _stacked(calls: Sequence[Sequence[Array]]) -> list[Array]:
    """Each output of several calls along a new first axis."""
    return list(calls[0]) if len(calls) == 1 else [np.stack(outputs) for outputs in zip(*calls, strict=True)]


def _compare(
    actual: Sequence[Sequence[Array]], expected: Sequence[Reference], model: Needs, ending: Ending, *, exact: bool
) -> str:
    oracle = "the TOSA reference" if model.partitions else "PyTorch's kernels"
    if model.partitions and not expected[0].float_outputs:  # it came compiled, so there is no TOSA
        oracle = "the host's run of the same program"
    all_equal = True
    for number, (outputs, call) in enumerate(zip(actual, expected, strict=True)):
        for index, (given, wanted) in enumerate(zip(outputs, call.lowered_outputs, strict=True)):
            if first_difference(given, wanted) is None:
                continue
            if index in ending.unwritten:
                raise KilnError(f"the firmware never wrote output {index}")
            # The last bit of a float can tip the rounding of a quantize that follows.
            tolerance = 0.0 if exact else _FLOAT_TOLERANCE * largest_magnitude(wanted) + model.output_steps[index]
            if difference := first_difference(given, wanted, tolerance):
                when = f" in call {number}" if len(expected) > 1 else ""
                raise KilnError(f"the device and {oracle} disagree on output {index}{when}", difference)
            all_equal = False
    values = count(sum(array.size for outputs in actual for array in outputs), "value")
    values += f" of {len(actual):,} calls" if len(actual) > 1 else ""
    return f"all {values} equal to {oracle}" if all_equal else f"all {values} within float rounding of {oracle}"
