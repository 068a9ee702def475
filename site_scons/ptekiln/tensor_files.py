"""Read the tensor files that need only NumPy: the user's own, and those that other forms were converted to."""

import json
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from ptekiln.arrays import Array, write_npz
from ptekiln.errors import KilnError
from ptekiln.files import short_path
from ptekiln.tensor_forms import RAW_SUFFIX, require_size

RAW = np.dtype("V1")  # bytes that get their type and shape from the input that they are for
_NUMPY_MAGICS = (b"\x93NUMPY", b"PK")
_CONTENTS = "ptekiln_contents"


class Stored(NamedTuple):
    origin: str  # for messages
    array: Array
    key: str = ""  # its name in the file, which may say which input it is for


Group: TypeAlias = list[Stored]  # what one of the user's files holds, or one sample in it


def read_groups(path: Path) -> list[Group]:
    name = short_path(path)
    require_size(name, path.stat().st_size)
    if path.suffix.lower() == RAW_SUFFIX:
        return [[Stored(name, np.fromfile(path, RAW))]]
    with path.open("rb") as file:
        if not file.read(6).startswith(_NUMPY_MAGICS):
            raise KilnError(f"{name} is not a NumPy file", "save the tensor with numpy.save")
    require_unpacked_size(path)
    try:
        loaded = np.load(path, mmap_mode="r")  # mapped, so that a large file of the wrong shape is refused at once
        if isinstance(loaded, np.ndarray):
            return [[Stored(name, np.array(loaded) if loaded.nbytes < 1 << 24 else loaded)]]  # a map holds a descriptor
        with loaded:
            if _CONTENTS not in loaded:
                return [[Stored(f"{name}[{key}]", np.asarray(loaded[key]), key) for key in loaded.files]]
            return [
                [Stored(origin, loaded[f"{row}.{column}"], key) for column, (origin, key) in enumerate(group)]
                for row, group in enumerate(json.loads(loaded[_CONTENTS].tobytes()))
            ]
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        problem = "it holds Python objects, and loading those could run code" if "bject" in str(error) else error
        raise KilnError(f"cannot read {name}: {problem}", "save a plain numeric array with numpy.save") from None


def write_groups(path: Path, groups: Sequence[Group]) -> None:
    """As an `.npz` that remembers which of the user's files each array came from."""
    contents = json.dumps([[(stored.origin, stored.key) for stored in group] for group in groups])
    arrays = {
        f"{row}.{column}": stored.array for row, group in enumerate(groups) for column, stored in enumerate(group)
    }
    write_npz(path, {_CONTENTS: np.frombuffer(contents.encode(), np.uint8), **arrays})


def require_unpacked_size(path: Path) -> list[str]:
    """Returns the names in a zip archive, and none for any other file."""
    try:
        with zipfile.ZipFile(path) as archive:
            require_size(f"{short_path(path)}, unpacked,", sum(member.file_size for member in archive.infolist()))
            return archive.namelist()
    except zipfile.BadZipFile:
        return []
