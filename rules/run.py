"""`env.Run`: firmware executed and judged, on every call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from SCons.Node.FS import File

from ptekiln.errors import KilnError, choose
from ptekiln.execution.fvp_models import find_fvp
from ptekiln.execution.remote_address import find_remote
from ptekiln.execution.routes import GLIMPSE, PRINT_ALL, Route, parse_routes
from ptekiln.firmware.board import HOST
from ptekiln.firmware.build_flags import Tolerance
from ptekiln.firmware.protocol import MAX_ITERATIONS
from ptekiln.rules import arguments, prebuilt
from ptekiln.rules.action import action_of
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.elf import Elf, ImageRun, adopt_elf, declare_image_run, find_qemu
from ptekiln.rules.firmware import Firmware
from ptekiln.rules.lowering import declare_reference
from ptekiln.rules.nodes import Nodes
from ptekiln.rules.program import Program
from ptekiln.rules.stage import graph, stage
from ptekiln.rules.tensors import Tensors, tensor_sources
from ptekiln.target import Target

EXECUTORS = ("qemu", "fvp", "gdb", HOST)
IGNORED = "(ignored)"
PRINTED_ELEMENTS = 1024
EXPECTED_WITHIN = Tolerance(atol=1e-4, rtol=0.0)


@dataclass(frozen=True)
class Run(Nodes):
    firmware: Firmware
    verdict: File
    outputs: File
    log: File
    benchmark: File | None
    pmu_trace: File | None  # from an FVP, when profiling
    _executor: str

    def main_files(self) -> list[File]:
        return [self.verdict]


def declare_run(
    env: Any,
    firmware: Firmware | Elf | PathLike,
    *,
    executor: str | None = None,
    remote: str | None = None,
    input: Tensors = None,
    outputs: str | Sequence[str] | None = None,
    output_max_element_count: int | str | None = None,
    expected_output: Tensors = None,
    atol: float | str = EXPECTED_WITHIN.atol,
    rtol: float | str = EXPECTED_WITHIN.rtol,
    benchmark: int | str | None = None,
    profile: bool | int | str = False,
    timeout: float | str | None = None,
    board: PathLike | None = None,
    target: str | None = None,
    build_dir: PathLike | None = None,
) -> Run | ImageRun:
    limit = None if timeout is None else arguments.seconds("timeout", timeout)
    placing = {"board": board, "target": target, "build_dir": build_dir}
    if isinstance(firmware, Elf) or not isinstance(firmware, Nodes):
        ours = {"remote": remote, "input": input, "outputs": outputs, "expected_output": expected_output}
        ours |= {"benchmark": benchmark, "executor": None if str(executor).lower() == "qemu" else executor}
        _refuse(ours, "an image of your own runs on QEMU, and reads and checks its own tensors")
        if isinstance(firmware, Elf):
            _refuse(placing, "CheckElf() has settled that")
            return declare_image_run(firmware, limit)
        return declare_image_run(adopt_elf(firmware, board=board, target=target, build_dir=build_dir or "build"), limit)
    firmware = arguments.record("Run", firmware, Firmware, "Firmware() or CheckElf")
    _refuse(placing, "Firmware() has settled that")

    program, default = firmware.program, "qemu" if firmware._board else HOST
    executor = choose("executor", executor, EXECUTORS) if executor else "gdb" if remote else default
    _refuse({"remote": executor != "gdb" and remote}, "it is only for executor=gdb")
    tool, sources = _find_tool(executor, firmware), tensor_sources(program.model, "input", input)
    expected = _expected_sources(program, expected_output)
    iterations = (
        firmware._iterations if benchmark is None else arguments.whole_number("benchmark", benchmark, MAX_ITERATIONS)
    )
    settings = {
        "executor": executor,
        "remote": find_remote(remote) if executor == "gdb" else None,
        "routes": _routes(outputs, quiet=bool(iterations), all_printed=output_max_element_count is not None),
        "printed_elements": _printed_elements(output_max_element_count),
        "expected_within": Tolerance(arguments.tolerance("atol", atol), arguments.tolerance("rtol", rtol)),
        "iterations": iterations,
        "timeout": limit,
    }
    wants_counters = (arguments.boolean("profile", profile) or firmware._is_traced) and executor == "fvp"
    choices = _choices(firmware, default, settings, sources, expected) + ["profile"] * wants_counters
    folder = firmware.map.dir.Dir(arguments.variant("run", choices))
    counters = folder.File("pmu_trace.gz") if wants_counters else None
    verdict, results, log = (folder.File(name) for name in ("verdict.json", "outputs.npz", "uart.log"))
    timings = folder.File("benchmark.json") if iterations else None
    stage(
        program.model._workspace,
        "RUN",
        program._subject,
        "execution.run:run",
        inputs={
            "elf": firmware.elf,
            "program": program._runnable,
            "loaded": firmware.loaded,
            "needs": program._needs,
            "facts": firmware._facts,
            "examples": program._lowered.reference,
            "samples": _reference(program, sources) if sources else None,
            "expected_outputs": expected,
        },
        settings={
            "name": f"{program.model.name}/{program.target}",
            "board": firmware._board,
            "layout": firmware._layout,
            "target": program._target,
            "tolerance": firmware._tolerance,
            **settings,
        },
        untracked={"tool": tool},
        outputs={"verdict": verdict, "outputs": results, "console": log, "timings": timings, "pmu_trace": counters},
        always=True,
    )
    if settings["remote"]:  # a board runs one image at a time, even under -j
        graph().SideEffect(graph().fs.File(f"{program.model._workspace.root.abspath}/.board"), verdict)
    return Run(firmware, verdict, results, log, timings, counters, executor)


def _refuse(keywords: Mapping[str, object], reason: str) -> None:
    if given := [name for name, value in keywords.items() if value]:
        raise KilnError(f"this run cannot take {' or '.join(given)}: {reason}", "leave it out")


def _routes(outputs: str | Sequence[str] | None, *, quiet: bool, all_printed: bool) -> tuple[Route, ...] | str:
    if outputs is None:
        return PRINT_ALL if all_printed else () if quiet else GLIMPSE
    return parse_routes([str(item) for item in arguments.listed(outputs)] or [""], arguments.location("."))


def _printed_elements(given: int | str | None) -> int:
    return PRINTED_ELEMENTS if given is None else arguments.whole_number("output_max_element_count", given, 2**31)


def _expected_sources(program: Program, given: Tensors) -> list[list[File]]:
    if given is not None and not arguments.listed(given):
        raise KilnError("expected_output names no tensor", f"give one for each output, or {IGNORED}")
    return [
        [] if str(item).strip().lower() == IGNORED else tensor_sources(program.model, "expected_output", item)[0]
        for item in arguments.listed(given)
    ]


def _choices(
    firmware: Firmware, executor: str, settings: Mapping[str, Any], *tensors: Sequence[list[File]]
) -> list[object]:
    usual = (executor, None, GLIMPSE, PRINTED_ELEMENTS, EXPECTED_WITHIN, 0, None)
    choices: list[object] = [pair for pair, value in zip(settings.items(), usual, strict=True) if pair[1] != value]
    for side, sources in enumerate(tensors):
        choices += [choice for source in sources for choice in (side, *source)]
    choices += [firmware.elf] if action_of(firmware.elf) is not action_of(firmware.map) else []  # the user's own image
    return choices + ([firmware.loaded] if firmware.loaded not in (None, firmware.program._runnable) else [])


def _reference(program: Program, sources: Sequence[list[File]]) -> File:
    if program.model._is_compiled:
        return prebuilt.declare_reference(program.model, program._target, program._needs, sources)
    return declare_reference(program._lowered, sources)


def _find_tool(executor: str, firmware: Firmware) -> Path | None:
    board, target = firmware._board, firmware.program._target
    if (executor == HOST) != (board is None):
        built_for = board.name if board else "the host"
        advice = "use board=host" if board else "leave executor out"
        raise KilnError(f"executor={executor} cannot run {target.name} built for {built_for}", advice)
    if not (board and isinstance(target, Target)):
        return None
    if executor == "fvp":
        return find_fvp(target, board).program.find(firmware._scratch_dir)
    if executor == "qemu" and board.qemu and board.uart_base is None:
        raise KilnError(f"{board.name} cannot be run on QEMU: its board file has no uart key", "use executor=gdb")
    return find_qemu(board) if executor == "qemu" else None
