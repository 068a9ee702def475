"""The nodes of one configuration."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from SCons.Node.FS import File

from ptekiln.errors import KilnError, choose
from ptekiln.execution.fvp_models import builtin_board_for
from ptekiln.files import short_path
from ptekiln.firmware.board import Board
from ptekiln.programs import DEFAULT_TOOLCHAIN, TOOLCHAINS
from ptekiln.rules import arguments
from ptekiln.rules.action import action_of
from ptekiln.rules.boards import find_board
from ptekiln.rules.budget import declare_budget
from ptekiln.rules.builds import Parts
from ptekiln.rules.firmware import Firmware, declare_firmware
from ptekiln.rules.library import declare_library, declare_sources
from ptekiln.rules.model import declare_model
from ptekiln.rules.nodes import Nodes
from ptekiln.rules.program import declare_program
from ptekiln.rules.run import Run, declare_run
from ptekiln.rules.stage import graph, stage
from ptekiln.target import Target

if TYPE_CHECKING:
    from ptekiln.tuning.configuration import Configuration
    from ptekiln.tuning.matmul import MatMul

BUILDERS = (declare_model, declare_program, declare_firmware, declare_library, declare_run, declare_budget)

_ITERATIONS = 3
_SETTLED_BEFORE_A_RUN = ("board", "target", "build_dir", "benchmark")


@dataclass(frozen=True)
class Configured(Nodes):
    folder: Path
    _parts: Parts
    _last: list[File]  # the record of the copies, and any budget

    def main_files(self) -> list[File]:
        return [*self._last, *(self._parts.run or ())]

    def _products(self) -> list[Path]:
        return [self.folder / name for name in self._last[0].attributes.ptekiln_action.arguments["names"]]


def require_known(defaults: Mapping[str, object]) -> None:
    known = {name for declare in BUILDERS for name in declare.__kwdefaults__ or ()} - {"name", "compile"}
    for name in defaults.keys() - known:
        raise KilnError(f"defaults spells that keyword '{choose('keyword in defaults:', name, sorted(known))}'")


def declare_configuration(
    env: Any, name: str, configuration: "Configuration", defaults: Mapping[str, Any], folder: Path, *, runs: bool
) -> Configured:
    values = {"benchmark": _ITERATIONS, **defaults, **configuration.values, "name": name}

    def keywords(declare: Callable[..., object]) -> dict[str, Any]:
        return {key: values[key] for key in declare.__kwdefaults__ or () if key in values}

    @contextlib.contextmanager
    def blaming(key: str) -> Iterator[None]:
        try:
            yield
        except KilnError as error:
            raise configuration.blame(error, otherwise=key) from None

    with blaming("model"):
        if sizes := configuration.matmul:
            values = {key: value for key, value in values.items() if key not in ("weights", "model_input")}
            values["model"] = _matmul_model(sizes, values["build_dir"])
        model = declare_model(env, values["model"], **keywords(declare_model))
    with blaming("board"):
        if "board" in values and (boards_own := find_board(values["board"]).board.npu_target):
            values.setdefault("target", boards_own)
    with blaming("target"):
        program = declare_program(env, model, **keywords(declare_program))
        if not isinstance(program._target, Target):
            raise KilnError(f"{program.target} runs on the host, and makes no library", "choose an Ethos-U target")
    with blaming("board"):
        if str(values.get("executor")).lower() == "fvp":
            values.setdefault("board", builtin_board_for(program._target))
        firmware, run = declare_firmware(env, program, **keywords(declare_firmware)), None
        if runs:
            own = {key: value for key, value in keywords(declare_run).items() if key not in _SETTLED_BEFORE_A_RUN}
            run = declare_run(env, firmware, **own)
    assert firmware._board and (run is None or isinstance(run, Run))
    with blaming("name"):
        library = declare_library(env, program, **_compiler_for(firmware._board, values) | keywords(declare_library))
        sources = declare_sources(env, program, **keywords(declare_sources))
        parts = Parts(program, firmware, run, library, sources, name)
        last = _copies(parts, configuration.path, folder)
    if budget := keywords(declare_budget):
        last.append(declare_budget(env, (firmware, name), **budget).result)
    return Configured(folder, parts, last)


def _matmul_model(sizes: "MatMul", build_dir: Any) -> File:
    """One file for all configurations with these sizes, which so share its capture and its lowering."""
    workspace = arguments.local_workspace(build_dir)
    (source,) = stage(
        workspace,
        "CAPTURE",
        f"{sizes.name} source",
        "tuning.matmul:write_model",
        inputs={},
        settings={"sizes": sizes},
        outputs={"source": workspace.root.Dir("matmul").Dir(sizes.name).File(f"{sizes.name}.py")},
        also_reads=[arguments.shipped("tuning", "matmul.py")],  # SCons asks no decider about a node without sources
    )
    return source


def _compiler_for(board: Board, values: Mapping[str, Any]) -> dict[str, Any]:
    """The firmware's own, whatever the caller's environment compiles with."""
    scratch_dir = arguments.location(values["scratch_dir"]) if values.get("scratch_dir") else None
    toolchain = choose("toolchain", values.get("toolchain", DEFAULT_TOOLCHAIN), TOOLCHAINS)
    cpu = board.cpu.replace("cortex-m85", "cortex-m55")  # which GCC 12 lacks. It runs the same instructions
    flags = [f"-mcpu={cpu}", "-mthumb", f"-mfloat-abi={board.float_abi or 'hard'}"]
    return {"cc": _find_compiler(toolchain, scratch_dir), "cflags": flags}


@functools.cache
def _find_compiler(toolchain: str, scratch_dir: Path | None) -> str:
    return str(TOOLCHAINS[toolchain].find(scratch_dir))


def _copies(parts: Parts, file: Path, folder: Path) -> list[File]:
    program, firmware, _, library, sources, name = parts
    assert firmware and library and sources
    artifacts = {
        f"{name}.pte": program.pte,
        **({f"{name}.bpte": program.bpte} if program.bpte else {}),
        **{node.name: node for node in library._published},
        f"{name}_main.c": _main_of(firmware),
        f"{name}.elf": firmware.elf,
    }
    workspace = program.model._workspace
    record = workspace.root.Dir("output").Dir(arguments.variant(f"{name}-products", [folder])).File("copies.json")
    if (earlier := action_of(record)) and firmware.elf not in earlier.sources:
        raise KilnError(f"two configurations would both write {short_path(folder)}", "give one of them another name")
    return stage(
        workspace,
        "OUTPUT",
        f"{program._subject} {name}",
        "export:copy_products",
        inputs={"artifacts": list(artifacts.values())},
        also_reads=[*sources, graph().fs.File(str(file))],  # so that watch=1 and depfile= know of the file
        settings={"names": (*artifacts, f"{name}_pte.c"), "bundle": f"{name}.bpte", "folder": folder},
        untracked={"array": Path(sources.folder.abspath, f"{name}_pte.c")},
        outputs={"discovered": record},
    )


def _main_of(firmware: Firmware) -> File:
    return firmware._facts.dir.File("main.c")
