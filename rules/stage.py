"""Turn a stage function into a node of the graph."""

import functools
import hashlib
import importlib.metadata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import SCons.Action
import SCons.Environment
import SCons.Errors
import SCons.Util
from SCons.Node import Node
from SCons.Node.FS import File

from ptekiln import files, trace
from ptekiln.console import Console, StageLine
from ptekiln.errors import KilnError
from ptekiln.jobs.parent import Interrupted, run_job
from ptekiln.rules.interrupts import Interrupts

LABELS = ("CAPTURE", "LOWER", "VELA", "PTE", "CHECK", "EMBED", "CODEGEN", "FIRMWARE", "RUN")

console = Console()


@dataclass
class Stage:
    """The action of one node: call `function` in a child process, with paths in place of nodes."""

    label: str
    subject: str
    function: str
    arguments: Mapping[str, object]
    log: Path
    trace: File | None
    interrupts: Interrupts
    ran: bool = field(default=False, init=False)

    def execute(self, target: list[File], source: list[File], env: Any) -> Any:
        self.ran = True
        line = StageLine(console, self.label, self.subject)
        arguments = {name: _paths(value) for name, value in self.arguments.items()}
        try:
            line.finish(run_job(self.function, arguments, self.log, line, self.interrupts.received))
        except Interrupted:
            return SCons.Errors.BuildError(errstr="Build interrupted.")
        except (KilnError, OSError) as error:
            line.finish("failed")
            console.error(error)
            return SCons.Errors.BuildError(errstr=f"{self.label} failed. Its log: {files.short_path(self.log)}")
        return None

    def announce(self, *_: object, **__: object) -> str:
        """A real run prints its line when it ends, with the time. A dry run has only this."""
        return "" if SCons.Action.execute_actions else console.heading(self.label, self.subject).rstrip()

    @functools.cached_property
    def trace_is_current(self) -> bool:
        return self.trace is None or trace.is_current(Path(self.trace.abspath))


def stage(
    label: str,
    subject: str,
    function: str,
    *,
    inputs: Mapping[str, object],
    outputs: Mapping[str, object],
    settings: Mapping[str, object] | None = None,
    untracked: Mapping[str, object] | None = None,
    also_reads: Iterable[File] = (),
    packages: Sequence[str] = (),
) -> list[File]:
    """Declare a stage, unless an equal one was declared before. Returns its outputs.

    Each mapping gives keyword arguments of `function`, as nodes, lists of nodes or frozen values. A change in
    `inputs`, `settings`, `also_reads` or the versions of `packages` reruns the stage. Nodes in `untracked` are built
    first, but their bytes are ignored. An output named `trace` lists files that are known only once the stage has run.
    """
    targets: list[File] = SCons.Util.flatten(list(outputs.values()))
    if targets[0].has_builder():  # its folder's name stands for all of its settings
        return targets
    settings, untracked = settings or {}, untracked or {}
    log = Path(targets[0].dir.abspath, f"{label.lower()}.log")
    arguments = {**inputs, **outputs, **settings, **untracked}
    action = Stage(label, subject, f"ptekiln.{function}", arguments, log, outputs.get("trace"), _interrupts())
    console.reserve(subject)

    env = graph()
    env.Command(targets, [*_nodes(inputs), *also_reads], SCons.Action.Action(_execute, action.announce))
    signature = repr([function, sorted(settings.items()), [_version(name) for name in packages], _our_code()])
    env.Depends(targets, env.Value(hashlib.sha256(signature.encode()).hexdigest()))
    env.Requires(targets, _nodes(untracked))
    env.Clean(targets, env.fs.File(str(log)))
    if action.trace:
        env.NoCache(targets)  # the cache's key knows nothing of traced files
    for target in targets:
        target.attributes.ptekiln_stage = action
    return targets


def stages_behind(nodes: Iterable[Node | None]) -> list[Stage]:
    """The stages that make these nodes, and all that they wait for."""
    found: dict[int, Stage] = {}
    pending = list(nodes)
    while pending:
        node = pending.pop()
        action = getattr(node.attributes, "ptekiln_stage", None) if node else None
        if action and id(action) not in found:
            found[id(action)] = action
            pending += _nodes(action.arguments)
    return list(found.values())


@functools.cache
def graph() -> Any:
    """Our nodes live in an environment of their own, so the caller's keeps its decider and its variables."""
    env = SCons.Environment.Base(tools=[])
    env.Decider(_is_stale)
    return env


def _execute(target: list[File], source: list[File], env: Any) -> Any:
    return target[0].attributes.ptekiln_stage.execute(target, source, env)


def _is_stale(dependency: File, target: File, previous: Any, _repository_node: File | None = None) -> bool:
    if dependency.get_csig() != getattr(previous, "csig", None):
        return True
    # SCons saves signatures only when it exits. After a kill or an edit by hand, they describe another file.
    recorded = getattr(target.get_stored_info().ninfo, "csig", None)
    return not target.exists() or target.get_content_hash() != recorded or not _stage_of(target).trace_is_current


def _stage_of(node: Node) -> Stage:
    found: Stage = node.attributes.ptekiln_stage
    return found


def _nodes(arguments: Mapping[str, object]) -> list[Node]:
    return [value for value in SCons.Util.flatten(list(arguments.values())) if isinstance(value, Node)]


def _paths(value: object) -> object:
    if isinstance(value, list):
        return [_paths(item) for item in value]
    return Path(value.abspath) if isinstance(value, Node) else value


_interrupts = functools.cache(Interrupts)


@functools.cache
def _version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        raise KilnError(f"the Python package {package} is missing", "run ./sconsw, or pip install ptekiln") from None


@functools.cache
def _our_code() -> str:
    """SCons sees the action's own bytecode, and nothing of what it calls."""
    digest = hashlib.sha256()
    for path in sorted(files.PACKAGE.rglob("*.py")):
        if path.parent.name not in ("models", "rules"):
            digest.update(path.read_bytes())
    return digest.hexdigest()
