"""`env.Summary`: a table on screen and a JSON file, when the build ends, however it ends."""

import atexit
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import SCons.Script
from SCons.Node.FS import File

from ptekiln import files, table
from ptekiln.console import console
from ptekiln.errors import KilnError, describe_os_error
from ptekiln.firmware.board import HOST
from ptekiln.firmware.footprint import read_footprint
from ptekiln.firmware.layout import EMBEDDED
from ptekiln.program import estimates
from ptekiln.program.fallback import read_fallbacks
from ptekiln.program.findings import Findings
from ptekiln.program.needs import Needs
from ptekiln.rules import arguments
from ptekiln.rules.action import action_of, is_building, is_finished
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.builds import Build, parts_of
from ptekiln.rules.firmware import Firmware
from ptekiln.rules.nodes import Nodes
from ptekiln.rules.program import Program
from ptekiln.rules.run import Run
from ptekiln.rules.stage import LABELS, actions_behind

FORMAT = 1


def declare_summary(env: Any, builds: Sequence[Build], *, summary: PathLike | None = None) -> None:
    parts = [parts_of("Summary", build) for build in ([builds] if isinstance(builds, Nodes) else builds)]
    path = arguments.location(summary) if summary else None
    if path and path.is_dir():
        raise KilnError(f"summary cannot be {files.short_path(path)}, which is a folder", "name a .json file")
    if is_building():
        atexit.register(_report, parts, path)


def _report(parts: Sequence[tuple[Program, Firmware | None, Run | None]], path: Path | None) -> None:
    builds = [_describe(*build) for build in parts]
    try:
        if path:
            files.write_json(path, {"format": FORMAT, "builds": builds})
        for build, (program, firmware, _) in zip(builds, parts, strict=True):
            if all(map(_current, [*program, *([firmware.map] if firmware else [])])):
                console.print(f"\n{table.describe(build)}")
    except BrokenPipeError:  # as under `| head`
        pass
    except OSError as error:
        console.print(f"error: cannot write the summary: {describe_os_error(error)}", error=True)
        os._exit(2)  # an exit handler has no other way to change the status


def _describe(program: Program, firmware: Firmware | None, run: Run | None) -> dict[str, Any]:
    outcomes = {(a.label, a.outcome) for a in actions_behind([*program, *(firmware or ()), *(run or ())])}
    artifacts = {"pte": program.pte, "bpte": program.bpte, "vela_tables": program.vela_tables}
    if firmware and firmware._board:
        artifacts |= {"header": firmware.header, "elf": firmware.elf, "map": firmware.map}
        artifacts |= {"hex": firmware.hex, "listing": firmware.listing}
    build: dict[str, Any] = {
        "model": program.model.name,
        "target": program.target,
        "board": firmware._board.name if firmware and firmware._board else HOST,
        "stages_run": [label for label in LABELS if (label, "ran") in outcomes],
        "stages_cached": [label for label in LABELS if (label, "cached") in outcomes],
        "artifacts": {name: _shown(path) for name, node in artifacts.items() if (path := _current(node))},
    }
    if (tosa := program._lowered.tosa) and _current(program._lowered.program):
        partitions = sorted(Path(tosa.abspath).glob("*.tosa"), key=lambda p: (len(p.name), p.name))
        build["artifacts"]["tosa"] = [_shown(partition) for partition in partitions]
    if firmware and firmware.bin and _current(firmware.map):
        build["artifacts"]["bin"] = [_shown(path) for path in sorted(Path(firmware.bin.abspath).glob("*.bin"))]
    build |= _describe_program(program) | (_describe_firmware(firmware) if firmware else {})
    if run and "RUN" in build["stages_run"]:
        build["run"] = _describe_run(run)
    return build


def _describe_program(program: Program) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if path := _current(program.model._provenance):
        found["weights"] = files.read_json(path)
    if path := _current(program._needs):
        needs = Needs.load(path)
        found |= {"npu_partitions": needs.partitions, "cpu_operators": needs.operators}
    if (path := _current(program._lowered.findings)) and (exported := _current(program.model._exported)):
        found["fallbacks"] = read_fallbacks(path, exported, Path(SCons.Script.GetLaunchDir()))
        found["repairs"] = Findings.load(path).repairs
    if vela := program._vela:
        found |= {"system_config": vela.system_config, "memory_mode": vela.memory_mode}
    if path := _current(program.vela_tables):
        found["vela_estimate"] = estimates.totals(path)
        found["repairs"] = [*found.get("repairs", []), *estimates.repairs(path)]
    if path := _current(program.check):
        found["check"] = files.read_json(path)
    return found


def _describe_firmware(firmware: Firmware) -> dict[str, Any]:
    board, layout = firmware._board, firmware._layout
    if not (board and layout and (memory := _current(firmware._memory)) and (facts := _current(firmware._facts))):
        return {}
    return read_footprint(board, layout, memory, facts) | {
        "pte_placement": f"{layout.room.origin:#010x}" if layout.room else EMBEDDED,
        "stand_ins": list(layout.notes),
    }


def _describe_run(run: Run) -> dict[str, Any]:
    """A stage's outputs are removed before it starts, so what is there now is from this run, even a failed one."""
    failed = {"executor": run._executor, "passed": False, "npu_invocations": 0, "verdict": "the run did not complete"}
    verdict, outputs, log = (Path(node.abspath) for node in (run.verdict, run.outputs, run.log))
    if not ((action := action_of(run.verdict)) and action.outcome and verdict.exists()):
        return failed
    paths = {"outputs": outputs, "log": log} | (
        {"benchmark_json": Path(run.benchmark.abspath)} if run.benchmark else {}
    )
    kept = {name: _shown(path) for name, path in paths.items() if path.exists()}
    return dict(files.read_json(verdict)) | kept


def _current(node: File | None) -> Path | None:
    """After a failure, the folder may still hold an earlier build's file."""
    return Path(node.abspath) if node and is_finished(node) else None


def _shown(path: Path) -> str:
    """Relative to where the command was typed."""
    return files.short_path(path, Path(SCons.Script.GetLaunchDir()))
