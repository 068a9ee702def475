"""`env.Output`: a build's final artifacts, copied into a folder of the user's."""

import functools
from pathlib import Path
from typing import Any

from SCons.Node.FS import Dir, File

from ptekiln.base.errors import KilnError
from ptekiln.base.files import short_path
from ptekiln.engine.workspace import require_folder
from ptekiln.graph.builds import attached, build_of
from ptekiln.graph.copies import Publication, list_of_copies, product_of, require_unclaimed, scripts_name
from ptekiln.graph.paths import Script, path_of
from ptekiln.graph.records import Firmware, ModelLibrary, ModelSources, Program
from ptekiln.options.table import OutputOptions

_OPTIONAL = (".bpte", ".update", ".h", ".elf", ".map", ".tosa", "_partition*.tosa")


def declare_output(env: Any, build: object, options: OutputOptions) -> list[File]:
    build = build_of("Output", build)
    options.use()
    if not options.has(OutputOptions.output):
        raise KilnError("Output(): missing a required argument: 'output'", option="output")
    require_folder("output", folder := options.output or Script.current().path(".", may_be_built=False))
    copies = [node for record in (build.library, build.sources) if record for node in _under_own_names(record, folder)]
    if build.firmware or build.program.update or not copies:
        copies += _under_scripts_names(build.program, build.firmware, folder)
    attached.add_copies(build, folder, copies)
    return copies


def _under_own_names(record: ModelLibrary | ModelSources, folder: Path) -> list[File]:
    program = record.program
    copies = list_of_copies(program.workspace, record.name, [folder, type(record).__name__])
    clash = KilnError(f"output: two builds would both write {short_path(folder / record.name)}.h", "rename one")
    require_unclaimed(copies, record[0], clash)
    if isinstance(record, ModelLibrary):
        product = product_of(program, record.name, "library", is_named=True)
        publication = Publication(product, folder, {file.name: file for file in record.published})
    else:
        product = product_of(program, record.name, "sources", is_named=True)
        publication = Publication(product, folder, {}, functools.partial(_files_in, record.folder))
    return publication.declare(program, f"{program.subject} {record.name}.h", copies, record)


def _under_scripts_names(program: Program, firmware: Firmware | None, folder: Path) -> list[File]:
    stem = scripts_name(program)
    linked = [firmware.header, firmware.elf, firmware.map] if firmware and firmware.board else []
    copies = list_of_copies(program.workspace, stem, [folder])
    clash = KilnError(
        f"output: two builds would both write {short_path(folder / stem)}.pte", "rename one of the models"
    )
    require_unclaimed(copies, program.pte, clash)
    publication = Publication(
        product_of(program, stem, "program"),
        folder,
        {stem + path_of(file).suffix: file for file in (program.pte, program.bpte, program.update, *linked) if file},
        functools.partial(_partitions, program.lowered.tosa, stem),
        tuple(stem + ending for ending in _OPTIONAL),
    )
    return publication.declare(program, program.subject, copies, [program.lowered.program])


def _files_in(folder: Dir) -> dict[str, Path]:
    return {path.name: path for path in sorted(path_of(folder).glob("[!.]*"))}


def _partitions(tosa: Dir | None, stem: str) -> dict[str, Path]:
    found = sorted(path_of(tosa).glob("*.tosa")) if tosa else []
    return {f"{stem}.tosa" if len(found) == 1 else f"{stem}_{path.name}": path for path in found}
