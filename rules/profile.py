"""`env.Profile`: where a program's time and memory go."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from SCons.Node.FS import Dir, File

from ptekiln import files
from ptekiln.profiling.figures import largest
from ptekiln.rules import arguments
from ptekiln.rules.action import action_of
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.builds import Build, Parts, parts_of
from ptekiln.rules.lowering import declare_recorded_lowering
from ptekiln.rules.nodes import Nodes
from ptekiln.rules.output import scripts_name
from ptekiln.rules.program import Program
from ptekiln.rules.stage import graph, stage


@dataclass(frozen=True)
class Profile(Nodes):
    layers: File
    csv: File
    trace: File
    etrecord: File | None = None
    etdump: File | None = None
    debug_buffer: File | None = None
    operators: File | None = None
    _copies: File | None = None

    def main_files(self) -> list[File]:
        last = [self._copies] if self._copies else [self.trace, None if self.etdump else self.etrecord]
        return list(filter(None, last))  # they need all the others


def declare_profile(
    env: Any,
    build: Build,
    *,
    etdump: bool | int | str = False,
    etdump_log: PathLike | None = None,
    pmu_trace: PathLike | None = None,
    output: PathLike | None = None,
) -> Profile:
    """It has an ETDump from a captured log or from a run of tracing firmware, and with either an ETRecord."""
    parts = parts_of("Profile", build)
    program, firmware, run = parts.program, parts.firmware, parts.run
    is_traced = bool(firmware and firmware._is_traced)
    counters = arguments.source_file("pmu_trace", pmu_trace) if pmu_trace else run.pmu_trace if run else None
    console = arguments.source_file("etdump_log", etdump_log) if etdump_log else run.log if run and is_traced else None
    profile, instructions = declare_layers(program, counters), None
    if (arguments.boolean("etdump", etdump) or is_traced or console) and not program.model._is_compiled:
        etrecord, instructions = _declare_etrecord(program)
        profile = replace(profile, etrecord=etrecord)
    if console:
        parent = run.log.dir if run and console is run.log else program.pte.dir
        choices = [file for file in (console, counters) if file and file.dir is not parent]
        profile = _with_events(
            profile, program, console, instructions, parent.Dir(arguments.variant("etdump", choices))
        )
    if output:
        profile = replace(profile, _copies=_copy_out(profile, program, arguments.location(output)))
    (run or firmware or program)[0].attributes.ptekiln_profile = profile
    return profile


def declare_layers(program: Program, pmu_trace: File | None = None) -> Profile:
    """The exported model is tracked here, unlike in LOWER, so that modules and lines are always the current ones."""
    folder = program.pte.dir.Dir(arguments.variant("layers", [pmu_trace] if pmu_trace else []))
    layers, csv, trace = stage(
        program.model._workspace,
        "PROFILE",
        program._subject,
        "profiling.layers:write_layers",
        inputs={
            "program": program.pte,
            "tables": program.vela_tables,
            "findings": program._lowered.findings,
            "exported": program.model._exported,
            "pmu_trace": pmu_trace,
        },
        settings={"subject": program._subject, "is_from_run": bool(pmu_trace and action_of(pmu_trace))},
        outputs={
            "layers": folder.File("layers.json"),
            "table": folder.File("layers.csv"),
            "trace": folder.File("trace.json"),
        },
    )
    return Profile(layers, csv, trace)


def _declare_etrecord(program: Program) -> list[File]:
    """Returns the record, and each instruction's place in the source. Every NPU of a family shares them."""
    lowered = program._lowered
    folder = lowered.program.dir.Dir("etrecord")
    return stage(
        program.model._workspace,
        "ETRECORD",
        f"{program.model.name} sources",
        "profiling.etrecord:add_sources",
        inputs={"record": declare_recorded_lowering(lowered), "exported": program.model._exported},
        outputs={"etrecord": folder.File("model.etrecord"), "instructions": folder.File("instructions.json")},
    )


def _with_events(profile: Profile, program: Program, console: File, instructions: File | None, folder: Dir) -> Profile:
    etdump, debug_buffer, operators, trace = stage(
        program.model._workspace,
        "PROFILE",
        f"{program._subject} events",
        "profiling.events:write_events",
        inputs={"console": console, "program": program.pte, "layers": profile.layers, "instructions": instructions},
        settings={"subject": program._subject},
        outputs={
            "dump": folder.File("model.etdp"),
            "debug_buffer": folder.File("model.debug_buffer"),
            "operators": folder.File("operators.json"),
            "trace": folder.File("trace.json"),
        },
        packages=["executorch"],
    )
    return replace(profile, etdump=etdump, debug_buffer=debug_buffer, operators=operators, trace=trace)


def _copy_out(profile: Profile, program: Program, folder: Path) -> File:
    stem = f"{scripts_name(program)}_profile"
    artifacts = list(filter(None, [profile.etrecord, profile.etdump, profile.debug_buffer, profile.csv, profile.trace]))
    # configs= may be given this folder, and takes any .json file for a configuration.
    names = tuple(stem + Path(node.name).suffix.replace(".json", ".trace") for node in artifacts)
    workspace = program.model._workspace
    (copies,) = stage(
        workspace,
        "OUTPUT",
        f"{program._subject} profile",
        "export:copy_as",
        inputs={"artifacts": artifacts},
        settings={"folder": folder, "names": names},
        outputs={"discovered": workspace.root.Dir("output").Dir(arguments.variant(stem, [folder])).File("copies.json")},
    )
    graph().Requires(copies, program._gates)
    return copies


def profile_of(parts: Parts) -> Profile | None:
    """The one that was declared for the last of a build's parts that has any."""
    records = filter(None, (parts.run, parts.firmware, parts.program))
    found = (getattr(record[0].attributes, "ptekiln_profile", None) for record in records)
    return next(filter(None, found), None)


def summarize_profile(
    profile: Profile, current: Callable[[File | None], Path | None]
) -> tuple[dict[str, Path], dict[str, Any]]:
    """The artifacts and the largest figures, of the files that `current` vouches for."""
    nodes = {
        name: getattr(profile, name) for name in ("etdump", "debug_buffer", "etrecord", "operators", "layers", "trace")
    }
    paths = {name: path for name, node in (nodes | {"layers_csv": profile.csv}).items() if (path := current(node))}
    figures: dict[str, Any] = {}
    if "layers" in paths:
        layers = files.read_json(paths["layers"])
        figures |= {"layers": largest(layers["layers"], "cycles"), "layers_origin": layers["origins"]["cycles"]}
    if "operators" in paths:
        events = files.read_json(paths["operators"])
        figures |= {key: events[key] for key in ("unit", "origin", "runs", "lost_events")}
        figures["operators"] = largest(events["operators"], "time")
    return paths, figures
