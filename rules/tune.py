"""`env.Tune`: the settings that take the least SRAM or the fewest cycles, within limits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from SCons.Node.FS import File

from ptekiln import files
from ptekiln.errors import KilnError, choose
from ptekiln.rules import arguments
from ptekiln.rules.action import action_of
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.firmware import board_for
from ptekiln.rules.model import refuse_for_compiled
from ptekiln.rules.nodes import Nodes
from ptekiln.rules.program import Program, finished
from ptekiln.rules.stage import stage
from ptekiln.rules.workspace import require_folder
from ptekiln.target import Target
from ptekiln.tuning.limits import GOALS, SEARCHED_FLAGS, VARIABLE, parse_limits

# A configuration states these even at their defaults, which the command line or a later version could change.
_ALWAYS_SAVED = (
    "target",
    "quantize",
    "io",
    "layout",
    "delegate",
    "config",
    "system_config",
    "memory_mode",
    "vela_flags",
)
_OUTPUTS = {"program": "model.pte", "needs": "needs.json", "tables": "vela.json", "checked": "check.json"}


@dataclass(frozen=True)
class Search(Nodes):
    pte: File
    result: File
    configuration: Path
    program: Program | None  # unless its target, its memory mode or its ends are known only after the search
    _saved: File
    _start: Program

    def main_files(self) -> list[File]:
        return [self._saved, *(self.program or ())]


def declare_search(
    env: Any,
    programs: Program | Sequence[Program],
    *,
    tune: str = GOALS[0],
    vary: str | Sequence[str] = (),
    max_sram: int | str | None = None,
    max_ram: int | str | None = None,
    with_runner: bool = True,
    max_latency: str | None = None,
    max_cycles: int | str | None = None,
    board: PathLike | None = None,
    name: str | None = None,
    output: PathLike | None = None,
) -> Search:
    from ptekiln.rules.tune_space import declare_trials, variants_of  # a plain build should not pay for these
    from ptekiln.tuning.sram import runners_ram

    goal, limits = choose("tune", tune, GOALS), parse_limits(max_sram, max_latency, max_cycles, max_ram)
    wanted = {choose("vary", str(item), VARIABLE) for item in arguments.listed(vary)}
    varied, given = [item for item in VARIABLE if item in wanted], _tunable(programs)
    first, model = given[0], given[0].model
    hardware, board_file, board_choices = board_for(board, first)
    if not (hardware and board_file):
        raise KilnError("tune needs a board, whose memory bounds the search, and the host has none", "leave it out")
    if limits.ram is not None and with_runner:
        limits = replace(limits, ram=limits.ram - runners_ram(hardware))
    board_key = Path(board_file.abspath) if board_choices else hardware.name

    variants, variant_programs = zip(
        *(pair for one in given for pair in variants_of(env, one, varied, hardware)), strict=True
    )
    trials = [declare_trials(*pair, [board_key], limits.sram) for pair in zip(variants, variant_programs, strict=True)]
    place = first.target if len(given) == 1 else "smallest"
    choices = [goal, limits, board_key, *varied, *(program.pte for program in given)]
    folder = model._workspace.root.Dir(place).Dir(arguments.variant(f"{model.name}-tuned", choices))
    subject = f"{model.name} {place} {goal}"
    pte, needs, tables, check, result = stage(
        model._workspace,
        "CHECK",
        subject,
        "tuning.winner:choose_winner",
        inputs={"trials": trials, "references": [program._lowered.reference for program in variant_programs]},
        settings={"model": model.name, "goal": goal, "limits": limits, "variants": variants},
        outputs={key: folder.File(file) for key, file in (_OUTPUTS | {"result": "tuning.json"}).items()},
    )

    destination = arguments.location(output) if output else Path(model._workspace.root.Dir("tuned").abspath)
    require_folder("output", destination)
    file = destination / f"{arguments.plain_name(name or subject).replace('-', '_')}.json"
    record = model._workspace.root.Dir("output").Dir(arguments.variant(file.stem, [file])).File("saved.json")
    if (earlier := action_of(record)) and result not in earlier.sources:
        raise KilnError(f"two searches would both write {files.short_path(file)}", "give one of them another name")
    (saved,) = stage(
        model._workspace,
        "OUTPUT",
        subject,
        "tuning.saving:save_configuration",
        inputs={"result": result},
        settings={"keys": {program.target: _keys(program) | {"board": board_key} for program in given}, "file": file},
        outputs={"discovered": record},
    )
    winner = replace(first, pte=pte, _needs=needs, vela_tables=tables, check=check, bpte=None, _no_fallback=None)
    return Search(pte, result, file, finished(winner) if len(given) == 1 and not varied else None, saved, first)


def _tunable(programs: Program | Sequence[Program]) -> list[Program]:
    """From the smallest NPU to the largest."""
    listed = list(programs) if isinstance(programs, list | tuple) and programs else [programs]
    found = [arguments.record("Tune", program, Program, "Pte") for program in listed]
    sizes = {}
    for program in found:
        refuse_for_compiled(program.model.name, ["tune"] * program.model._is_compiled)
        if not isinstance(target := program._target, Target):
            raise KilnError(f"tune searches Vela's settings, and {target.name} has none", "choose an Ethos-U target")
        if not program.check:
            raise KilnError("tune chooses only what passes CHECK", "leave check=0 out")
        for flag in (flag.partition("=")[0] for flag in program._keywords["vela_flags"]):
            if len(flag) > len("--") and any(searched.startswith(flag) for searched in SEARCHED_FLAGS):
                raise KilnError(f"tune chooses {flag} itself", "take it out of vela_flags; max_sram= bounds the cache")
        sizes[program.target] = (target.macs, target.family)
    if len(sizes) < len(found) or len({program.model._exported for program in found}) > 1:
        raise KilnError("Tune() takes the programs of one model, each for another target")
    return sorted(found, key=lambda program: sizes[program.target])


def _keys(program: Program) -> dict[str, object]:
    keywords = {**program.model._keywords, **program._keywords, "check": None, "bundleio": None}
    return {key: value for key, value in keywords.items() if value or key in _ALWAYS_SAVED}
