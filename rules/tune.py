"""`env.Tune`: the settings that take the least SRAM or the fewest cycles, or that regain accuracy, within limits."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from SCons.Node.FS import File

from ptekiln import stages
from ptekiln.base.errors import KilnError
from ptekiln.base.files import short_path
from ptekiln.base.names import plain_name
from ptekiln.engine.arguments import discovers, reads, writes
from ptekiln.engine.declaration import declare
from ptekiln.engine.workspace import require_folder
from ptekiln.graph.boards import board_for_program
from ptekiln.graph.builds import attached
from ptekiln.graph.copies import list_of_copies, require_unclaimed
from ptekiln.graph.destinations import Document
from ptekiln.graph.paths import path_of, source_file, variant
from ptekiln.graph.programs import finished
from ptekiln.graph.records import Build, Program, Search, require_record
from ptekiln.graph.remedy_search import declare_remedy_search
from ptekiln.graph.search_space import declare_trials, variants_of
from ptekiln.options.precision import Precision
from ptekiln.options.runtimes import DIRECT
from ptekiln.options.table import ACCURACY, LoweringOptions, SearchOptions
from ptekiln.tuning.limits import SEARCHED_FLAGS, Limits
from ptekiln.tuning.sram import runners_ram

_SAVED = rb'\W*"format": *\d+,\s*"description": *"From tune='


def declare_search(env: Any, programs: object, options: SearchOptions) -> Search:
    options.use()
    given = _tunable(programs, options)
    first, model = given[0], given[0].model
    if not (found := board_for_program(options.board, first.options)):
        problem = "tune needs a board, whose memory bounds the search, and the host has none"
        raise KilnError(problem, "leave it out", option="board")
    limits = Limits(options.max_sram, options.max_latency, options.max_cycles, options.max_ram)
    if limits.ram is not None and options.with_runner:
        limits = replace(limits, ram=limits.ram - runners_ram(found.board))
    board = found.board.name if found.is_builtin else path_of(found.file)
    may_be_direct = options.runtime in (None, DIRECT) and not first.bpte

    if options.tune == ACCURACY:
        if len(given) > 1 or options.vary:
            raise KilnError("tune=accuracy takes one target, and no vary=", "tune those afterwards", option="tune")
        subject = f"{first.subject} {options.tune}"
        pte, result = declare_remedy_search(first, subject, found.board, limits, may_be_direct=may_be_direct)
        file, saved = _save(given, board, subject, result, options)
        return Search(pte, result, file, None, saved, first)

    spaces = (variants_of(program, options.vary, found.board, may_be_direct=may_be_direct) for program in given)
    variants = [pair for space in spaces for pair in space]
    place = first.target if len(given) == 1 else "smallest"
    differences = [
        options.tune,
        limits,
        board,
        not may_be_direct,
        *sorted(set(options.vary)),
        *(program.pte for program in given),
    ]
    folder = variant(model.workspace.root.Dir(place), f"{model.name}-tuned", differences)
    subject = f"{model.name} {place} {options.tune}"
    pte, requirements, tables, check, result = declare(
        model.workspace,
        subject,
        stages.CHOOSE_WINNER(
            model=model.name,
            goal=options.tune,
            limits=limits,
            variants=tuple(varied for varied, _ in variants),
            trials=[reads(declare_trials(varied, program, board, limits.sram)) for varied, program in variants],
            references=[reads(program.lowered.reference) for _, program in variants],
            program=writes(folder.File("model.pte")),
            requirements=writes(folder.File("requirements.json")),
            tables=writes(folder.File("vela.json")),
            checked=writes(folder.File("check.json")),
            result=writes(folder.File("tuning.json")),
        ),
    )
    file, saved = _save(given, board, subject, result, options)
    if len(given) > 1 or options.vary:
        return Search(pte, result, file, None, saved, first)
    winner = Program(model, pte, first.options, first.lowered, requirements, first.vela, tables, check=check)
    winner = finished(winner)
    if options.output:
        attached.add_copies(Build(winner), options.output, [saved])
    return Search(pte, result, file, winner, saved, first)


def _save(
    given: list[Program], board: str | Path, subject: str, result: File, options: SearchOptions
) -> tuple[Path, File]:
    workspace = given[0].workspace
    require_folder("output", folder := options.output or path_of(workspace.root) / "tuned")
    file = folder / f"{plain_name(options.name or subject).replace('-', '_')}.json"
    saved = list_of_copies(workspace, file.stem, [file])
    clash = KilnError(f"two searches would both write {short_path(file)}", "give one of them another name")
    require_unclaimed(saved, result, clash)
    keys = {program.target: _keys(program) | {"board": board} for program in given}
    destination = Document.beginning(_SAVED, "output", file, ".json")
    declare(
        workspace,
        subject,
        stages.SAVE_CONFIGURATION(result=reads(result), keys=keys, file=file, discovered=discovers(saved)),
        before=destination.require_unread,
    )
    return file, saved


def _tunable(programs: object, options: SearchOptions) -> list[Program]:
    """From the smallest NPU to the largest."""
    listed = programs if isinstance(programs, list | tuple) and programs else [programs]
    found = [require_record("Tune", program, Program, "Pte") for program in listed]
    sizes, goal = {}, options.tune
    changes = [f"vary={name}" for name in options.vary if name != "memory_mode"]
    if goal == ACCURACY:
        changes.append(f"tune={ACCURACY}")
    for program in found:
        program.model.form.require_source(program.model, changes or ["tune"])
        target, npu = program.compiled_for, program.compiled_for.npu
        if not (npu or (target.is_core and goal == ACCURACY)):
            problem = f"tune searches Vela's settings, and {program.target} has none"
            raise KilnError(problem, "choose an Ethos-U target", option="target")
        if not program.check:
            raise KilnError("tune chooses only what passes CHECK", "leave check=0 out", option="check")
        for flag in (flag.partition("=")[0] for flag in program.options.vela_flags):
            if len(flag) > len("--") and any(searched.startswith(flag) for searched in SEARCHED_FLAGS):
                advice = "take it out of vela_flags; max_sram= bounds the cache"
                raise KilnError(f"tune chooses {flag} itself", advice, option="vela_flags")
        sizes[program.target] = (npu.macs if npu else 0, target.family)
    if len(sizes) < len(found) or len({program.model.captured for program in found}) > 1:
        raise KilnError("Tune() takes the programs of one model, each for another target")
    return sorted(found, key=lambda program: sizes[program.target])


def _keys(program: Program) -> dict[str, object]:
    """Even those at their defaults, which the command line or a later version could change, unless they are empty."""
    keys: dict[str, object] = {}
    for options in (program.model.options, program.options):
        for name, row in options.rows.items():
            value = getattr(options, name)
            if name in LoweringOptions.rows and not program.lowered.options:  # as for a .tflite
                continue
            if row.spell and value is not None:
                keys[name] = row.spell(value)
            elif row.is_key and (value or row.default):
                keys[name] = _in_sources(name, value)
    model = keys["model"] if isinstance(keys["model"], Path) else program.model.name
    return keys | {"model": model, "target": program.target, "vela_flags": program.options.vela_flags}


def _in_sources(option: str, value: object) -> object:
    """Under a VariantDir, a file that is not built lies in the source folder."""
    if isinstance(value, Precision):
        return str(value)
    if isinstance(value, tuple):
        return [_in_sources(option, item) for item in value]
    return path_of(source_file(option, value)) if isinstance(value, Path) and not value.is_dir() else value
