"""`env.Configs`: a library and a benchmark from each JSON file in a folder."""

import contextlib
import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import SCons.Action
import SCons.Errors
import SCons.Script
from SCons.Node.FS import File

from ptekiln import stages
from ptekiln.base.console import console
from ptekiln.base.errors import KilnError, choose
from ptekiln.base.files import short_path
from ptekiln.base.units import count
from ptekiln.engine import ending
from ptekiln.engine.action import is_building, is_finished
from ptekiln.engine.arguments import writes
from ptekiln.engine.declaration import declare, scons
from ptekiln.engine.workspace import require_folder
from ptekiln.graph import inputs
from ptekiln.graph.boards import default_target, find_board
from ptekiln.graph.builds import attached
from ptekiln.graph.copies import Publication, list_of_copies, needed_in, require_unclaimed
from ptekiln.graph.destinations import Document, is_needed
from ptekiln.graph.keywords import settings_from, warn_of_idle_at_the_end
from ptekiln.graph.paths import Script, file_at, local_workspace, path_of, shipped, variant
from ptekiln.graph.records import Build, Configurations, Configured, Firmware
from ptekiln.hardware.tools import Compiler
from ptekiln.options import table
from ptekiln.options.option import Setting
from ptekiln.options.runtimes import EXECUTORCH, LITE
from ptekiln.options.sources import path_from
from ptekiln.results.configurations import RESULTS
from ptekiln.results.listings import Product, listings_in
from ptekiln.results.publishing import withdraw
from ptekiln.rules.budget import declare_budget
from ptekiln.rules.firmware import declare_firmware
from ptekiln.rules.model import declare_model
from ptekiln.rules.model_library import declare_library
from ptekiln.rules.model_sources import declare_sources
from ptekiln.rules.pte import declare_program
from ptekiln.rules.run import run_firmware
from ptekiln.tuning.configuration import Configuration
from ptekiln.tuning.folder import read_folder
from ptekiln.tuning.matmul import MatMul

_ITERATIONS = 3
_KIND = "configuration"
_RESULTS = rb"name,model,target,"


def declare_configs(env: Any, configs: Path, options: table.ConfigsOptions) -> Configurations:
    options.use()
    defaults = _defaults(options.defaults)
    root = local_workspace(table.WorkspaceOptions(defaults).build_dir).root
    require_folder("output", folder := options.output or path_of(root) / "configs")
    (good, bad), builds = read_folder(configs), {}
    for file in (*bad, *(configuration.file for configuration in good.values())):
        inputs.note("configs", str(file))
    for name, configuration in good.items():
        try:
            builds[name] = _declare(env, name, configuration, defaults, folder / name, runs=options.run)
        except KilnError as error:
            bad[configuration.file] = configuration.located(error)
        else:
            warn_of_idle_at_the_end(configuration.settings.values())

    results = Document.beginning(_RESULTS, "output", folder / RESULTS, ".csv")
    is_cleaning = SCons.Script.GetOption("clean")
    if is_cleaning and not options.output:
        table_of_results = [results.path] if results.path.is_file() and results.is_ours(results.path) else []
        for build in builds.values():
            ours = [path for path in _published_in(build.folder) if not is_needed(path)]
            scons().Clean(build.last, list(map(file_at, [*ours, *table_of_results])))
    failure = []
    if bad:
        message = "\nerror: ".join(str(bad[path]) for path in sorted(bad))
        if not builds:
            raise KilnError(message)
        if not (SCons.Script.GetOption("keep_going") or is_cleaning):
            raise KilnError(f"{message}\n-k builds the other configurations all the same")
        node = variant(root, "bad-configurations", [configs]).File("never-made")
        failure = _failing(node, message, f"{count(len(bad), 'bad configuration')} in {short_path(configs)}")
    configurations = Configurations(builds, folder, results, dict(sorted(bad.items())), failure)
    if is_building():
        ending.add(ending.Step.SUMMARY, functools.partial(_withdraw_dropped, configurations, configs))
    return configurations


def _defaults(keywords: Mapping[str, object]) -> dict[str, Setting[Any]]:
    for name in keywords.keys() - table.DEFAULTS.keys():
        nearest = choose("keyword in defaults:", name, sorted(table.DEFAULTS))
        raise KilnError(f"defaults spells that keyword '{nearest}'", option="defaults")
    settings = settings_from(keywords, table.DEFAULTS, Script.current())
    return table.RunnerOptions.of(benchmark=_ITERATIONS).settings | settings


def _declare(
    env: Any, name: str, configuration: Configuration, defaults: Mapping[str, Setting[Any]], folder: Path, *, runs: bool
) -> Configured:
    settings = {**defaults, **configuration.settings}
    firmware = _firmware(env, configuration.matmul, settings)
    program, run_options = firmware.program, table.RunOptions(settings)
    run = run_firmware(firmware, run_options) if runs else None
    run_options.skip()
    library_options = table.LibraryOptions(_compiler_of(firmware).settings | settings).having(name=name)
    if library_options.runtime == EXECUTORCH:
        library_options = library_options.having(runtime=LITE)
    library = declare_library(env, program, library_options)
    # For the whole .pte as an array.
    sources = declare_sources(env, program, library_options.having(runtime=LITE, pte_placement=None))
    build = Build(program, firmware, run, library, sources, name)
    products, copies = _copy_products(build, configuration.file, folder)
    attached.add_copies(build, folder, [copies])
    if (budget := table.BudgetOptions(settings)).settings:
        verdict = declare_budget(env, (firmware, name), budget).result
        return Configured(folder, build, products, [copies, verdict])
    return Configured(folder, build, products, [copies])


def _firmware(env: Any, matmul: MatMul | None, settings: Mapping[str, Setting[Any]]) -> Firmware:
    model_options, program_options = table.ModelOptions(settings), table.ProgramOptions(settings)
    options, executor = table.FirmwareOptions(settings), table.RunOptions(settings).executor
    if matmul:
        model_options = model_options.without(table.ModelOptions.weights, table.ModelOptions.model_input)
        model_options = model_options.having(model=path_of(_matmul_source(matmul, model_options.build_dir)))
    model = declare_model(env, model_options.model, model_options)

    if options.board and not program_options.has(table.ProgramOptions.target):
        find_board(options.board)  # which refuses the host
        program_options = program_options.having(target=default_target(options.board))
    if not (target := program_options.target).runs_on_board:
        problem = f"{target.name} runs on the host, and makes no library"
        raise KilnError(problem, "choose an NPU or a Cortex-M", option="target")
    if executor and executor.board_for and not options.board:
        options = options.having(board=executor.board_for(target))
        settings["executor"].is_used = True
    return declare_firmware(env, declare_program(env, model, program_options), options)


def _matmul_source(sizes: MatMul, build_dir: Path | None) -> File:
    """One file for all configurations with these sizes, which so share its capture and its lowering."""
    workspace = local_workspace(build_dir)
    file = variant(workspace.root.Dir("matmul"), sizes.name).File(f"{sizes.name}.py")
    (source,) = declare(
        workspace,
        f"{sizes.name} source",
        stages.WRITE_MATMUL(sizes=sizes, source=writes(file)),
        also_reads=[shipped("tuning", "matmul.py")],  # SCons asks no decider about a node without sources
    )
    return source


def _compiler_of(firmware: Firmware) -> table.LibraryOptions:
    """The firmware's own, whatever the caller's environment compiles with."""
    if not (board := firmware.board):
        raise KilnError("a configuration is built for a board, and not for the host", option="executor")
    compiler = _find(firmware.options.toolchain, firmware.options.scratch_dir)
    return table.LibraryOptions.of(cc=(compiler,), cflags=board.cpu_flags)


@functools.cache
def _find(compiler: Compiler, scratch_dir: Path | None) -> str:
    return str(compiler.find(scratch_dir))


def _copy_products(build: Build, file: Path, folder: Path) -> tuple[list[Path], File]:
    program, firmware, _, library, sources, name = build
    assert firmware and library and sources
    artifacts = {
        f"{name}.pte": program.pte,
        **({f"{name}.bpte": program.bpte} if program.bpte else {}),
        **{node.name: node for node in library.published},
        f"{name}_main.c": firmware.runner_plan.dir.File("main.c"),
        f"{name}.elf": firmware.elf,
    }
    copies = list_of_copies(program.workspace, f"{name}-products", [folder])
    clash = KilnError(
        f"two configurations would both write {short_path(folder)}", "give one of them another name", option="name"
    )
    require_unclaimed(copies, firmware.elf, clash)
    array = {f"{name}_pte.c": path_of(sources.folder) / f"{name}_pte.c"}
    product = Product(str(name), _KIND, origin=os.path.relpath(file, folder))
    publication = Publication(product, folder, artifacts, array.copy, (f"{name}.bpte",))
    also_reads = [*sources, file_at(file)]  # so that watch=1 and depfile= know of the file
    publication.declare(program, f"{program.subject} {name}", copies, also_reads)
    return [folder / name for name in (*artifacts, *array)], copies


def _published_in(folder: Path) -> list[Path]:
    """By their listings: with build_dir=. the folder may be the user's."""
    found = listings_in(folder).items()
    return [path for name, listing in found for path in (*listing.unaltered(folder), folder / name)]


def _withdraw_dropped(configurations: Configurations, configs: Path) -> None:
    """The products of files that were deleted, or that now give another name."""
    if not any(all(map(is_finished, one.last)) for one in configurations.builds.values()):
        return
    for folder in sorted(configurations.folder.iterdir()):
        for listing in [] if folder.name in configurations.builds else listings_in(folder).values():
            file = path_from(folder, listing.product.origin)
            if listing.product.kind == _KIND and configs in (file, file.parent) and file not in configurations.refused:
                withdraw(folder, [listing], [], needed_in(folder))
                console.print(f"removed the products of {folder.name}, which {file.name} no longer describes")
                with contextlib.suppress(OSError):  # the user's own files stay
                    folder.rmdir()


def _failing(node: File, message: str, summary: str) -> list[File]:
    """A node that can never be made, so that the build goes on and still fails."""

    def fail(target: object, source: object, env: object) -> object:
        console.error(KilnError(message))
        return SCons.Errors.BuildError(errstr=summary)

    return list(scons().Command(node, [], SCons.Action.Action(fail, None)))
