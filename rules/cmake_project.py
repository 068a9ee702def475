"""`env.CMakeProject`: a CMake project as one node. Our own firmware is built through the same one."""

import functools
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from types import MappingProxyType
from typing import Any

import SCons.Util
from SCons.Node import Node
from SCons.Node.FS import Dir, File

from ptekiln.errors import KilnError
from ptekiln.files import short_path
from ptekiln.rules import arguments
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.nodes import Nodes
from ptekiln.rules.stage import graph, stage
from ptekiln.rules.workspace import Workspace

_COMMANDS = "compile_commands.json"


@dataclass(frozen=True)
class CMakeProject(Nodes):
    outputs: Mapping[str, File]
    compile_commands: File
    binary_dir: Dir

    def main_files(self) -> list[File]:
        return list(self.outputs.values()) or [self.compile_commands]


def declare_cmake_project(
    env: Any,
    source: PathLike,
    *,
    name: str | None = None,
    toolchain_file: PathLike | None = None,
    options: Mapping[str, object] | None = None,
    targets: str | Sequence[str] = (),
    outputs: Mapping[str, str] | None = None,
    depends: PathLike | Sequence[PathLike] | None = None,
    build_dir: PathLike = "build",
) -> CMakeProject:
    root, workspace = arguments.folder("source", source), arguments.local_workspace(build_dir)
    project = arguments.source_file("source", root / "CMakeLists.txt")
    toolchain = arguments.source_file("toolchain_file", toolchain_file) if toolchain_file else None
    given = _mapping("options", options, '{"CMAKE_BUILD_TYPE": "Release"}')
    definitions = {_option_name(key): _option_value(value) for key, value in given.items()}
    paths = _output_paths(_mapping("outputs", outputs, '{"elf": "app.elf"}'))
    needed = [arguments.source_file("depends", file) for file in SCons.Util.flatten(depends or [])]
    mentioned = (node for node in SCons.Util.flatten(list(given.values())) if isinstance(node, Node))
    needed += [arguments.source_file("options", node) for node in mentioned if not isinstance(node.disambiguate(), Dir)]

    subject, goals = arguments.plain_name(name or root.name), tuple(map(str, arguments.listed(targets)))
    folder = workspace.root.Dir("cmake").Dir(subject)
    made = {key: folder.File(PurePath(path).name) for key, path in paths.items()}
    result = CMakeProject(MappingProxyType(made), folder.File(_COMMANDS), folder.Dir("cmake"))
    cmake_node(
        workspace,
        "CMAKE",
        subject,
        "cmake:build_project",
        project,
        toolchain,
        needed,
        settings={"options": definitions, "targets": goals, "names": (*paths.values(), _COMMANDS)},
        untracked={"environment": _environment(env)},
        outputs={"products": [*made.values(), result.compile_commands], "discovered": folder.File("discovered.json")},
        ask=functools.partial(_ninjas_reason, Path(result.binary_dir.abspath), goals),
    )
    return result


def cmake_node(
    workspace: Workspace,
    label: str,
    subject: str,
    function: str,
    project: File,
    toolchain: File | None,
    depends: Sequence[File],
    *,
    inputs: Mapping[str, object] | None = None,
    packages: Sequence[str] = (),
    **others: Any,
) -> list[File]:
    """Its binary folder is `cmake`, beside its outputs. Without `ask`, `depends` must list all that it reads."""
    inputs = {**(inputs or {}), "project": project, "toolchain": toolchain, "depends": list(depends)}
    packages = ["cmake", "ninja", *packages]
    targets = stage(workspace, label, subject, f"firmware.{function}", inputs=inputs, packages=packages, **others)
    graph().Clean(targets, targets[0].dir.Dir("cmake"))
    return targets


def _ninjas_reason(folder: Path, targets: Sequence[str]) -> str | None:
    import ninja  # only a build with such a project should pay for it

    if not (folder / "build.ninja").is_file():
        return "build.ninja is missing"
    command = [str(Path(ninja.BIN_DIR, "ninja")), "-n", "-d", "explain", "--", *targets]
    answer = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
    if "no work to do" in answer.stdout:
        return None
    newer = re.search(r"most recent input (.+?) \(", answer.stderr)
    return f"{PurePath(newer[1]).name} changed" if newer else "Ninja has work"


def _mapping(keyword: str, given: Mapping[str, Any] | None, example: str) -> Mapping[str, Any]:
    if not isinstance(given or {}, Mapping):
        raise KilnError(f"{keyword} takes a dict, such as {example}")
    return given or {}


def _option_name(name: str) -> str:
    if not re.fullmatch(r"[\w./+-]+(:[A-Z]+)?", str(name), re.ASCII) or name.startswith("-"):
        raise KilnError(f"options cannot have the key {name!r}", "give a CMake variable's name, without -D")
    return name


def _option_value(value: object) -> str:
    if isinstance(value, bool):
        return "ON" if value else "OFF"
    if SCons.Util.is_Sequence(value):
        return ";".join(map(_option_value, SCons.Util.flatten(value)))
    return str(arguments.location(value, is_source=False) if isinstance(value, Node | Path) else value)


def _output_paths(outputs: Mapping[str, Any]) -> dict[str, str]:
    taken = {_COMMANDS, "cmake", "cmake.log", "discovered.json"}
    for path in map(PurePath, outputs.values()):
        if path.is_absolute() or ".." in path.parts or not path.name:
            raise KilnError(f"outputs cannot have {short_path(Path(path))}", "give a path within the binary folder")
        if path.name in taken:
            raise KilnError(f"outputs: the name {path.name} is taken", "give that file another name in the project")
        taken.add(path.name)
    return {key: str(path) for key, path in outputs.items()}


def _environment(env: Any) -> dict[str, str]:
    """SCons's own PATH is a short default, so the caller's follows it."""
    variables = {name: os.pathsep.join(map(str, SCons.Util.flatten(value))) for name, value in env["ENV"].items()}
    return variables | {"PATH": os.pathsep.join(filter(None, [variables.get("PATH"), os.environ.get("PATH")]))}
