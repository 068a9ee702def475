"""One build as the summary file has it, from whatever its stages have finished."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import SCons.Script
from SCons.Node.FS import Dir, File

from ptekiln import files
from ptekiln.firmware.board import HOST
from ptekiln.firmware.footprint import program_footprint, read_footprint
from ptekiln.firmware.layout import EMBEDDED
from ptekiln.program import estimates
from ptekiln.program.fallback import read_fallbacks
from ptekiln.program.findings import Findings
from ptekiln.program.needs import Needs
from ptekiln.rules import explorer
from ptekiln.rules.action import action_of, is_finished
from ptekiln.rules.budget import budgets_of
from ptekiln.rules.builds import Parts
from ptekiln.rules.elf import Elf, ImageRun
from ptekiln.rules.firmware import Firmware
from ptekiln.rules.profile import profile_of, summarize_profile
from ptekiln.rules.program import Program
from ptekiln.rules.stage import LABELS, actions_behind


def describe_build(parts: Parts) -> dict[str, Any]:
    program, firmware, run = parts.program, parts.firmware, parts.run
    views = explorer.artifacts_of(program)
    build: dict[str, Any] = {
        **({"name": parts.name} if parts.name else {}),
        "model": program.model.name,
        "target": program.target,
        "board": firmware._board.name if firmware and firmware._board else HOST,
        **_stages([*parts.nodes, *budgets_of(parts), *(profile_of(parts) or ()), *filter(None, views.values())]),
        "artifacts": _artifacts(parts) | _paths(views),
    }
    build |= _describe_program(program) | (_describe_firmware(firmware) if firmware else {})
    if budgets := [node for node in budgets_of(parts) if current(node) or _has_run(node)]:
        build["within_budget"] = all(map(current, budgets))
    if profile := profile_of(parts):
        paths, build["profile"] = summarize_profile(profile, current)
        build["artifacts"] |= {name: shown(path) for name, path in paths.items()}
    if run and "RUN" in build["stages_run"]:
        kept = {"outputs": run.outputs, "log": run.log, "benchmark_json": run.benchmark}
        build["run"] = _describe_run(run.verdict, run._executor, kept)
    return build


def describe_image(record: Elf | ImageRun) -> dict[str, Any]:
    """Of the user's own ELF."""
    image = record.image if isinstance(record, ImageRun) else record
    artifacts = {"elf": shown(Path(image.elf.abspath)), **_paths({"hex": image.hex, "listing": image.listing})}
    build = {"model": image.elf.name, "target": image._board.npu_target, "board": image._board.name}
    build |= _stages(list(record)) | {"artifacts": artifacts | _listed("bin", image.bin, image.check)}
    if isinstance(record, ImageRun) and _has_run(record.verdict):
        build["run"] = _describe_run(record.verdict, "qemu", {"log": record.log})
    return build


def current(node: File | None) -> Path | None:
    """After a failure, the folder may still hold an earlier build's file."""
    return Path(node.abspath) if node and is_finished(node) else None


def shown(path: Path) -> str:
    """Relative to where the command was typed."""
    return files.short_path(path, Path(SCons.Script.GetLaunchDir()))


def _has_run(node: File) -> bool:
    return bool((action := action_of(node)) and action.outcome)


def _stages(nodes: Sequence[File]) -> dict[str, Any]:
    actions = actions_behind(nodes)
    outcomes, seconds = {(action.label, action.outcome) for action in actions}, defaultdict[str, float](float)
    for action in actions:
        seconds[action.label] += action.seconds if action.outcome else 0
    return {
        "stages_run": [label for label in LABELS if (label, "ran") in outcomes],
        "stages_cached": [label for label in LABELS if (label, "cached") in outcomes],
        "stage_seconds": {label: round(seconds[label], 3) for label in LABELS if seconds[label]},
    }


def _artifacts(parts: Parts) -> dict[str, Any]:
    program, firmware, library = parts.program, parts.firmware, parts.library
    found = _paths({"pte": program.pte, "bpte": program.bpte, "vela_tables": program.vela_tables})
    if firmware and firmware._board:
        found |= _paths({name: getattr(firmware, name) for name in ("header", "elf", "map", "hex", "listing")})
        found |= _listed("bin", firmware.bin, firmware.map)
    if library:
        found |= _paths({"header": library.header, "library": library.library})
    if parts.sources and current(parts.sources._listing):
        found["sources"] = shown(Path(parts.sources.folder.abspath))
    return found | _listed("tosa", program._lowered.tosa, program._lowered.program)


def _paths(nodes: Mapping[str, File | None]) -> dict[str, Any]:
    return {name: shown(path) for name, node in nodes.items() if (path := current(node))}


def _listed(suffix: str, folder: Dir | None, made_with: File | None) -> dict[str, Any]:
    if not (folder and current(made_with)):
        return {}
    paths = sorted(Path(folder.abspath).glob(f"*.{suffix}"), key=lambda path: (len(path.name), path.name))
    return {suffix: list(map(shown, paths))}


def _describe_program(program: Program) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if path := current(program.model._provenance):
        found["weights"] = files.read_json(path)
    if path := current(program._needs):
        needs = Needs.load(path)
        found |= {"npu_partitions": needs.partitions, "cpu_operators": needs.operators}
        found["footprint"] = program_footprint(needs)
    if (path := current(program._lowered.findings)) and (exported := current(program.model._exported)):
        found["fallbacks"] = read_fallbacks(path, exported, Path(SCons.Script.GetLaunchDir()))
        found["repairs"] = Findings.load(path).repairs
    if vela := program._vela:
        found |= {"system_config": vela.system_config, "memory_mode": vela.memory_mode}
    if path := current(program.vela_tables):
        found["vela_estimate"] = estimates.totals(path)
        found["repairs"] = [*found.get("repairs", []), *estimates.repairs(path)]
    if path := current(program.check):
        found["check"] = files.read_json(path)
    return found


def _describe_firmware(firmware: Firmware) -> dict[str, Any]:
    board, layout = firmware._board, firmware._layout
    if not (board and layout and (memory := current(firmware._memory)) and (facts := current(firmware._facts))):
        return {}
    return read_footprint(board, layout, memory, facts) | {
        "pte_placement": f"{layout.room.origin:#010x}" if layout.room else EMBEDDED,
        "stand_ins": list(layout.notes),
    }


def _describe_run(verdict: File, executor: str, kept: Mapping[str, File | None]) -> dict[str, Any]:
    """A stage's outputs are removed before it starts, so what is there now is from this run, even a failed one."""
    if not (_has_run(verdict) and Path(verdict.abspath).exists()):
        return {"executor": executor, "passed": False, "npu_invocations": 0, "verdict": "the run did not complete"}
    paths = {name: Path(node.abspath) for name, node in kept.items() if node}
    return dict(files.read_json(Path(verdict.abspath))) | {name: shown(p) for name, p in paths.items() if p.exists()}
