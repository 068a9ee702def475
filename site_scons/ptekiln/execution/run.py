"""RUN: execute the firmware, and compare its outputs with the lowered program's on the host."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ptekiln.base import files, typed_json
from ptekiln.base.errors import KilnError
from ptekiln.base.units import count
from ptekiln.execution import benchmark, delivery, diagnosis, expectation
from ptekiln.execution.compare import accuracy, first_difference, largest_magnitude
from ptekiln.execution.launch import Ending, Launch
from ptekiln.execution.verdicts import RunResult
from ptekiln.firmware.image import Image
from ptekiln.firmware.layout import Layout
from ptekiln.firmware.memory_plan import RunnerPlan
from ptekiln.firmware.protocol import Transcript
from ptekiln.hardware.board import HOST, Board
from ptekiln.hardware.executors import Executor
from ptekiln.hardware.targets import HostBackend, Target
from ptekiln.options.build_flags import Tolerance
from ptekiln.options.runtimes import DIRECT
from ptekiln.options.table import RunnerOptions
from ptekiln.program.int8.cortex_m import OPERATORS
from ptekiln.program.reference import Reference, load_references
from ptekiln.program.requirements import Requirements
from ptekiln.tensors.arrays import Array, dequantized, from_memory, to_memory, write_npz

# Of an output's largest magnitude: a few roundings of a float32, for kernels such as softmax whose libm differs.
_FLOAT_TOLERANCE = 1e-5


def run(
    *,
    name: str,
    executor: Executor[Any],
    access: object,
    options: RunnerOptions,
    target: Target,
    board: Board | None,
    layout: Layout | None,
    tolerance: Tolerance,
    elf: Path,
    program: Path,
    loaded: Path | None,
    requirements: Path,
    runner_plan: Path,
    examples: Path,
    samples: Path | None,
    expected_outputs: Sequence[Sequence[Path]],
    console: Path,
    outputs: Path,
    verdict: Path,
    timings: Path | None,
    pmu_trace: Path | None,
) -> str:
    """A bundle's cases are the examples, and the firmware runs them by itself. The user's samples follow."""
    plan, model, iterations = (
        typed_json.load(runner_plan, RunnerPlan),
        Requirements.load(requirements),
        options.benchmark,
    )
    if not board:  # the host's runner is told the sizes of its pools
        model = replace(model, arena_size=plan.needed["arena"], scratch_size=plan.needed["scratch"])
    model = model.on(plan.runtime.name)
    delivery.require_route_for_each(options, len(model.outputs))
    delivery.require_appendable(options)
    bundled = load_references(examples) if model.test_cases else []
    requested = load_references(samples or examples) if samples or iterations or not bundled else []
    expected = [*bundled, *requested]
    if plan.has_executorch_kernels:
        expected = [replace(call, lowered_outputs=call.executorch_outputs or call.lowered_outputs) for call in expected]
    # Further calls on the examples only test the model's state.
    first = len(bundled) if requested else 0
    shown = slice(first, None if samples else first + 1)
    like = _as_users_see([call.lowered_outputs for call in expected[shown]], model)
    wanted = expectation.read_expected(expected_outputs, like) if expected_outputs else None
    launch = Launch(
        elf=elf,
        image=Image.read(elf),
        program=program,
        loaded=loaded,
        is_direct=plan.runtime.name == DIRECT,
        requirements=model,
        target=target,
        board=board,
        layout=layout,
        tolerance=tolerance,
        calls=[[to_memory(*pair) for pair in zip(call.inputs, model.inputs, strict=True)] for call in requested],
        timeout=options.timeout or min(executor.seconds_per_call * (len(expected) + iterations), 1e6),
        iterations=iterations,
        is_timed=bool(iterations or plan.is_traced),
        counts_npu_events=bool(pmu_trace),
    )

    ending = executor.execute(launch, access)
    transcript = Transcript(ending.console + (str(ending.clock) if launch.is_timed else ""))
    files.write(console, transcript.text)
    if pmu_trace:
        files.write(pmu_trace, ending.pmu_trace)
    result = RunResult(executor=executor.name, passed=False, npu_invocations=ending.npu_invocations, verdict="")
    try:
        diagnosis.require_clean_exit(ending, launch.image, executor.title, launch.timeout)
        actual = _read_outputs(transcript, ending, model, len(expected))
        _require_all_reported(transcript, launch)
        arrays = _as_users_see(actual[shown], model)
        write_npz(outputs, {f"output{index}": array for index, array in enumerate(arrays)})
        if float_outputs := _stacked([call.float_outputs for call in expected[shown]]):
            result.accuracy = accuracy(arrays, float_outputs)
        is_inexact = isinstance(target.accelerator, HostBackend) and not target.accelerator.is_exact
        is_exact = (plan.is_exact and not is_inexact) or bool(expected[0].oracle)
        result.verdict = _compare(actual, expected, model, ending, exact=is_exact)
        if ending.damage:
            raise KilnError("the outputs are right for this input, but the image is not what was built")
        if wanted:
            expectation.require_expected(arrays, wanted, options.atol, options.rtol)
    except KilnError as error:
        result.verdict = str(error).splitlines()[0]
        typed_json.save(verdict, result)
        raise KilnError(str(error), *ending.damage, f"the device's log: {files.short_path(console)}") from None

    lines = [_headline(target, executor, ending), *transcript.test_results, *delivery.deliver(arrays, options)]
    result.passed, result.counters, result.peak_stack = True, transcript.counters or None, transcript.peak_stack or None
    if timings:
        result.benchmark = benchmark.summarize(transcript.iterations, transcript.clock)
        context = {
            "executable": files.short_path(elf),
            "executor": executor.name,
            "board": board.name if board else HOST,
        }
        files.write_json(timings, benchmark.in_googles_format(name, transcript.iterations, transcript.clock, context))
    typed_json.save(verdict, result)
    return "\n  ".join([*lines, expectation.SUCCESS] if wanted else lines)


def _headline(target: Target, executor: Executor[Any], ending: Ending) -> str:
    place = ending.place or executor.title.removeprefix("the ")
    if isinstance(target.accelerator, HostBackend):
        return f"{place}, {count(ending.npu_invocations, 'call')} of {target.accelerator.title}"
    if target.is_core:
        return f"{place}, on the CPU alone"
    invocation = "simulated NPU invocation" if executor.simulates_npu else "NPU invocation"
    return f"{place}, {count(ending.npu_invocations, invocation)}"


def _require_all_reported(transcript: Transcript, launch: Launch) -> None:
    if len(transcript.test_results) != launch.requirements.test_cases:
        raise KilnError(
            f"the firmware judged {len(transcript.test_results)} of its {launch.requirements.test_cases} test cases"
        )
    if len(transcript.iterations) != launch.iterations:
        raise KilnError(f"the firmware timed {len(transcript.iterations):,} of its {launch.iterations:,} iterations")


def _as_users_see(calls: Sequence[Sequence[Array]], model: Requirements) -> list[Array]:
    return list(map(dequantized, _stacked(calls), model.outputs))


def _read_outputs(transcript: Transcript, ending: Ending, model: Requirements, calls: int) -> list[list[Array]]:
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
    actual: Sequence[Sequence[Array]],
    expected: Sequence[Reference],
    model: Requirements,
    ending: Ending,
    *,
    exact: bool,
) -> str:
    oracle = "the TOSA reference" if model.partitions else "PyTorch's kernels"
    if not model.partitions and any(operator in OPERATORS for operator in model.operators):
        oracle = "the integer reference"
    if model.partitions and not expected[0].float_outputs:  # it came compiled, so there is no TOSA
        oracle = "the host's run of the same program"
    oracle, all_equal = expected[0].oracle or oracle, True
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
                name = model.outputs[index].name and f" ({model.outputs[index].name})"
                raise KilnError(f"the device and {oracle} disagree on output {index}{name}{when}", difference)
            all_equal = False
    size = sum(array.size for outputs in actual for array in outputs)
    values = "the one value" if size == 1 else f"all {size:,} values"
    values += f" of {len(actual):,} calls" if len(actual) > 1 else ""
    return f"{values} equal to {oracle}" if all_equal else f"{values} within float rounding of {oracle}"
