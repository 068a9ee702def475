"""Files that appear whole or not at all, and whose bytes depend on their content alone."""

import codecs
import hashlib
import importlib.util
import io
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ptekiln.errors import KilnError

PACKAGE = Path(__file__).parent
PARTIAL = ".partial"
BUILD_LOCK = ".ptekiln.lock"
_TEXT_LIMIT = 1 << 20


def write(path: Path, content: bytes | str) -> None:
    data = content.encode() if isinstance(content, str) else content
    if path.exists() and not path.is_file():  # such as /dev/stdout, which a rename would replace
        path.write_bytes(data)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.urandom(6).hex()}{PARTIAL}")  # machines may share the folder
    try:
        partial.write_bytes(data)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def write_if_changed(path: Path, data: bytes) -> None:
    """For a file that a tool which goes by dates will read."""
    if not (path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data):
        write(path, data)


def write_json(path: Path, value: object) -> None:
    write(path, json.dumps(value, indent=1) + "\n")


def read_text(path: Path, limit: int = _TEXT_LIMIT) -> str:
    """A small file of the user's, however their editor encodes it."""
    if (size := path.stat().st_size) > limit:
        raise KilnError(f"{short_path(path)} has {size:,} bytes, and the limit for such a file is {limit:,}")
    data = path.read_bytes()
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_archive(path: Path, members: Mapping[str, bytes]) -> None:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data)  # a bare name would be dated now
    write(path, buffer.getvalue())


def read_archive(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def walk(folder: Path) -> Iterator[Path]:
    """The folder and all in it, except what tools put there: hidden entries, bytecode and build folders."""
    yield folder
    for entry in sorted(folder.iterdir()) if folder.is_dir() else ():
        if not (entry.name.startswith(".") or entry.name == "__pycache__" or (entry / BUILD_LOCK).exists()):
            yield from [entry] if entry.is_symlink() else walk(entry)


def short_path(path: Path, start: Path | None = None) -> str:
    """Relative to `start` or the working folder if it lies inside, so that it reads well and survives a move."""
    start = start or Path.cwd()
    return str(path.relative_to(start) if path.is_relative_to(start) else path)


def package_folder(name: str) -> Path:
    """Of an installed Python package, which is not imported."""
    spec = importlib.util.find_spec(name)
    if not spec or not spec.submodule_search_locations:
        raise ModuleNotFoundError(name=name)
    return Path(next(iter(spec.submodule_search_locations)))
