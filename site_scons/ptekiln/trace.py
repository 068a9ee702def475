"""The files that a stage read or wrote besides its declared nodes. The stage is stale once one of them differs."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from ptekiln import files


def fingerprint(path: Path) -> str:
    """Of a file's bytes, or of a folder's names."""
    try:
        if path.is_dir():
            names = sorted(os.fsencode(entry.name) for entry in path.iterdir())
            return hashlib.sha256(b"/".join(names)).hexdigest()
        return files.digest(path) if path.is_file() else "absent"
    except OSError:
        return "unreadable"


class Trace:
    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self._fingerprints = {path: fingerprint(path) for path in paths}

    def add(self, path: Path) -> None:
        """Call this before the file is read: an edit made during the stage must leave it stale."""
        if path not in self._fingerprints:
            self._fingerprints[path] = ""  # hashing opens the file, which may bring an audit hook back here
            self._fingerprints[path] = fingerprint(path)

    def discard(self, path: Path) -> None:
        self._fingerprints.pop(path, None)

    def save(self, path: Path) -> None:
        files.write_json(path, {files.short_path(file): value for file, value in sorted(self._fingerprints.items())})


def traced_paths(saved: Path) -> list[Path]:
    return [Path(name).absolute() for name in files.read_json(saved)]


def is_current(saved: Path) -> bool:
    try:
        return all(fingerprint(Path(name)) == value for name, value in files.read_json(saved).items())
    except (OSError, ValueError, AttributeError):
        return False
