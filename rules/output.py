"""`env.Output`: a build's final artifacts, copied into a folder of the user's."""

from typing import Any

from SCons.Node.FS import File

from ptekiln.errors import KilnError
from ptekiln.files import short_path
from ptekiln.rules import arguments
from ptekiln.rules.action import action_of
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.builds import Build, parts_of
from ptekiln.rules.stage import graph, stage
from ptekiln.rules.workspace import require_folder


def declare_output(env: Any, build: Build, *, output: PathLike) -> list[File]:
    program, firmware, _ = parts_of("Output", build)
    folder, workspace = arguments.location(output), program.model._workspace
    require_folder("output", folder)
    stem = f"{program.model.name}_arm{'_delegate' * program._lowered.delegate}_{program.target}"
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
