"""A program's update image, and the check that it fits a firmware which has shipped."""

from dataclasses import replace
from pathlib import Path

from SCons.Node.FS import Dir, File

from ptekiln import stages
from ptekiln.base.errors import KilnError
from ptekiln.engine.arguments import reads, writes
from ptekiln.engine.declaration import declare
from ptekiln.graph.paths import source_file, variant
from ptekiln.graph.records import Program


def update_image(program: Program, folder: Dir) -> File:
    (image,) = declare(
        program.workspace,
        program.subject,
        stages.WRITE_UPDATE(
            program=reads(program.pte),
            requirements=reads(program.requirements),
            target=program.target,
            ports=program.ports,
            image=writes(folder.File("model.update")),
        ),
        after=program.gates,
    )
    return image


def fitting(program: Program, firmware: Path) -> Program:
    """The image is what the question is asked for, so it is written too."""
    if not program.compiled_for.runs_on_board:
        raise KilnError(
            f"fits: no firmware loads a program for {program.target}", "choose an NPU or a Cortex-M", option="fits"
        )
    shipped = source_file("fits", firmware)
    (result,) = declare(
        program.workspace,
        program.subject,
        stages.CHECK_FIT(
            firmware=reads(shipped),
            program=reads(program.pte),
            requirements=reads(program.requirements),
            target=program.target,
            ports=program.ports,
            result=writes(variant(program.runnable.dir, "fits", [shipped]).File("slot.json")),
        ),
    )
    program = replace(program, fit_check=result)
    return replace(program, update=update_image(program, result.dir))
