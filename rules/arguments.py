"""Check the DSL's arguments at the call, and turn names into nodes."""

import hashlib
import math
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from SCons.Node import Node
from SCons.Node.FS import Dir, File

from ptekiln.errors import KilnError
from ptekiln.files import PACKAGE, short_path
from ptekiln.rules.stage import graph

PathLike: TypeAlias = str | Path | Node
Record = TypeVar("Record")

_TRUE, _FALSE = ("1", "yes", "true", "on"), ("0", "no", "false", "off")


def boolean(variable: str, value: object) -> bool:
    text = str(value).strip().lower()
    if text not in _TRUE + _FALSE:
        raise KilnError(f"{variable} cannot be '{value}'", "use 1 or 0, yes or no, true or false, on or off")
    return text in _TRUE


def seconds(variable: str, value: float | str) -> float:
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    if not 0 < number <= 1e6:
        raise KilnError(f"{variable} cannot be '{value}'", "give a number of seconds above 0, and at most 1,000,000")
    return number


def record(builder: str, value: object, kind: type[Record], maker: str) -> Record:
    if not isinstance(value, kind):
        raise KilnError(f"{builder}() takes what {maker}() returns, not a {type(value).__name__}")
    return value


def listed(value: PathLike | Sequence[PathLike] | None) -> list[PathLike]:
    """Only the command line splits at commas. Here a string is one name."""
    if value is None:
        return []
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]


def is_bare_name(text: str) -> bool:
    """A built-in's, as opposed to a file's."""
    return not Path(text).suffix and "/" not in text


def location(name: PathLike, *, is_source: bool = True) -> Path:
    """As everywhere in SCons, a relative name starts at the SConscript's folder, and `#` at the top."""
    if isinstance(name, Node):
        return Path(name.abspath)
    fs, text = graph().fs, str(name)
    if text.startswith("#"):
        return Path(fs.Top.abspath, text[1:].lstrip("/"))
    here = fs.getcwd().srcnode() if is_source else fs.getcwd()  # they differ under a VariantDir
    return Path(os.path.normpath(Path(here.abspath, os.path.expanduser(text))))  # noqa: PTH111  (which never raises)


def source_file(variable: str, name: PathLike, suffixes: Sequence[str] = ()) -> File:
    """A file that exists, or that the build makes."""
    path = location(name)
    if suffixes and path.suffix.lower() not in suffixes:
        raise KilnError(
            f"{variable} cannot take {short_path(path)}", f"it takes a file ending in {', '.join(suffixes)}"
        )
    if not path.is_dir():
        node = graph().fs.File(str(path))  # env.File would expand a $ in the name
        if node.has_builder() or path.is_file():
            return node
    raise KilnError(f"{variable}: there is no file {short_path(path)}")


def shipped(*parts: str) -> File:
    return graph().fs.File(str(PACKAGE.joinpath(*parts).resolve()))


def plain_name(text: str) -> str:
    """Safe in a folder's name, a C comment and a linker script."""
    unaccented = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9_-]+", "_", unaccented).strip("_-")[:60] or "model"


def variant(name: str, choices: Sequence[Any]) -> str:
    """A folder for each set of choices other than the defaults, so that going back to one rebuilds nothing."""
    if not choices:
        return name
    described = [short_path(Path(choice.abspath)) if isinstance(choice, File | Dir) else choice for choice in choices]
    return f"{name}-{hashlib.sha256(repr(described).encode()).hexdigest()[:8]}"
