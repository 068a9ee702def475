"""`env.Output`: a build's final artifacts, copied into a folder of the user's."""

from pathlib import Path
from typing import Any

from SCons.Node.FS import File

from ptekiln.errors import KilnError
from ptekiln.files import short_path
from ptekiln.rules import arguments
from ptekiln.rules.action import action_of
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.builds import Build, parts_of
from ptekiln.rules.firmware import Firmware
from ptekiln.rules.library import ModelLibrary, ModelSources
from ptekiln.rules.program import Program
from ptekiln.rules.stage import graph, stage
from ptekiln.rules.workspace import require_folder


def declare_output(env: Any, build: Build, *, output: PathLike) -> list[File]:
    parts, folder = parts_of("Output", build), arguments.location(output)
    require_folder("output", folder)
    for_users = [record for record in (parts.library, parts.sources) if record is not None]
    copies = [node for record in for_users for node in _under_own_names(record, folder)]
    return copies + (
        _under_scripts_names(parts.program, parts.firmware, folder) if parts.firmware or not copies else []
    )


def scripts_name(program: Program) -> str:
    return f"{program.model.name}_arm{'_delegate' * program._lowered.delegate}_{program.target}"


def _under_own_names(record: ModelLibrary | ModelSources, folder: Path) -> list[File]:
    program, is_library = record.program, isinstance(record, ModelLibrary)
    workspace, main = program.model._workspace, record.main_files()
    listing = workspace.root.Dir("output").Dir(arguments.variant(record.name, [folder, is_library])).File("copies.json")
    if (earlier := action_of(listing)) and main[0] not in earlier.sources:
        raise KilnError(f"output: two builds would both write {short_path(folder / record.name)}.h", "rename one")
    return stage(
        workspace,
        "OUTPUT",
        f"{program._subject} {record.name}.h",
        "export:publish",
        inputs={"artifacts": record._published if isinstance(record, ModelLibrary) else []},
        also_reads=main,
        settings={"folder": folder, "name": record.name},
        untracked={"sources": Path(record.folder.abspath) if isinstance(record, ModelSources) else None},
        outputs={"discovered": listing},
    )


def _under_scripts_names(program: Program, firmware: Firmware | None, folder: Path) -> list[File]:
    workspace = program.model._workspace
    stem = scripts_name(program)
    linked = [firmware.header, firmware.elf, firmware.map] if firmware and firmware._board else []
    tosa = program._lowered.tosa
    record = workspace.root.Dir("output").Dir(arguments.variant(stem, [folder])).File("copies.json")
    if (earlier := action_of(record)) and program.pte not in earlier.sources:
        raise KilnError(
            f"output: two builds would both write {short_path(folder / stem)}.pte", "rename one of the models"
        )
    copies = stage(
        workspace,
        "OUTPUT",
        program._subject,
        "export:copy_out",
        inputs={"artifacts": list(filter(None, [program.pte, program.bpte, *linked]))},
        also_reads=[program._lowered.program],
        settings={"folder": folder, "stem": stem},
        untracked={"tosa": arguments.location(tosa, is_source=False) if tosa else None},
        outputs={"discovered": record},
    )
    graph().Requires(copies, program._gates)
    return copies
