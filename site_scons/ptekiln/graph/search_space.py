"""The nodes of a search: each variant of a program that the user allows, and each candidate on it."""

import itertools
from collections.abc import Collection, Iterator

from SCons.Node.FS import File

from ptekiln import stages
from ptekiln.base.errors import KilnError
from ptekiln.engine.arguments import reads, writes
from ptekiln.engine.declaration import declare
from ptekiln.graph.paths import path_of, variant
from ptekiln.graph.programs import skipped_in_vela
from ptekiln.graph.records import Program
from ptekiln.hardware.board import Board
from ptekiln.hardware.vela_settings import distinct_modes
from ptekiln.options.table import LAYOUTS
from ptekiln.tuning.candidates import candidates
from ptekiln.tuning.space import Variant
from ptekiln.tuning.sram import SramUse


def variants_of(
    program: Program, vary: Collection[str], board: Board, *, may_be_direct: bool
) -> Iterator[tuple[Variant, Program]]:
    """The program as it was asked for comes first."""
    model, vela, asked = program.model, program.vela, program.options.values()
    assert vela
    ranges = {
        "memory_mode": distinct_modes(vela.npu, path_of(vela.ini), vela.settings),
        "layout": LAYOUTS,
        "io": ("float", "int8"),  # uint8 only adds to the NPU's work
    }
    axes = [[(name, value) for value in dict.fromkeys([asked[name], *ranges[name]])] for name in ranges if name in vary]
    for combination in itertools.product(*axes):
        changes = {name: value for name, value in combination if value != asked[name]}
        changed = model.form.compile(model, program.options.having(**changes))
        assert changed.vela
        try:
            sram = SramUse.on(board, changed.vela.settings, may_be_direct=may_be_direct)
        except KilnError:
            if changes:  # the board has no place for what that memory mode needs
                continue
            raise
        yield Variant(vela.npu, tuple(changes.items()), sram), changed


def declare_trials(varied: Variant, program: Program, board: object, budget: int | None) -> list[list[File]]:
    """Returns the outputs of each. No folder's name has the goal or the limits in it, so searches share them."""
    vela, users_flags = program.vela, program.options.vela_flags
    assert vela
    parent = variant(program.pte.dir, "candidates", [board, not varied.sram.may_be_direct])
    outputs: dict[str, list[File]] = {}
    for candidate in candidates(varied.sram, budget):
        folder = parent.Dir(candidate.name)
        outputs[candidate.name] = declare(
            program.workspace,
            " ".join([program.subject, *(value for _, value in varied.changes)]),
            stages.COMPILE_CANDIDATE(
                lowered=reads(program.lowered.program),
                config=reads(vela.ini),
                earlier=reads([outputs[name][1] for name in candidate.after]),
                candidate=candidate,
                target=program.target,
                users_flags=users_flags,
                target_flags=vela.settings.flags[len(users_flags) :],
                skip_repairs=skipped_in_vela(program.options),
                products=writes(folder.File("products.zip")),
                requirements=writes(folder.File("requirements.json")),
                trial=writes(folder.File("trial.json")),
            ),
        )
    return list(outputs.values())
