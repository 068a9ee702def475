"""The nodes of a search: each variant of a program that the user allows, and each candidate on it."""

import itertools
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from SCons.Node.FS import File

from ptekiln import repair_names
from ptekiln.errors import KilnError
from ptekiln.firmware.board import Board
from ptekiln.rules import arguments
from ptekiln.rules.lowering import IO_TYPES, LAYOUTS
from ptekiln.rules.program import Program, declare_program
from ptekiln.rules.stage import stage
from ptekiln.target import Target
from ptekiln.tuning.candidates import candidates
from ptekiln.tuning.space import Variant
from ptekiln.tuning.sram import SramUse
from ptekiln.vela_settings import distinct_modes


def variants_of(env: Any, program: Program, vary: Collection[str], board: Board) -> Iterator[tuple[Variant, Program]]:
    """The program as it was asked for comes first."""
    target, vela, asked = program._target, program._compiler, program._keywords
    assert vela and isinstance(target, Target)
    modes = distinct_modes(target, Path(vela.ini.abspath), vela.settings)
    options = {"memory_mode": modes, "layout": LAYOUTS, "io": IO_TYPES}
    axes = [[(name, value) for value in dict.fromkeys([asked[name], *options[name]])] for name in vary]
    for combination in itertools.product(*axes):
        changes = tuple((name, value) for name, value in combination if value != asked[name])
        changed = declare_program(env, program.model, **{**asked, **dict(changes)})
        assert changed._vela
        try:
            sram = SramUse.on(board, changed._vela)
        except KilnError:
            if changes:  # the board has no place for what that memory mode needs
                continue
            raise
        yield Variant(target, changes, sram), changed


def declare_trials(
    variant: Variant, program: Program, board_choices: list[object], budget: int | None
) -> list[list[File]]:
    """Returns the outputs of each. No folder's name has the goal or the limits in it, so searches share them."""
    vela, users_flags = program._compiler, program._keywords["vela_flags"]
    assert vela
    parent = program.pte.dir.Dir(arguments.variant("candidates", board_choices))
    outputs: dict[str, list[File]] = {}
    for candidate in candidates(variant.sram, budget):
        folder = parent.Dir(candidate.name)
        outputs[candidate.name] = stage(
            program.model._workspace,
            "VELA",
            " ".join([program._subject, *(value for _, value in variant.changes)]),
            "tuning.trial:compile_candidate",
            inputs={
                "lowered": program._lowered.program,
                "config": vela.ini,
                "earlier": [outputs[name][1] for name in candidate.after],
            },
            settings={
                "candidate": candidate,
                "target": program.target,
                "users_flags": users_flags,
                "target_flags": vela.settings.flags[len(users_flags) :],
                "skip_repairs": tuple(
                    name for name in repair_names.IN_VELA if name in program._keywords["skip_repairs"]
                ),
            },
            outputs={
                "products": folder.File("products.zip"),
                "needs": folder.File("needs.json"),
                "trial": folder.File("trial.json"),
            },
            packages=["ethos-u-vela", "executorch"],
        )
    return list(outputs.values())
