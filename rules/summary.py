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
from ptekiln.program import estimates
from ptekiln.program.needs import Needs
from ptekiln.rules import arguments
from ptekiln.rules.action import action_of, is_building, is_finished
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.firmware import Firmware
from ptekiln.rules.run import Run
from ptekiln.rules.stage import LABELS, actions_behind

FORMAT = 1


def declare_summary(env: Any, builds: Sequence[Firmware | Run], *, summary: PathLike | None = None) -> None:
    listed = [builds] if isinstance(builds, Firmware | Run) else builds
    pairs = [
        (build.firmware, build)
        if isinstance(build, Run)
        else (arguments.record("Summary", build, Firmware, "Firmware() or Run"), None)
        for build in listed
    ]
    path = arguments.location(summary) if summary else None
    if path and path.is_dir():
        raise KilnError(f"summary cannot be {files.short_path(path)}, which is a folder", "name a .json file")
    if is_building():
        atexit.register(_report, pairs, path)


def _report(pairs: Sequence[tuple[Firmware, Run | None]], path: Path | None) -> None:
    builds = [_describe(firmware, run) for firmware, run in pairs]
    try:
        if path:
            files.write_json(path, {"format": FORMAT, "builds": builds})
        for build in builds:
            if build["artifacts"].keys() >= {"elf", "pte"}:
                console.print(f"\n{table.describe(build)}")
    except BrokenPipeError:  # as under `| head`
        pass
    except OSError as error:
        console.print(f"error: cannot write the summary: {describe_os_error(error)}", error=True)
        os._exit(2)  # an exit handler has no other way to change the status


def _describe(firmware: Firmware, run: Run | None) -> dict[str, Any]:
    program = firmware.program
    outcomes = {(a.label, a.outcome) for a in actions_behind([firmware.elf, program.check, *(run or ())])}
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
        "stages_run": [label for label in LABELS if (label, "ran") in outcomes],
        "stages_cached": [label for label in LABELS if (label, "cached") in outcomes],
        "artifacts": {name: _shown(path) for name, node in artifacts.items() if (path := _current(node))},
    }
    if path := _current(program.model._provenance):
        build["weights"] = files.read_json(path)
    if _current(program._lowered.program):
        partitions = sorted(
            Path(program._lowered.tosa.abspath).glob("*.tosa"), key=lambda file: (len(file.name), file.name)
        )
        build["artifacts"]["tosa"] = [_shown(partition) for partition in partitions]
    if path := _current(program._needs):
        needs = Needs.load(path)
        build |= {"npu_partitions": needs.partitions, "cpu_operators": needs.operators}
    if path := _current(program.vela_tables):
        build["vela_estimate"] = {
            "npu_operations": estimates.npu_operations(path),
            "cycles": estimates.total_cycles(path),
            "seconds": estimates.total_seconds(path),
            "assumes_weights_in_sram": program._vela.weights_in_sram,
            "weights_region": firmware._board.region_of("model").name,
        }
    if path := _current(program.check):
        build["check"] = files.read_json(path)
    if path := _current(firmware._memory):
        build["memory"] = files.read_json(path)
    if run and "RUN" in build["stages_run"]:
        build["run"] = _describe_run(run)
    return build


def _describe_run(run: Run) -> dict[str, Any]:
    """A stage's outputs are removed before it starts, so what is there now is from this run, even a failed one."""
    failed = {"executor": "qemu", "passed": False, "npu_invocations": 0, "verdict": "the run did not complete"}
    verdict, outputs, log = (Path(node.abspath) for node in (run.verdict, run.outputs, run.log))
    if not ((action := action_of(run.verdict)) and action.outcome and verdict.exists()):
        return failed
    kept = {name: _shown(path) for name, path in {"outputs": outputs, "log": log}.items() if path.exists()}
    return dict(files.read_json(verdict)) | kept


def _current(node: File | None) -> Path | None:
    """After a failure, the folder may still hold an earlier build's file."""
    return Path(node.abspath) if node and is_finished(node) else None


def _shown(path: Path) -> str:
    """Relative to where the command was typed."""
    return files.short_path(path, Path(SCons.Script.GetLaunchDir()))
