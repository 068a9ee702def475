"""A folder of finished stages that checkouts and machines share. An entry is one archive, named by its recipe."""

import contextlib
import os
import zipfile
from collections.abc import Collection
from pathlib import Path

from ptekiln import files

_NOTE = ".note"


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def store(self, key: str, folder: Path, names: Collection[str], note: str) -> None:
        members = {name: (folder / name).read_bytes() for name in names}
        files.write_archive(self._entry(key), {_NOTE: note.encode(), **members})

    def restore(self, key: str, folder: Path, names: Collection[str], subfolders: Collection[str]) -> str | None:
        """Returns the stage's note, or None if there is no whole entry. Only the stage's own outputs are written."""
        try:
            members = files.read_archive(self._entry(key))  # which verifies each member's checksum
            note = members.pop(_NOTE).decode()
        except (OSError, KeyError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile):
            return None
        extra = [Path(name) for name in members if name not in names]
        if not members.keys() >= set(names) or any(str(p.parent) not in subfolders or p.name == ".." for p in extra):
            return None
        for name, data in members.items():
            files.write(folder / name, data)
        with contextlib.suppress(OSError):  # the cache may be read-only
            os.utime(self._entry(key))  # so that it can be pruned by age
        return note

    def _entry(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key}.zip"
