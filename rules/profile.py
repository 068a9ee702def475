"""`env.Profile`: where a program's time and memory go."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from SCons.Node.FS import Dir, File

from ptekiln import stages
from ptekiln.engine.arguments import reads, writes
from ptekiln.engine.declaration import declare
from ptekiln.engine.workspace import require_folder
from ptekiln.graph.builds import attached, build_of
from ptekiln.graph.copies import Publication, list_of_copies, product_of, scripts_name
from ptekiln.graph.paths import path_of, source_file, variant
from ptekiln.graph.profiles import declare_layers
from ptekiln.graph.pytorch_model import declare_recorded_lowering
from ptekiln.graph.records import Profile, Program
from ptekiln.options.table import LoweringOptions, ProfileOptions


def declare_profile(env: Any, build: object, options: ProfileOptions) -> Profile:
    """It has an ETDump from a captured log or from a run of tracing firmware, and with either an ETRecord."""
    build = build_of("Profile", build)
    options.use()
    program, run = build.program, build.run
    is_traced = bool(build.firmware and build.firmware.options.etdump)
    counters, console = run.pmu_trace if run else None, run.log if run and is_traced else None
    if options.pmu_trace:
        counters = source_file("pmu_trace", options.pmu_trace)
    if options.etdump_log:
        console = source_file("etdump_log", options.etdump_log)

    profile, instructions = declare_layers(program, counters), None
    if (options.etdump or is_traced or console) and program.lowered.options:
        etrecord, instructions = _declare_etrecord(program, program.lowered.options)
        profile = replace(profile, etrecord=etrecord)
    if console:
        parent = run.log.dir if run and console is run.log else program.pte.dir
        folder = variant(parent, "etdump", [file for file in (console, counters) if file and file.dir is not parent])
        profile = _with_events(profile, program, console, instructions, folder)
    elif run and run.benchmark and program.compiled_for.is_core:
        profile = _with_steps(profile, program, run.log)
    if options.output:
        copies = _copy_out(profile, program, options.output)
        attached.add_copies(build, options.output, [copies])
        profile = replace(profile, copies=copies)
    attached.add_profile(build, profile)
    return profile


def _declare_etrecord(program: Program, lowering: LoweringOptions) -> list[File]:
    """Returns the record, and each instruction's place in the source. Every NPU of a family shares them."""
    folder = program.lowered.program.dir.Dir("etrecord")
    return declare(
        program.workspace,
        f"{program.model.name} sources",
        stages.ADD_SOURCES(
            record=reads(declare_recorded_lowering(program, lowering)),
            exported=reads(program.model.captured),
            etrecord=writes(folder.File("model.etrecord")),
            instructions=writes(folder.File("instructions.json")),
        ),
    )


def _with_events(profile: Profile, program: Program, console: File, instructions: File | None, folder: Dir) -> Profile:
    etdump, debug_buffer, operators, trace = declare(
        program.workspace,
        f"{program.subject} events",
        stages.WRITE_EVENTS(
            subject=program.subject,
            console=reads(console),
            program=reads(program.pte),
            layers=reads(profile.layers),
            instructions=reads(instructions),
            dump=writes(folder.File("model.etdp")),
            debug_buffer=writes(folder.File("model.debug_buffer")),
            operators=writes(folder.File("operators.json")),
            trace=writes(folder.File("trace.json")),
        ),
    )
    return replace(profile, etdump=etdump, debug_buffer=debug_buffer, operators=operators, trace=trace)


def _with_steps(profile: Profile, program: Program, console: File) -> Profile:
    folder = console.dir.Dir("steps")
    operators, csv, trace = declare(
        program.workspace,
        f"{program.subject} steps",
        stages.WRITE_STEPS(
            subject=program.subject,
            console=reads(console),
            program=reads(program.pte),
            requirements=reads(program.requirements),
            findings=reads(program.lowered.findings),
            exported=reads(program.model.captured),
            operators=writes(folder.File("operators.json")),
            table=writes(folder.File("layers.csv")),
            trace=writes(folder.File("trace.json")),
        ),
        after=[profile.layers],
    )
    return replace(profile, operators=operators, csv=csv, trace=trace)


def _copy_out(profile: Profile, program: Program, folder: Path) -> File:
    require_folder("output", folder)
    stem, made = f"{scripts_name(program)}_profile", (profile.etrecord, profile.etdump, profile.debug_buffer)
    artifacts = {stem + path_of(file).suffix: file for file in (*made, profile.csv) if file}
    # configs= may be given this folder, and takes any .json file for a configuration.
    artifacts[f"{stem}.trace"] = profile.trace
    publication = Publication(product_of(program, scripts_name(program), "profile"), folder, artifacts)
    record = list_of_copies(program.workspace, stem, [folder])
    (copies,) = publication.declare(program, f"{program.subject} profile", record)
    return copies
