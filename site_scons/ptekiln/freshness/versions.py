"""The versions of the tools that stages use, as settings of their recipes."""

import functools
import hashlib
import sys
from pathlib import Path

from ptekiln.errors import KilnError
from ptekiln.files import PACKAGE


@functools.cache
def package_version(name: str) -> str:
    """From the name of its metadata folder. `importlib.metadata` would take a quarter of a no-op."""
    prefix = f"{name.replace('-', '_')}-"
    for entry in (entry for folder in sys.path for entry in _metadata_folders(folder)):
        if entry.lower().startswith(prefix):
            return entry[len(prefix) :].rpartition(".")[0]
    raise KilnError(f"the Python package {name} is missing", "run ./sconsw, or install ptekiln with pip")


@functools.cache
def code_version() -> str:
    """Of all our Python that a stage can run. The rules only choose its arguments, and those are recorded."""
    digest = hashlib.sha256()
    for path in sorted(PACKAGE.rglob("*.py")):
        if path.parent.name not in ("models", "rules"):
            digest.update(path.read_bytes())
    return digest.hexdigest()


@functools.cache
def _metadata_folders(folder: str) -> list[str]:
    try:
        return sorted(entry.name for entry in Path(folder).iterdir() if entry.suffix == ".dist-info")
    except OSError:
        return []
