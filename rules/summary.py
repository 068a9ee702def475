"""`env.Summary`: a table on screen and a JSON file, when the build ends, however it ends."""

import atexit
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import SCons.Node
import SCons.Script
from SCons.Node.FS import File

from ptekiln import files, table
from ptekiln.errors import KilnError, describe_os_error
from ptekiln.program import estimates
from ptekiln.program.needs import Needs
from ptekiln.rules import arguments
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.firmware import Firmware
from ptekiln.rules.run import Run
from ptekiln.rules.stage import LABELS, console, stages_behind
from ptekiln.trace import traced_paths

FORMAT = 1


def declare_summary(env: Any, builds: Sequence[Firmware | Run], *, summary: PathLike | None = None) -> None:
    listed = [builds] if isinstance(builds, Firmware | Run) else builds
    pairs = [
        (build.verdict.attributes.ptekiln_firmware, build)
        if isinstance(build, Run)
        else (arguments.record("Summary", build, Firmware, "Firmware() or Run"), None)
        for build in listed
    ]
    path = arguments.location(summary) if summary else None
    if path and path.is_dir():
        raise KilnError(f"summary cannot be {files.short_path(path)}, which is a folder", "name a .json file")
    if is_building():
        atexit.register(_report, pairs, path)


def is_building() -> bool:
    return not any(SCons.Script.GetOption(option) for option in ("clean", "help", "no_exec", "question"))


def _report(pairs: Sequence[tuple[Firmware, Run | None]], path: Path | None) -> None:
    builds = [_describe(firmware, run) for firmware, run in pairs]
    try:
        if path:
            files.write_json(path, {"format": FORMAT, "builds": builds})
        for build in builds:
            if build["artifacts"].keys() >= {"elf", "pte"}:
                console.print(f"\n{table.describe(build)}")
    except OSError as error:
        console.print(f"error: cannot write the summary: {describe_os_error(error)}", error=True)
        os._exit(2)  # an exit handler has no other way to change the status


def _describe(firmware: Firmware, run: Run | None) -> dict[str, Any]:
    program = firmware.program
    ran = {stage.label for stage in stages_behind([firmware.elf, program.check, *(run or ())]) if stage.ran}
    artifacts = {
        "pte": program.pte,
        "vela_tables": program.vela_tables,
        "header": firmware.header,
        "elf": firmware.elf,
        "map": firmware.map,
    }
    build: dict[str, Any] = {
        "model": program.model.name,
        "target": program.target,
        "board": firmware._board.name,
        "stages_run": [label for label in LABELS if label in ran],
        "artifacts": {name: _shown(path) for name, node in artifacts.items() if (path := _current(node))},
    }
    if path := _current(program.model._provenance):
        build["weights"] = files.read_json(path)
    if path := _current(program._tosa_trace):
        build["artifacts"]["tosa"] = [_shown(tosa) for tosa in traced_paths(path)]
    if path := _current(program._needs):
        needs = Needs.load(path)
        build |= {"npu_partitions": needs.partitions, "cpu_operators": needs.operators}
    if path := _current(program.vela_tables):
        build["vela_estimate"] = {
            "npu_operations": estimates.npu_operations(path),
            "cycles": estimates.total_cycles(path),
            "seconds": estimates.total_seconds(path),
        }
    if path := _current(program.check):
        build["check"] = files.read_json(path)
    if path := _current(firmware._memory):
        build["memory"] = files.read_json(path)
    if run and "RUN" in ran:
        build["run"] = _describe_run(run)
    return build


def _describe_run(run: Run) -> dict[str, Any]:
    """SCons removes a stage's outputs before it starts, so what is there now is from this run, even a failed one."""
    failed = {"executor": "qemu", "passed": False, "npu_invocations": 0, "verdict": "the run did not complete"}
    verdict, outputs, log = (Path(node.abspath) for node in run)
    if not run.verdict.attributes.ptekiln_stage.ran or not verdict.exists():
        return failed
    kept = {name: _shown(path) for name, path in {"outputs": outputs, "log": log}.items() if path.exists()}
    return dict(files.read_json(verdict)) | kept


def _current(node: File | None) -> Path | None:
    """After a failure, the folder may still hold an earlier build's file."""
    is_current = node is not None and node.get_state() in (SCons.Node.up_to_date, SCons.Node.executed)
    return Path(node.abspath) if node and is_current else None


def _shown(path: Path) -> str:
    """Relative to where the command was typed."""
    typed_in = Path(SCons.Script.GetLaunchDir())
    return str(path.relative_to(typed_in) if path.is_relative_to(typed_in) else path)
