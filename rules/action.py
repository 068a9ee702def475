"""One stage at build time: decide whether it must run and why, then take it from the cache or run it."""

import contextlib
import functools
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import SCons.Errors
import SCons.Node
import SCons.Script
import SCons.Util
from SCons.Node import Node
from SCons.Node.FS import Dir, File

from ptekiln import files
from ptekiln.console import StageLine, console
from ptekiln.errors import KilnError, describe_os_error
from ptekiln.freshness.fingerprints import fingerprint, stamp
from ptekiln.freshness.record import Recipe, Record
from ptekiln.jobs.launch import run_job
from ptekiln.rules import scheduler
from ptekiln.rules.interrupts import Interrupted, raise_if_interrupted
from ptekiln.rules.workspace import Workspace, claim


@dataclass(eq=False)
class Action:
    label: str
    subject: str
    function: str
    workspace: Workspace
    arguments: Mapping[str, object]  # with nodes where the function gets paths
    sources: Sequence[File]
    outputs: Sequence[File | Dir]  # all in one folder
    settings: Callable[[], dict[str, str]]
    packages: Sequence[str]
    discovered: File | None  # an output that lists what else the stage read
    always: bool
    ask: Callable[[], str | None] | None  # another build tool, which may know of a reason that the record does not
    outcome: Literal["ran", "cached"] | None = field(default=None, init=False)
    has_failed: bool = field(default=False, init=False)
    seconds: float = field(default=0.0, init=False)

    @property
    def folder(self) -> Path:
        return Path(self.outputs[0].dir.abspath)

    @property
    def log(self) -> Path:
        return self.folder / f"{self.label.lower()}.log"

    @property
    def record(self) -> Path:
        return self.folder / f".{self.label.lower()}.json"

    @functools.cached_property
    def reason(self) -> str | None:
        """Why the stage must run, or None. Ask only once its sources have been built: the answer is kept."""
        if self.always:
            return "on every call"
        if _only_asking():
            earlier = (action for source in self.sources if (action := action_of(source)) and action.reason)
            if first := next(earlier, None):
                return f"may follow {first.label}"
        else:
            self._claim_build_dir()
        if not (record := Record.load(self.record)):
            return "first build"
        return record.why_stale(self._recipe(), self._output_fingerprints()) or (self.ask() if self.ask else None)

    def execute(self) -> Any:
        line = StageLine(self.label, self.subject, raise_if_interrupted)
        try:
            if self.reason:  # otherwise only SCons has lost track, as it does when it is killed
                self._claim_build_dir()
                self._remove_outputs()
                line.finish(self._run(line) if self.always else self._produce(line), self.reason)
        except Interrupted:
            return SCons.Errors.BuildError(errstr="Build interrupted.")
        except (KilnError, OSError) as error:
            self.has_failed = True
            line.finish("failed")
            console.error(error)
            return SCons.Errors.BuildError(errstr=f"{self.label} failed. Its log: {files.short_path(self.log)}")
        finally:
            self.seconds = line.seconds
        return None

    def _run(self, line: StageLine) -> str:
        self.outcome = "ran"
        arguments = {name: _paths(value) for name, value in self.arguments.items()}
        address = self.workspace.scheduler
        if address and (note := scheduler.run_remotely(address, self, arguments, line)) is not None:
            return note
        with scheduler.free_core(line) if address else contextlib.nullcontext():
            return run_job(self.function, arguments, self.log, line, worker=self.workspace.worker)

    def _produce(self, line: StageLine) -> str:
        """From the cache or by running, and with a record."""
        stamps, recipe = self._source_stamps(), self._recipe()
        # What a stage discovers is not in the recipe, so another checkout's result could be wrong here.
        cache = None if self.discovered else self.workspace.cache
        declared = [[node.name for node in self.outputs if isinstance(node, kind)] for kind in (File, Dir)]
        if cache and (note := cache.restore(recipe.key, self.folder, *declared)) is not None:
            self.outcome, note = "cached", f"from the cache: {note}"
        else:
            note = self._run(line)

        outputs = self._output_fingerprints()
        discovered = files.read_json(Path(self.discovered.abspath)) if self.discovered else {}
        if self._source_stamps() != stamps:  # so nobody knows which version the stage read
            recipe, cache = Recipe(recipe.settings, [(name, "in flux") for name, _ in recipe.inputs]), None
        Record(recipe, discovered, outputs).save(self.record)
        if cache and self.outcome == "ran":
            try:
                cache.store(recipe.key, self.folder, outputs, note)
            except OSError as error:
                line.warning(f"not cached: {describe_os_error(error)}")
        return note

    def _claim_build_dir(self) -> None:
        claim(Path(self.workspace.root.abspath), raise_if_interrupted)

    def _recipe(self) -> Recipe:
        paths = [source.abspath for source in self.sources]
        return Recipe(self.settings(), [(files.short_path(Path(path)), fingerprint(path)) for path in paths])

    def _source_stamps(self) -> list[object]:
        return [stamp(source.abspath) for source in self.sources]

    def _output_fingerprints(self) -> dict[str, str]:
        names = [node.name for node in self.outputs if isinstance(node, File)]
        for subfolder in (node.name for node in self.outputs if isinstance(node, Dir)):
            names += sorted(f"{subfolder}/{path.name}" for path in (self.folder / subfolder).glob("[!.]*"))
        return {name: fingerprint(str(self.folder / name)) for name in names}

    def _remove_outputs(self) -> None:
        for node in self.outputs:
            for path in [self.folder / node.name, *self.folder.glob(f".{node.name}.*{files.PARTIAL}")]:
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                else:
                    path.unlink(missing_ok=True)


def action_of(node: Node) -> Action | None:
    return getattr(node.attributes, "ptekiln_action", None)


def is_finished(node: Node) -> bool:
    return node.get_state() in (SCons.Node.up_to_date, SCons.Node.executed)


def nodes_in(arguments: Mapping[str, object]) -> list[Node]:
    return [value for value in SCons.Util.flatten(list(arguments.values())) if isinstance(value, Node)]


def is_building() -> bool:
    return not (_only_asking() or SCons.Script.GetOption("clean") or SCons.Script.GetOption("help"))


def _only_asking() -> bool:
    return bool(SCons.Script.GetOption("no_exec") or SCons.Script.GetOption("question"))


def _paths(value: object) -> object:
    if isinstance(value, list):
        return [_paths(item) for item in value]
    if isinstance(value, functools.partial):
        return value()
    return Path(value.abspath) if isinstance(value, Node) else value
