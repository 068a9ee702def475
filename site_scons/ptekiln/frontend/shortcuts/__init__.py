"""Faster ways through torch and ExecuTorch that leave every result as it was. docs/lowering.md argues each one."""

import contextlib
import functools
import importlib
import importlib.metadata
import os
from collections.abc import Iterator

# The shortcuts replace private code, so they hold for the releases that they were compared with and no others.
VERIFIED_WITH = {"executorch": "1.5.1", "torch": "2.13.0", "torchao": "0.18.0"}

# Each is a module with a context manager `applied`. They are imported late: under other releases that may fail.
SHORTCUTS = ("lazy_code", "provenance", "known_shapes", "retrace", "collector")


def enabled() -> bool:
    return os.environ.get("PTEKILN_STOCK_LOWERING") != "1" and _installed() == VERIFIED_WITH


@contextlib.contextmanager
def applied() -> Iterator[None]:
    """Patches the whole process, so no other thread may use torch meanwhile."""
    with contextlib.ExitStack() as stack:
        for name in SHORTCUTS if enabled() else ():
            stack.enter_context(importlib.import_module(f"{__name__}.{name}").applied())
        yield


@functools.cache
def _installed() -> dict[str, str]:
    """Without the local part, as in 2.13.0+cpu."""
    return {name: importlib.metadata.version(name).partition("+")[0] for name in VERIFIED_WITH}
