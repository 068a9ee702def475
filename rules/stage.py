"""Turn a stage function into a node of the graph."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import SCons.Action
import SCons.Environment
import SCons.Script
from SCons.Node import Node
from SCons.Node.FS import File

from ptekiln.console import console
from ptekiln.errors import KilnError
from ptekiln.freshness.versions import code_version, package_version
from ptekiln.rules import interrupts
from ptekiln.rules.action import Action, action_of, is_finished, nodes_in
from ptekiln.rules.workspace import Workspace

LABELS = (
    "CAPTURE",
    "LOWER",
    "ETRECORD",
    "VELA",
    "PTE",
    "BUNDLE",
    "CHECK",
    "EMBED",
    "CODEGEN",
    "FIRMWARE",
    "BUDGET",
    "RUN",
    "PROFILE",
    "GRAPH",
)


def stage(
    workspace: Workspace,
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
    versions: Mapping[str, Callable[[], str]] | None = None,
    always: bool = False,
    ask: Callable[[], str | None] | None = None,
) -> list[File]:
    """Declare a stage, unless an equal one was declared before. Returns its output files.

    The first four mappings give the keyword arguments of `function`: nodes, lists of nodes, or frozen values.
    The stage reruns when `inputs`, `settings`, `also_reads`, `versions` or the version of one of `packages` changes,
    or when `ask` gives a reason. Nodes in `untracked` are built first, but their bytes are ignored, and a `partial`
    there is called only if the stage runs. An output that is a folder takes any number of files. One named
    `discovered` holds the fingerprints of whatever else the stage turned out to read.
    """
    targets = [node for node in nodes_in(outputs) if isinstance(node, File)]
    sources = [*nodes_in(inputs), *also_reads]
    if earlier := action_of(targets[0]):
        same_settings = all(earlier.arguments.get(name) == value for name, value in (settings or {}).items())
        if not same_settings or earlier.sources != sources:  # a folder's name should stand for all of these
            raise KilnError(f"two different builds would write {targets[0]}", "give one of them another build_dir")
        return targets

    def describe_settings() -> dict[str, str]:
        return {
            "ptekiln's code": code_version(),
            "the function": function,
            "the grouping of inputs": repr({name: _outline(value) for name, value in inputs.items()}),
            **{f"the version of {name}": package_version(name) for name in packages},
            **{f"the version of {name}": version() for name, version in (versions or {}).items()},
            **{name: repr(value) for name, value in (settings or {}).items()},
        }

    action = Action(
        label,
        subject,
        f"ptekiln.{function}",
        workspace,
        arguments={**inputs, **outputs, **(settings or {}), **(untracked or {})},
        sources=sources,
        outputs=nodes_in(outputs),
        settings=describe_settings,
        packages=packages,
        discovered=outputs.get("discovered"),
        always=always,
        ask=ask,
    )
    for target in targets:
        target.attributes.ptekiln_action = action
    console.reserve(subject)

    env = graph()
    env.Command(targets, action.sources, SCons.Action.Action(_execute, _announce))
    env.Requires(targets, nodes_in(untracked or {}))
    env.Precious(targets)  # the action removes them, and only if it runs
    env.NoCache(targets)  # a CacheDir's key would miss the settings
    env.Clean(targets, [*action.outputs, env.fs.File(str(action.log)), env.fs.File(str(action.record))])
    return targets


def actions_behind(nodes: Iterable[Node | None]) -> list[Action]:
    """The actions that make these nodes, and all that they wait for."""
    found: dict[Action, None] = {}
    pending = [node for node in nodes if node]
    while pending:
        if (action := action_of(pending.pop())) and action not in found:
            found[action] = None
            pending += [*action.sources, *nodes_in(action.arguments)]
    return list(found)


@functools.cache
def graph() -> Any:
    """Our nodes live in an environment of their own, so the caller's keeps its decider and its variables."""
    interrupts.listen()
    env = SCons.Environment.Base(tools=[], SCANNERS=[])
    env.Decider(_is_stale)
    return env


def _is_stale(_dependency: File, target: File, _previous: object, _repository_node: object = None) -> bool:
    action = target.attributes.ptekiln_action
    is_decided = "reason" in vars(action)  # SCons asks once for each source, and a folder may give thousands
    if not is_decided and not all(is_finished(source) for source in action.sources if source.has_builder()):
        return True  # a scanner asks this early, when nobody can know yet
    try:
        return bool(action.reason)
    except (KilnError, OSError, interrupts.Interrupted):
        return True  # the action meets the same trouble, and reports it


def _execute(target: list[File], source: list[File], env: Any) -> Any:
    return target[0].attributes.ptekiln_action.execute()


def _announce(target: list[File], source: list[File], env: Any) -> str:
    """A real run prints its line when it ends, with the time. A dry run has only this."""
    action = target[0].attributes.ptekiln_action
    if SCons.Script.GetOption("no_exec") and action.reason:
        return f"{console.heading(action.label, action.subject)}  ({action.reason})"
    return ""


def _outline(value: object) -> object:
    """Which files go to which argument, without their names."""
    return [_outline(item) for item in value] if isinstance(value, list) else isinstance(value, Node)
