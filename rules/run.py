"""`env.Run`: firmware executed and judged, on every call."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from SCons.Node.FS import File

from ptekiln.errors import KilnError, choose
from ptekiln.execution.fvp_models import find_fvp
from ptekiln.execution.routes import parse_routes
from ptekiln.firmware.board import HOST
from ptekiln.programs import QEMU
from ptekiln.rules import arguments, prebuilt
from ptekiln.rules.action import action_of
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.firmware import Firmware
from ptekiln.rules.lowering import declare_reference
from ptekiln.rules.nodes import Nodes
from ptekiln.rules.program import Program
from ptekiln.rules.stage import stage
from ptekiln.rules.tensors import tensor_sources
from ptekiln.target import Target

EXECUTORS = ("qemu", "fvp", HOST)


@dataclass(frozen=True)
class Run(Nodes):
    firmware: Firmware
    verdict: File
    outputs: File
    log: File
    _executor: str

    def main_files(self) -> list[File]:
        return [self.verdict]


def declare_run(
    env: Any,
    firmware: Firmware,
    *,
    executor: str | None = None,
    input: PathLike | Sequence[PathLike] | None = None,
    outputs: str | Sequence[str] | None = None,
    timeout: float | str | None = None,
) -> Run:
    firmware = arguments.record("Run", firmware, Firmware, "Firmware")
    program, workspace = firmware.program, firmware.program.model._workspace
    default = "qemu" if firmware._board else HOST
    executor = choose("executor", executor, EXECUTORS) if executor else default
    tool = _find_tool(executor, firmware)
    sources = tensor_sources(program.model, "input", input)
    items = [str(item) for item in arguments.listed(outputs)]
    routes = None if outputs is None else parse_routes(items or [""], arguments.location("."))
    limit = None if timeout is None else arguments.seconds("timeout", timeout)

    choices: list[object] = [file for source in sources for file in source]
    choices += [part for route in routes or () for part in (route.action, route.path)]
    choices += filter(None, [limit, executor != default and executor])
    choices += [firmware.elf] if action_of(firmware.elf) is not action_of(firmware.map) else []  # the user's own image
    choices += [firmware.loaded] if firmware.loaded not in (None, program._runnable) else []
    folder = firmware.map.dir.Dir(arguments.variant("run", choices))
    result = Run(firmware, folder.File("verdict.json"), folder.File("outputs.npz"), folder.File("uart.log"), executor)
    stage(
        workspace,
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
        },
        settings={
            "executor": executor,
            "board": firmware._board,
            "layout": firmware._layout,
            "target": program._target,
            "tolerance": firmware._tolerance,
            "routes": routes,
            "timeout": limit,
        },
        untracked={"tool": tool},
        outputs={"verdict": result.verdict, "outputs": result.outputs, "console": result.log},
        always=True,
    )
    return result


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
    if not board.qemu:
        hint = ["use executor=fvp, or leave board out to run on the Corstone-300's map"] if board.fvp else []
        raise KilnError(f"{board.name} cannot be run on QEMU: its board file has no qemu key", *hint)
    return QEMU.find()
