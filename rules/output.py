"""`env.Output`: a build's final artifacts, copied into a folder of the user's."""

from typing import Any

from SCons.Node.FS import File

from ptekiln.rules import arguments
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
    copies = stage(
        workspace,
        "OUTPUT",
        program._subject,
        "export:copy_out",
        inputs={"artifacts": list(filter(None, [program.pte, program.bpte, *linked]))},
        also_reads=[program._lowered.program],
        settings={"folder": folder, "stem": stem},
        untracked={"tosa": arguments.location(tosa, is_source=False) if tosa else None},
        outputs={"discovered": workspace.root.Dir("output").Dir(arguments.variant(stem, [folder])).File("copies.json")},
    )
    graph().Requires(copies, program._gates)
    return copies
