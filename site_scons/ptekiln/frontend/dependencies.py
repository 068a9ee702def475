"""Discover what the user's code reads: files, folder listings, modules, and environment variables."""

import contextlib
import functools
import importlib.machinery as machinery
import os
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any
from unittest import mock

import safetensors.numpy
import safetensors.torch
import torch

from ptekiln.files import PACKAGE, short_path
from ptekiln.freshness.fingerprints import EXISTS, VARIABLE, fingerprint

_SITE_PACKAGES = (*site.getsitepackages(), site.getusersitepackages())
_LIBRARIES = (*_SITE_PACKAGES, sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib"), PACKAGE)
_NOT_THE_USERS = tuple(f"{folder}/" for folder in (*_LIBRARIES, "/proc", "/sys", "/dev"))
# A call that comes through these is still the user's own.
_GO_BETWEENS = {"os", "glob", "pathlib", "genericpath", "posixpath", "collections", "_collections_abc", __name__}
# These open their first argument in C++ or Rust, which raises no audit event.
_NATIVE_READERS = [
    (safetensors, "safe_open"),
    (safetensors.numpy, "safe_open"),
    (safetensors.torch, "safe_open"),
    (torch, "from_file"),
    (torch.jit, "load"),
]


def is_users_file(name: str) -> bool:
    return name.startswith("/") and not name.startswith(_NOT_THE_USERS)


class SourceOnlyLoader(machinery.SourceFileLoader):
    """A `.pyc` counts as current after an edit that keeps the file's size and second."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


class Dependencies:
    """Each is fingerprinted before it is read, so that an edit made meanwhile leaves the stage stale."""

    def __init__(self) -> None:
        self._found: dict[str, str] = {}
        self._written: set[str] = set()
        self._watching = False
        sys.addaudithook(self._audit)
        sys.path_hooks.insert(0, self._finder)
        sys.path_importer_cache.clear()

    def fingerprints(self) -> dict[str, str]:
        """A file that the model writes is no input: it would be stale for ever."""
        return {key: state for key, state in self._found.items() if key.removeprefix(EXISTS) not in self._written}

    def add(self, path: object, kind: str = "") -> None:
        if isinstance(path, str | bytes | os.PathLike):
            self._add_key(kind + _name(path))

    def add_tree(self, path: Path) -> None:
        for entry in [path, *sorted(path.rglob("*"))]:
            self.add(entry)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with contextlib.ExitStack() as patches:
            for owner, name in _NATIVE_READERS:
                patches.enter_context(_before_call(owner, name, self._note_read))
            patches.enter_context(_before_call(os, "stat", self._note_presence))
            patches.enter_context(_before_call(type(os.environ), "__getitem__", self._note_variable))
            patches.enter_context(mock.patch.object(self, "_watching", True))
            yield

    @contextlib.contextmanager
    def watching_installed_packages(self) -> Iterator[None]:
        """Torch and its kin have their versions recorded. Any other package that the model imports is like its own."""
        known = {name.partition(".")[0] for name in sys.modules}
        yield
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if name.partition(".")[0] not in known and isinstance(file, str) and file.startswith(_SITE_PACKAGES):
                self.add(file)

    def _add_key(self, key: str) -> None:
        if key not in self._found:
            self._found[key] = ""  # hashing opens the file, which brings the audit hook back here
            watching, self._watching = self._watching, False
            self._found[key] = fingerprint(key)
            self._watching = watching

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._watching:
            return
        if event == "open" and not isinstance(arguments[0], int):
            if arguments[2] & (os.O_WRONLY | os.O_RDWR) and arguments[2] & (os.O_CREAT | os.O_TRUNC):
                self._written.add(_name(arguments[0]))
            elif not os.fsdecode(arguments[0]).endswith(".pyc"):
                self._note_read(arguments[0])
        # Every import lists folders too, and a new file in one of those is no reason to rebuild.
        elif event in ("os.listdir", "os.scandir") and _called_by_user(sys._getframe(1)):
            self.add(arguments[0] or ".")

    def _note_read(self, path: object) -> None:
        if isinstance(path, str | bytes | os.PathLike) and is_users_file(str(Path(os.fsdecode(path)).absolute())):
            self.add(path)

    def _note_presence(self, path: object) -> None:
        if self._watching and _called_by_user(sys._getframe(1)):
            self.add(path, EXISTS)

    def _note_variable(self, _environment: object, name: object) -> None:
        if self._watching and isinstance(name, str) and _called_by_user(sys._getframe(1)):
            self._add_key(VARIABLE + name)

    def _finder(self, folder: str) -> machinery.FileFinder:
        if not (is_users_file(f"{folder}/") and Path(folder).is_dir()):
            raise ImportError("left to the usual finders")
        extensions = (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES)
        finder = machinery.FileFinder(folder, extensions, (SourceOnlyLoader, machinery.SOURCE_SUFFIXES))
        find_spec = finder.find_spec

        def find_and_note(name: str, target: ModuleType | None = None) -> machinery.ModuleSpec | None:
            """A module that appears here later would be imported in place of the one found further on, or of none."""
            spec = find_spec(name, target)
            if self._watching:
                stem = Path(folder, name.rpartition(".")[2])
                for candidate in (stem.with_suffix(".py"), stem / "__init__.py"):
                    self.add(candidate, EXISTS)
                if spec:
                    self._add_key(f"{VARIABLE}PYTHONPATH")
                    self.add(spec.origin)
            return spec

        finder.find_spec = find_and_note  # type: ignore[method-assign, assignment]
        return finder


def _name(path: Any) -> str:
    return short_path(Path(os.fsdecode(path)).absolute())


def _called_by_user(frame: FrameType | None) -> bool:
    while frame and {name := frame.f_globals.get("__name__", ""), name.partition(".")[0]} & _GO_BETWEENS:
        frame = frame.f_back
    return frame is not None and is_users_file(frame.f_code.co_filename)


def _before_call(owner: Any, name: str, note: Callable[..., None]) -> contextlib.AbstractContextManager[Any]:
    """`note` gets as many of the leading arguments as it takes."""
    original, wanted = getattr(owner, name), note.__code__.co_argcount - 1

    @functools.wraps(original, updated=())
    def noting(*arguments: Any, **keywords: Any) -> Any:
        note(*[*arguments, *keywords.values()][:wanted])
        return original(*arguments, **keywords)

    return mock.patch.object(owner, name, noting)
