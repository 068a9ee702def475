"""The versions of the tools that stages use, as settings of their recipes."""

import functools
import hashlib
import os
import sys
from pathlib import Path

from ptekiln.base.errors import KilnError
from ptekiln.base.files import PACKAGE

_MAY_BE_MISSING = {"tflite-micro"}  # a stage that would use it says "unchecked"
_NEVER_IN_A_STAGE = {"__pycache__", "cli", "graph", "models", "rules"}


@functools.cache
def package_version(name: str) -> str:
    """From the name of its metadata folder. `importlib.metadata` would take a quarter of a no-op."""
    prefix = f"{name.replace('-', '_')}-"
    for entry in (entry for folder in sys.path for entry in _metadata_folders(folder)):
        if entry.lower().startswith(prefix):
            return entry[len(prefix) :].rpartition(".")[0]
    if name in _MAY_BE_MISSING:
        return "none"
    raise KilnError(f"the Python package {name} is missing", "run ./sconsw, or install ptekiln with pip")


@functools.cache
def code_version() -> str:
    """Of all our Python that a stage can run. The layers above only choose its arguments, and those are recorded."""
    digest = hashlib.sha256()
    for folder, subfolders, names in os.walk(PACKAGE):  # which does not follow the links to the rules and the C
        subfolders[:] = sorted(set(subfolders) - _NEVER_IN_A_STAGE)
        for name in sorted(names):
            if name.endswith(".py"):
                with open(f"{folder}/{name}", "rb", buffering=0) as file:  # noqa: PTH123  (a Path costs more than the read)
                    digest.update(file.read())
    return digest.hexdigest()


@functools.cache
def _metadata_folders(folder: str) -> list[str]:
    try:
        return sorted(entry.name for entry in Path(folder).iterdir() if entry.suffix == ".dist-info")
    except OSError:
        return []
