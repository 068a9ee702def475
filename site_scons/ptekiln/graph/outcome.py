"""A build's result, from whatever its stages have finished."""

from collections.abc import Sequence
from pathlib import Path

import SCons.Script
from msgspec.structs import replace
from SCons.Node.FS import Dir, File

from ptekiln.accuracy.evaluation import Evaluation
from ptekiln.base import files, typed_json
from ptekiln.base.console import console
from ptekiln.base.verdict import Verdict
from ptekiln.engine.action import action_of, actions_behind, is_finished
from ptekiln.execution.verdicts import CheckResult, RunResult
from ptekiln.firmware.footprint import LibraryPlan, program_footprint, read_footprint
from ptekiln.firmware.memory_plan import RunnerPlan
from ptekiln.graph.builds import attached
from ptekiln.graph.paths import path_of
from ptekiln.graph.programs import gates_of
from ptekiln.graph.records import (
    Build,
    Elf,
    Firmware,
    ImageRun,
    ModelLibrary,
    ModelSources,
    Profile,
    Program,
    Run,
    Search,
)
from ptekiln.hardware.board import HOST
from ptekiln.hardware.executors import EXECUTORS
from ptekiln.options.parsers import EMBEDDED
from ptekiln.options.runtimes import Runtime
from ptekiln.options.weights import Provenance
from ptekiln.profiling.hot_spots import read_hot_spots
from ptekiln.program import estimates
from ptekiln.program.collapses import read_collapses
from ptekiln.program.fallback import read_fallbacks
from ptekiln.program.faults import read_avoided_faults
from ptekiln.program.findings import Findings
from ptekiln.program.requirements import Requirements
from ptekiln.results import verdicts
from ptekiln.results.result import Artifacts, BuildResult, Verdicts
from ptekiln.stages import SUMMARIZED
from ptekiln.tuning.search_result import SearchResult

_PLACES = {label: place for place, label in enumerate(SUMMARIZED)}


def result_of(build: Build) -> BuildResult:
    program, firmware = build.program, build.firmware
    budgets, profile, view = attached.budgets(build), attached.profile(build), attached.view(build)
    board = firmware.board.name if firmware and firmware.board else HOST
    nodes = [*build.nodes, *budgets, *(profile or ()), *(view or ())]
    result = _begin(program.model.name, program.target, board, nodes)
    result.name = build.name
    _add_program(result, program)
    if firmware:
        _add_firmware(result, firmware)
    if interface := build.library or build.sources:
        _add_interface(result, interface)
    if build.library:
        result.artifacts.header = _shown(build.library.header) or result.artifacts.header
        result.artifacts.library = _shown(build.library.library)
    if build.sources and current(build.sources.listing):
        result.artifacts.sources = shown(path_of(build.sources.folder))
    if view:
        result.artifacts.explorer_graph, result.artifacts.explorer_overlay = _shown(view.graph), _shown(view.overlay)
        result.artifacts.explorer_error_overlay = _shown(view.error_overlay)
    if judged := [node for node in budgets if current(node) or _has_run(node)]:
        result.within_budget = all(map(current, judged))
    if profile:
        _add_profile(result, profile)
    if build.run and "RUN" in result.stages_run:
        result.run = _run_result(build.run)
        result.instructions = result.run.instructions
        result.ran_on = EXECUTORS[build.run.executor].stand_in_for(program.compiled_for, build.run.firmware.board)
    _add_accuracy(result, program)
    return result


def result_of_image(record: Elf | ImageRun) -> BuildResult:
    image = record.image if isinstance(record, ImageRun) else record
    result = _begin(image.elf.name, image.board.npu_target, image.board.name, list(record))
    result.artifacts = Artifacts(
        elf=shown(path_of(image.elf)),
        hex=_shown(image.hex),
        listing=_shown(image.listing),
        bin=_listed(image.bin, "bin", image.check),
    )
    if isinstance(record, ImageRun) and _has_run(record.verdict):
        result.run = _run_result(record)
    return result


def result_of_search(search: Search) -> SearchResult | None:
    """If it came to an end in this call, with a winner or without."""
    if not ((is_finished(search.result) or _has_run(search.result)) and path_of(search.result).exists()):
        return None
    result = typed_json.load(path_of(search.result), SearchResult)
    if is_finished(search.saved):
        result.pte, result.configuration = shown(path_of(search.pte)), shown(search.configuration)
    return result


def is_whole(build: Build) -> bool:
    """Whether all that it ships was built. Its run or its budget may have failed all the same."""
    linked = [build.firmware.map] if build.firmware else []
    return all(map(current, [*build.program, *(build.library or ()), *linked]))


def has_missed_a_gate(build: Build) -> bool:
    """Then the program is whole, and nothing is made of it."""
    evaluation = build.program.evaluation
    return bool(evaluation and _just_written(evaluation.verdict) and not current(evaluation.verdict))


def current(node: File | None) -> Path | None:
    """After a failure, the folder may still hold an earlier build's file."""
    return path_of(node) if node and is_finished(node) else None


def launch_folder() -> Path:
    return Path(SCons.Script.GetLaunchDir())


def shown(path: Path) -> str:
    return files.short_path(path, launch_folder())


def _shown(node: File | None) -> str | None:
    return shown(path) if (path := current(node)) else None


def _listed(folder: Dir | None, suffix: str, made_with: File | None) -> list[str] | None:
    if not (folder and current(made_with)):
        return None
    return list(map(shown, sorted(path_of(folder).glob(f"*.{suffix}"), key=lambda path: (len(path.name), path.name))))


def _has_run(node: File) -> bool:
    return bool((action := action_of(node)) and action.outcome)


def _just_written(node: File) -> Path | None:
    """A stage's outputs are removed before it starts, so what is there now is from this run, even a failed one."""
    return path_of(node) if _has_run(node) and path_of(node).exists() else None


def _begin(model: str, target: str | None, board: str, nodes: Sequence[File]) -> BuildResult:
    actions = sorted(actions_behind(nodes), key=lambda action: _PLACES.get(action.label, len(_PLACES)))
    done = [action for action in actions if action.outcome]
    warnings = [*console.warnings, *(text for action in actions for text in action.warnings)]
    outcomes = {(action.label, action.outcome) for action in done}
    seconds = {label: sum(action.seconds for action in done if action.label == label) for label in SUMMARIZED}
    return BuildResult(
        model=model,
        target=target,
        board=board,
        stages_run=[label for label in SUMMARIZED if (label, "ran") in outcomes],
        stages_cached=[label for label in SUMMARIZED if (label, "cached") in outcomes],
        stage_seconds={label: round(total, 3) for label, total in seconds.items() if total},
        artifacts=Artifacts(),
        warnings=list(dict.fromkeys(warnings)),
    )


def _add_program(result: BuildResult, program: Program) -> None:
    made, lowered = result.artifacts, program.lowered
    made.pte, made.bpte, made.vela_tables = _shown(program.pte), _shown(program.bpte), _shown(program.vela_tables)
    made.update = _shown(program.update)
    made.tosa = _listed(lowered.tosa, "tosa", lowered.program)
    if path := current(program.model.description.provenance):
        result.weights = typed_json.load(path, Provenance)
    if path := current(program.requirements):
        requirements = Requirements.load(path)
        result.npu_partitions, result.cpu_operators = requirements.partitions, requirements.operators
        result.footprint = program_footprint(requirements)
    if (path := current(lowered.findings)) and (exported := current(program.model.captured)):
        result.fallbacks = read_fallbacks(path, exported, launch_folder())
        result.repairs = Findings.load(path).repairs
    if program.vela:
        result.system_config, result.memory_mode = program.options.system_config, program.options.memory_mode
    if path := current(program.vela_tables):
        result.vela_estimate = estimates.totals(path)
        result.repairs = [*(result.repairs or ()), *estimates.repairs(path)]
    if path := current(program.check):
        result.check = typed_json.load(path, CheckResult)


def _add_accuracy(result: BuildResult, program: Program) -> None:
    findings, exported = current(program.lowered.findings), current(program.model.captured)
    known = Findings.load(findings) if findings else None
    if known and not known.has_float_model:
        _drop_claims_about_float(result)
    collapses = read_collapses(findings, exported, launch_folder()) if findings and exported else []
    faults = read_avoided_faults(findings, exported, launch_folder()) if findings and exported else []
    judged = None
    if (made := program.evaluation) and (path := current(made.verdict) or _just_written(made.verdict)):
        judged, result.evaluation = typed_json.load(path, Verdict), typed_json.load(path_of(made.result), Evaluation)
        result.artifacts.layer_errors = shown(path_of(made.csv)) if result.evaluation.layers else None
    ruin = None if program.evaluation else verdicts.ruin(result)
    result.warnings = [*(result.warnings or ()), *faults, *collapses, *([ruin] if ruin else [])]
    has_gates = bool(gates_of(program.options))
    accurate = verdicts.accurate(result, judged, known.collapses if known else [], has_gates=has_gates)
    if current(program.pte) and (judged or all(map(current, program.gates))):
        result.verdicts = Verdicts(verdicts.faithful(result), accurate)


def _drop_claims_about_float(result: BuildResult) -> None:
    """For a model that came quantized, the checks took the quantized graph for the model as it was written."""
    if result.check:
        levels = {level: error for level, error in result.check.levels.items() if level != "quantized"}
        result.check = replace(result.check, accuracy=None, levels=levels)
    if result.run:
        result.run.accuracy = None


def _add_firmware(result: BuildResult, firmware: Firmware) -> None:
    made, board, layout = result.artifacts, firmware.board, firmware.layout
    if plan := current(firmware.runner_plan):
        name, reason = typed_json.load(plan, RunnerPlan).runtime
        result.runtime, result.runtime_reason = name, reason or None
    if not (board and layout):
        return
    made.header, made.elf, made.map = _shown(firmware.header), _shown(firmware.elf), _shown(firmware.map)
    made.hex, made.listing = _shown(firmware.hex), _shown(firmware.listing)
    made.bin = _listed(firmware.bin, "bin", firmware.map)
    if (sizes := current(firmware.linked_sizes)) and (plan := current(firmware.runner_plan)):
        result.footprint, result.memory = read_footprint(board, layout, sizes, plan)
        result.pte_placement = f"{layout.room.origin:#010x}" if layout.room else EMBEDDED
        result.stand_ins = list(layout.notes)


def _add_interface(result: BuildResult, interface: ModelLibrary | ModelSources) -> None:
    """What ships comes before our firmware, which only tries it."""
    result.artifacts.update = _shown(interface.update) or result.artifacts.update
    if not (path := current(interface.plan)):
        return
    plan = typed_json.load(path, LibraryPlan)
    if result.runtime and result.runtime != plan.runtime.name:
        result.runners_runtime = str(Runtime(result.runtime, result.runtime_reason or ""))
    result.runtime, result.runtime_reason = plan.runtime.name, plan.runtime.reason or None
    if not result.memory:
        result.footprint = plan.footprint


def _add_profile(result: BuildResult, profile: Profile) -> None:
    made = result.artifacts
    made.layers, made.layers_csv, made.trace = _shown(profile.layers), _shown(profile.csv), _shown(profile.trace)
    made.etdump, made.debug_buffer = _shown(profile.etdump), _shown(profile.debug_buffer)
    made.etrecord, made.operators = _shown(profile.etrecord), _shown(profile.operators)
    result.profile = read_hot_spots(current(profile.layers), current(profile.operators))


def _run_result(run: Run | ImageRun) -> RunResult:
    def if_written(node: File | None) -> str | None:
        return shown(path_of(node)) if node and path_of(node).exists() else None

    if not _just_written(run.verdict):
        return RunResult(executor=run.executor, passed=False, npu_invocations=0, verdict="the run did not complete")
    result = typed_json.load(path_of(run.verdict), RunResult)
    result.log = if_written(run.log)
    if isinstance(run, Run):
        result.outputs, result.benchmark_json = if_written(run.outputs), if_written(run.benchmark)
    return result
