"""Tensors in any of their forms, as files that a stage reads with NumPy alone."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from SCons.Node.FS import File

from ptekiln.errors import KilnError
from ptekiln.files import short_path, walk
from ptekiln.rules import arguments
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.stage import stage
from ptekiln.tensor_forms import MAX_FILES, PLAIN_SUFFIXES, SUFFIXES, Literal, is_image, require_size

if TYPE_CHECKING:
    from ptekiln.rules.model import Model

Tensors: TypeAlias = PathLike | Sequence[PathLike] | None


def tensor_sources(model: "Model", variable: str, given: Tensors) -> list[list[File]]:
    """For each item, the files that `samples.read_calibration` takes as one source.

    A conversion bears the label of the stage that it serves.
    """
    sources = []
    for position, item in enumerate(items(given)):
        found = [] if isinstance(item, Literal) else files_of(variable, item)
        is_plain = found and all(Path(file.name).suffix.lower() in PLAIN_SUFFIXES for file in found)
        sources.append(found if is_plain else [_convert(model, variable, position, item, found)])
    return sources


def items(given: Tensors) -> list[PathLike | Literal]:
    def item(text: str) -> str | Literal:
        is_literal = Literal.looks_like(text) and not os.path.lexists(arguments.location(text))
        return Literal.parse(text) if is_literal else text

    return [item(entry.removeprefix("@")) if isinstance(entry, str) else entry for entry in arguments.listed(given)]


def as_choices(variable: str, given: Tensors) -> list[object]:
    """What tells these tensors from others, in the name of a folder."""
    return [choice for item in items(given) for choice in (variable, _identity(item))]


def files_of(variable: str, item: PathLike) -> list[File]:
    """A folder's files, those in its subfolders among them, come in the order of their names."""
    place = arguments.location(item)
    paths: Sequence[PathLike] = [item]
    if place.is_dir():
        paths = [path for path in walk(place) if path.suffix.lower() in SUFFIXES and not path.is_dir()]
        if not paths:
            raise KilnError(
                f"{variable}: {short_path(place)} holds no tensor file", f"those end in {', '.join(SUFFIXES)}"
            )
        if len(paths) > MAX_FILES:
            raise KilnError(
                f"{variable}: {short_path(place)} holds {len(paths):,} files, and the limit is {MAX_FILES:,}",
                "give fewer, or stack them in one .npy",
            )
    found = [arguments.source_file(variable, path, SUFFIXES) for path in paths]
    require_small(variable, place, found)
    return found


def require_small(variable: str, place: Path, found: Sequence[File]) -> None:
    """Here, because a stage hashes its files before it starts."""
    sizes = (Path(file.abspath).stat().st_size for file in found if not file.has_builder())
    require_size(f"{variable}: {short_path(place)}", sum(sizes))


def from_command_line(parts: Sequence[str], locate: Callable[[str], Path]) -> list[PathLike]:
    """`parts` were split at commas, which may have stood between the values of a literal."""
    result: list[PathLike] = []
    for part in (part.removeprefix("@") for part in parts):
        if os.path.lexists(locate(part)):
            result.append(locate(part))
        elif result and isinstance(result[-1], str) and re.fullmatch(r"([-+.\d\s\[\]eE]|true|false)+", part):
            result[-1] += f" {part}"
        else:
            result.append(part if Literal.looks_like(part) else locate(part))
    return result


def _identity(item: PathLike | Literal) -> Path | Literal:
    return item if isinstance(item, Literal) else arguments.location(item)


def _convert(model: "Model", variable: str, position: int, item: PathLike | Literal, found: list[File]) -> File:
    identity = _identity(item)
    paths = [Path(file.abspath) for file in found]
    if isinstance(identity, Literal):
        names = [identity.name]
    else:
        names = [short_path(path, identity.parent) if identity.is_dir() else path.name for path in paths]
    folder = model._exported.dir.Dir(arguments.variant(variable, [position, identity]))
    has_images = any(map(is_image, paths))
    converted, *_ = stage(
        model._workspace,
        "LOWER" if variable == "calibration" else "RUN",
        f"{model.name} {variable}",
        "frontend.conversion:convert",
        inputs={"paths": found, "input_specs": model._input_specs}
        | ({"preprocessing": model._preprocessing} if has_images else {}),
        untracked={"model": model._source} if has_images else {},
        settings={
            "variable": variable,
            "position": position,
            "names": tuple(names),
            "literal": identity if isinstance(identity, Literal) else None,
        },
        outputs={"converted": folder.File("samples.npz")}
        | ({"discovered": folder.File("discovered.json")} if has_images else {}),
        packages=["torch", "numpy", "pillow"],
    )
    return converted
