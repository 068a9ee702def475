"""Run a model file: always from its source, and noting every file of the user's that it reads."""

import contextlib
import importlib.machinery as machinery
import importlib.util
import os
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any

from ptekiln.errors import KilnError, summarize
from ptekiln.files import PACKAGE, short_path
from ptekiln.trace import Trace

_MODULE_NAME = "ptekiln_model"
_LIBRARIES = [
    *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
    site.getusersitepackages(),
    *site.getsitepackages(),
    str(PACKAGE),
    "/proc",
    "/sys",
    "/dev",
]
_FOLDER_WALKERS = {"os", "glob", "pathlib"}


def import_model_file(path: Path) -> ModuleType:
    """As `python path` would, it can import the modules beside it."""
    sys.path.insert(0, str(path.parent))
    sys.path_hooks.insert(0, _source_only_finder)
    sys.path_importer_cache.clear()
    spec = importlib.util.spec_from_file_location(_MODULE_NAME, path, loader=_SourceOnlyLoader(_MODULE_NAME, str(path)))
    assert spec and spec.loader
    module = sys.modules[_MODULE_NAME] = importlib.util.module_from_spec(spec)
    with blamed_on_model(f"cannot load {short_path(path)}"):
        spec.loader.exec_module(module)
    return module


@contextlib.contextmanager
def blamed_on_model(what: str) -> Iterator[None]:
    """Report an exception with the user's own lines. The whole traceback goes to the log."""
    try:
        yield
    except KilnError:
        raise
    except (Exception, SystemExit) as error:
        lines = [
            (frame.filename, frame.lineno, frame.line)
            for frame in traceback.extract_tb(error.__traceback__)
            if _is_users(frame.filename)
        ]
        if isinstance(error, SyntaxError) and error.filename:
            lines.append((error.filename, error.lineno, (error.text or "").strip()))
        places = [f"{short_path(Path(file))}:{number}: {text}" for file, number, text in lines[-5:]]
        raise KilnError(f"{what}: {summarize(error)}", *places) from error


@contextlib.contextmanager
def tracing(trace: Trace) -> Iterator[None]:
    """Files opened from C or Rust raise no audit event, and so are not seen."""
    active = True
    written: set[Path] = set()

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if not active or event not in ("open", "os.listdir", "os.scandir") or isinstance(arguments[0], int):
            return
        path = Path(os.fsdecode(arguments[0] or ".")).absolute()
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            written.add(path)
        elif _is_users(str(path)) and (event == "open" or _listed_by_user(sys._getframe(1))):
            trace.add(path)

    sys.addaudithook(hook)
    try:
        yield
    finally:
        active = False  # a hook cannot be removed
        for path in written:
            trace.discard(path)


def _is_users(filename: str) -> bool:
    path = Path(filename)
    return path.is_absolute() and not any(path.is_relative_to(library) for library in _LIBRARIES)


def _listed_by_user(frame: FrameType | None) -> bool:
    """Every import lists the model's folder too, and a new file there is no reason to rebuild."""
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _FOLDER_WALKERS:
        frame = frame.f_back
    return frame is not None and _is_users(frame.f_code.co_filename)


class _SourceOnlyLoader(machinery.SourceFileLoader):
    """A `.pyc` counts as current after an edit that keeps the file's size and second."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


def _source_only_finder(folder: str) -> machinery.FileFinder:
    if not (_is_users(folder) and Path(folder).is_dir()):
        raise ImportError("left to the usual finders")
    return machinery.FileFinder(
        folder,
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (_SourceOnlyLoader, machinery.SOURCE_SUFFIXES),
    )
