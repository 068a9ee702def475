"""Every use of private code of ExecuTorch and flatbuffers outside the front end. It imports no torch."""

import contextlib
import importlib
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

_light_modules: dict[str, ModuleType] = {}


def parse_program(data: bytes) -> Any:
    with _serializer() as serializer:
        return serializer._flatbuffer_to_program(data)


def serialize_program(program: Any, constant_alignment: int) -> tuple[bytes, int]:
    """The flatbuffer, and the alignment that it needs."""
    with _serializer() as serializer:
        flatbuffer = serializer._program_to_flatbuffer(program, constant_tensor_alignment=constant_alignment)
    return flatbuffer.data, flatbuffer.max_alignment


def program_schema() -> Any:
    """The module of the dataclasses that those two read and write."""
    with _serializer():
        return importlib.import_module("executorch.exir.schema")


def position_of(table: Any) -> int:
    """Of a flatbuffer's table, in its buffer."""
    return int(table._tab.Pos)


@contextlib.contextmanager
def _serializer() -> Iterator[Any]:
    """The serializer needs no torch, but the packages around it import it: 4 s. Empty ones stand in for them.

    They leave `sys.modules` afterwards, so that the real packages can still be imported.
    """
    light = "executorch.exir" not in sys.modules
    if light:
        sys.modules.update(_light_modules or _empty_packages("executorch.exir", "executorch.exir._serialize"))
    try:
        yield importlib.import_module("executorch.exir._serialize._flatbuffer_program")
    finally:
        if light:
            for name in [name for name in sys.modules if name.startswith("executorch.exir")]:
                _light_modules[name] = sys.modules.pop(name)


def _empty_packages(*names: str) -> dict[str, ModuleType]:
    executorch = importlib.util.find_spec("executorch")
    assert executorch and executorch.submodule_search_locations
    packages = {}
    for name in names:
        folders = (Path(root, *name.split(".")[1:]) for root in executorch.submodule_search_locations)
        spec = importlib.util.spec_from_file_location(name, next(f for f in folders if f.is_dir()) / "__init__.py")
        assert spec
        packages[name] = importlib.util.module_from_spec(spec)
    return packages
