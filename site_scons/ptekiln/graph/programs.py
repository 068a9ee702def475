"""From a lowered model to a checked program: VELA, PTE, CHECK, the gates on accuracy, and BUNDLE."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from SCons.Node.FS import Dir, File

from ptekiln import stages
from ptekiln.accuracy.gates import Gates
from ptekiln.base.errors import concerning
from ptekiln.engine.arguments import awaits, reads, writes
from ptekiln.engine.declaration import declare
from ptekiln.graph.boards import BoardFile, instructions_for, programs_board
from ptekiln.graph.paths import file_at, path_of, settings_file, variant
from ptekiln.graph.records import Evaluated, Lowered, Model, Program, Vela
from ptekiln.graph.updates import fitting
from ptekiln.hardware.board import SHIPPED, VelaDefaults
from ptekiln.hardware.targets import ARM_CONFIG, VULKAN
from ptekiln.hardware.vela_settings import arm_config_path, has_section, resolve_settings
from ptekiln.options import repair_names
from ptekiln.options.table import EvaluationOptions, ProgramOptions


@concerning("config")
def find_vela(options: ProgramOptions) -> Vela | None:
    if not (npu := options.target.npu):
        return None
    found = programs_board(options)
    ini, boards = _config(options, found), (found and found.board.vela) or VelaDefaults()
    # The program stores the name, and must not depend on the folder.
    name = ARM_CONFIG if ini is _arms_config() else ini.name
    is_boards = found and ini is (found.vela_config or _arms_config())

    def from_board(kind: str, section: str | None) -> str | None:
        """Another file need not have the sections that the board names."""
        return section if section and (is_boards or has_section(path_of(ini), kind, section)) else None

    system_config = options.system_config or from_board("System_Config", boards.system_config)
    memory_mode = options.memory_mode or from_board("Memory_Mode", boards.memory_mode)
    return Vela(npu, ini, resolve_settings(npu, path_of(ini), name, system_config, memory_mode, options.vela_flags))


def _config(options: ProgramOptions, found: BoardFile | None) -> File:
    if isinstance(options.config, Path):
        return settings_file("config", options.config)
    if options.config or not (boards := found and found.vela_config):
        return _arms_config()
    if (asked := options.system_config) and not has_section(path_of(boards), "System_Config", asked):
        return _arms_config() if has_section(arm_config_path(), "System_Config", asked) else boards
    return boards


def _arms_config() -> File:
    return file_at(arm_config_path())


def settled_by(vela: Vela | None, options: ProgramOptions) -> ProgramOptions:
    if not vela:
        return options
    if vela.ini is _arms_config():  # a board's file stays unnamed, since a saved configuration must not have our folder
        options = options.having(config=ARM_CONFIG)
    return options.having(system_config=vela.settings.system_config, memory_mode=vela.settings.memory_mode)


def skipped_in_vela(options: ProgramOptions) -> tuple[str, ...]:
    return tuple(name for name in repair_names.IN_VELA if name in options.skip_repairs)


def program_folder(model: Model, options: ProgramOptions, vela: Vela | None, differences: Sequence[object]) -> Dir:
    if vela:
        own_flags = (flag for flag in vela.settings.flags if flag not in vela.npu.vela_flags)
        is_shipped = vela.ini is _arms_config() or path_of(vela.ini).parent == SHIPPED.resolve()  # the flags name it
        differences = [*differences, not is_shipped and vela.ini, *own_flags, *skipped_in_vela(options)]
    if (instructions := instructions_for(options)) != instructions_for(options.without(ProgramOptions.board)):
        differences = [*differences, instructions]
    return variant(model.workspace.root.Dir(options.target.name), model.name, differences)


def assembled(model: Model, lowered: Lowered, options: ProgramOptions, differences: Sequence[object]) -> Program:
    vela, target = find_vela(options), options.target
    folder = program_folder(model, options, vela, differences)
    pte, requirements = folder.File("model.pte"), folder.File("requirements.json")
    program = Program(model, pte, settled_by(vela, options), lowered, requirements, vela)
    if vela:
        return _compiled_by_vela(program, vela)
    if target.accelerator is VULKAN:
        from ptekiln.program import vgf

        vgf.package_folder("model_converter")  # refuses now, and not after the lowering
        call = stages.CONVERT_TO_VGF(
            lowered=reads(lowered.program), program=writes(pte), requirements=writes(requirements)
        )
    else:
        call = stages.KEEP_LOWERED(
            lowered=reads(lowered.program),
            instructions=instructions_for(options),
            program=writes(pte),
            requirements=writes(requirements),
        )
    declare(model.workspace, program.subject, call)
    return program


def _compiled_by_vela(program: Program, vela: Vela) -> Program:
    folder, lowered = program.pte.dir, program.lowered.program
    streams, tables = declare(
        program.workspace,
        program.subject,
        stages.VELA(
            lowered=reads(lowered),
            config=reads(vela.ini),
            flags=vela.settings.flags,
            skip_repairs=skipped_in_vela(program.options),
            findings=awaits(program.lowered.findings),
            exported=awaits(program.model.captured),
            streams=writes(folder.File("streams.zip")),
            tables=writes(folder.File("vela.json")),
        ),
    )
    declare(
        program.workspace,
        program.subject,
        stages.ASSEMBLE(
            lowered=reads(lowered),
            streams=reads(streams),
            target=program.target,
            flags=vela.settings.flags,
            instructions=instructions_for(program.options),
            program=writes(program.pte),
            requirements=writes(program.requirements),
        ),
    )
    return replace(program, vela_tables=tables)


def checked(program: Program) -> Program:
    (result,) = declare(
        program.workspace,
        program.subject,
        stages.CHECK(
            program=reads(program.pte),
            requirements=reads(program.requirements),
            reference=reads(program.lowered.reference),
            accelerator=program.compiled_for.npu,
            lowered=awaits(program.lowered.program),
            findings=awaits(program.lowered.findings),
            exported=awaits(program.model.captured),
            config=awaits(program.vela.ini) if program.vela else None,
            flags=program.vela.settings.flags if program.vela else (),
            skip_repairs=skipped_in_vela(program.options),
            result=writes(program.pte.dir.File("check.json")),
        ),
    )
    return replace(program, check=result)


def finished(program: Program) -> Program:
    """With the steps after CHECK that its options ask for."""
    if program.options.fallback == "error":
        program = _without_fallback(program)
    if program.options.dataset:
        program = _evaluated(program)
    if program.options.bundleio and not program.bpte:
        program = _bundled(program)
    return fitting(program, program.options.fits) if program.options.fits else program


def _without_fallback(program: Program) -> Program:
    (result,) = declare(
        program.workspace,
        f"{program.subject} fallback",
        stages.REFUSE_FALLBACKS(
            findings=reads(program.lowered.findings),
            exported=awaits(program.model.captured),
            result=writes(program.pte.dir.File("fallback.json")),
        ),
    )
    return replace(program, fallback_check=result)


def gates_of(options: EvaluationOptions) -> Gates:
    return Gates(options.min_accuracy, options.max_accuracy_drop, options.min_snr)


def _evaluated(program: Program) -> Program:
    measured, gates = program.model.form.measure(program), gates_of(program.options)
    folder = variant(program.pte.dir, "accuracy", [*program.options.dataset, program.options.labels, str(gates)])
    outputs = declare(
        program.workspace,
        program.subject,
        stages.JUDGE_ACCURACY(
            figures=reads(measured.figures),
            layers=reads(measured.layers),
            exported=reads(program.model.captured) if measured.layers else None,
            gates=gates,
            result=writes(folder.File("evaluation.json")),
            table=writes(folder.File("layer_errors.csv")),
            verdict=writes(folder.File("verdict.json")),
        ),
        after=[program.pte, *program.gates],  # so that a build which fails here has all its other figures
    )
    return replace(program, evaluation=Evaluated(*outputs))


def _bundled(program: Program) -> Program:
    folder = program.pte.dir.Dir("bundled")
    bpte, requirements = declare(
        program.workspace,
        program.subject,
        stages.BUNDLE(
            program=reads(program.pte),
            program_requirements=reads(program.requirements),
            reference=reads(program.lowered.reference),
            bundled=writes(folder.File("model.bpte")),
            requirements=writes(folder.File("requirements.json")),
        ),
    )
    return replace(program, bpte=bpte, requirements=requirements)
