"""`env.Configs`: a library and a benchmark from each JSON file in a folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import SCons.Action
import SCons.Errors
import SCons.Script
from SCons.Node.FS import File

from ptekiln.console import console
from ptekiln.errors import KilnError
from ptekiln.files import short_path
from ptekiln.rules import arguments
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.configs_build import Configured, declare_configuration, require_known
from ptekiln.rules.nodes import Nodes
from ptekiln.rules.stage import graph
from ptekiln.rules.workspace import require_folder
from ptekiln.units import count

RESULTS = "results.csv"


@dataclass(frozen=True)
class Configurations(Nodes):
    builds: Mapping[str, Configured]  # by name
    folder: Path
    _refused: Mapping[Path, KilnError]
    _failure: list[File]

    def main_files(self) -> list[File]:
        return [*(node for build in self.builds.values() for node in build), *self._failure]


def declare_configs(
    env: Any,
    configs: PathLike,
    *,
    run: bool | int | str = False,
    output: PathLike | None = None,
    defaults: Mapping[str, Any] | None = None,
) -> Configurations:
    """`defaults` has keywords of any of the builders. A file's own keys come before them."""
    from ptekiln.tuning.folder import read_folder  # a plain build should not pay for importing it

    require_known(defaults := {"build_dir": "build", **(defaults or {})})
    root = arguments.local_workspace(defaults["build_dir"]).root
    place, runs = arguments.location(configs), arguments.boolean("run", run)
    folder = arguments.location(output) if output else Path(root.Dir("configs").abspath)
    require_folder("output", folder)
    (good, bad), builds = read_folder(place), {}
    for name, configuration in good.items():
        try:
            builds[name] = declare_configuration(env, name, configuration, defaults, folder / name, runs=runs)
        except KilnError as error:
            bad[configuration.path] = error

    if not output and SCons.Script.GetOption("clean"):  # by name: with build_dir=. the folder may be the user's
        for build in builds.values():
            graph().Clean(build._last, [root.File(str(path)) for path in (*build._products(), folder / RESULTS)])
    failure = []
    if bad:
        message = "\nerror: ".join(str(bad[path]) for path in sorted(bad))
        if not (builds and (SCons.Script.GetOption("keep_going") or SCons.Script.GetOption("clean"))):
            raise KilnError(message + "\n-k builds the other configurations all the same" * bool(builds))
        node = root.File(arguments.variant("bad-configurations", [place]))
        failure = _failing(node, message, f"{count(len(bad), 'bad configuration')} in {short_path(place)}")
    return Configurations(builds, folder, dict(sorted(bad.items())), failure)


def _failing(node: File, message: str, summary: str) -> list[File]:
    """A node that can never be made, so that the build goes on and still fails."""

    def fail(target: object, source: object, env: object) -> object:
        console.error(KilnError(message))
        return SCons.Errors.BuildError(errstr=summary)

    return list(graph().Command(node, [], SCons.Action.Action(fail, None)))
