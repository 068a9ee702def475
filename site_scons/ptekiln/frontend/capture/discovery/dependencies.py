"""Gather what the user's code reads, each with its fingerprint."""

import ast
import contextlib
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

from ptekiln.base import files, fingerprints
from ptekiln.base.fingerprints import (
    ABSENT,
    CONTENT,
    EXISTS,
    MATCHES,
    OF_PATHS,
    STATUS,
    UNFOLLOWED,
    VARIABLE,
    fingerprint,
    of_text,
)
from ptekiln.base.patterns import matching_files
from ptekiln.frontend.capture.discovery.hooks import Hooks
from ptekiln.frontend.capture.discovery.owners import SITE_PACKAGES, is_users_file
from ptekiln.frontend.capture.discovery.system_calls import MADE, WRITABLE, is_on_disk
from ptekiln.frontend.capture.discovery.tracer import start_tracer

_open: list["Dependencies"] = []


@contextlib.contextmanager
def unwatched() -> Iterator[None]:
    """For what we read ourselves, amid the model's code."""
    with _open[-1].looking_away() if _open else contextlib.nullcontext():
        yield


class Dependencies:
    """Each is fingerprinted before it is read, so that an edit made meanwhile leaves the stage stale."""

    def __init__(self) -> None:
        self._top, self._variables = Path.cwd(), dict(os.environ)  # the model may change either
        self._found: dict[tuple[str, str], str] = {}  # by kind and absolute name
        self._made: set[str] = set()
        self._writable: set[str] = set()
        self._own_work: set[tuple[str, str]] = set()  # what it found only after it had made that
        self._is_on = False
        self._distracted: set[int] = set()  # threads
        self._lock = threading.RLock()
        self._hooks, self._closing = Hooks(self), contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._tracer = self._closing.enter_context(contextlib.closing(start_tracer()))
        for patch in self._hooks.patches():
            self._closing.enter_context(patch)
        sys.addaudithook(self._audit)
        _open.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _open.remove(self)
        self._closing.close()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        self._is_on = True
        self._tracer.switch(is_on=True)
        try:
            yield
        finally:
            self._tracer.switch(is_on=False)
            self._is_on = False

    @contextlib.contextmanager
    def watching_installed_packages(self) -> Iterator[None]:
        """Torch and its kin have their versions recorded. Any other package that the model imports is like its own."""
        known = {name.partition(".")[0] for name in sys.modules}
        yield
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if name.partition(".")[0] not in known and isinstance(file, str) and file.startswith(SITE_PACKAGES):
                self.note(CONTENT, file)

    @property
    def is_watching(self) -> bool:
        return self._is_on and threading.get_ident() not in self._distracted

    @contextlib.contextmanager
    def looking_away(self) -> Iterator[None]:
        if not self.is_watching:
            yield
            return
        self._distracted.add(threading.get_ident())
        self._tracer.switch(is_on=False)
        try:
            yield
        finally:
            self._tracer.switch(is_on=True)
            self._distracted.remove(threading.get_ident())

    def note(self, kind: str, name: str) -> None:
        if (kind, name) not in self._found:
            with self.looking_away():  # taking a fingerprint reads, too
                self._catch_up()
                self._keep(kind, name, fingerprint(kind + name, self._variables))

    def note_path(self, kind: str, path: str) -> None:
        with self.looking_away():
            if path and is_on_disk(name := str(Path(path).absolute())):
                self.note(kind, name)

    def declare(self, entries: Iterable[Path]) -> list[Path]:
        """Files, folders and patterns. Returns those that match nothing."""
        unmatched = []
        for entry in entries:
            self.note(MATCHES, str(entry))
            for path in (matched := matching_files(entry)):
                self.note(CONTENT, str(path))
            if not matched:
                unmatched.append(entry)
        return unmatched

    def fingerprints(self) -> dict[str, str]:
        result = {}
        for (kind, name), state in self._states().items():
            result[kind + (files.short_path(Path(name), self._top) if kind in OF_PATHS else name)] = state
        return result

    def code_digest(self) -> str:
        """Stands for what the model's functions compute. It ignores comments, formatting and where the files are."""
        found = self._states()
        if fingerprints.unfollowed(kind + name for kind, name in found):
            return os.urandom(32).hex()  # they may compute something else each time
        states = (
            _syntax_digest(Path(name)) or state if kind == CONTENT and name.endswith(".py") else state
            for (kind, name), state in found.items()
            if kind != EXISTS or not name.endswith(".py")  # the search for modules, which differs between machines
            if (kind, name) != (VARIABLE, "PYTHONPATH")
        )
        return of_text(" ".join(states))

    def _states(self) -> dict[tuple[str, str], str]:
        """A file that the model made and then read, such as a download, counts as the model left it."""
        self._catch_up()
        found = dict(self._found)
        if self._tracer.has_ended() and not fingerprints.unfollowed(kind + name for kind, name in found):
            found[UNFOLLOWED, "the process that follows the model has died"] = ""
        read_back = {name for _, name in self._own_work}
        for (kind, name), before in list(found.items()):
            if (kind, name) in self._own_work or (name in read_back and before == ABSENT):
                found[kind, name] = fingerprint(kind + name)
                if not os.path.lexists(name):  # it was temporary
                    del found[kind, name]
            elif (name in self._made or name in self._writable) and (now := fingerprint(kind + name)) != before:
                found[kind, name] = now  # or a watch would never rest
                found[UNFOLLOWED, f"the model changed {Path(name).name} after reading it"] = ""
        return found

    def _catch_up(self) -> None:
        with self._lock:
            for kind, name, state in self._tracer.new_events():
                if kind == MADE:
                    self._made.add(name)
                elif kind == WRITABLE:
                    self._writable.add(name)
                elif not (kind == STATUS and self._leads_here(name)):  # as SQLite does, in C
                    self._keep(kind, name, state)

    def _keep(self, kind: str, name: str, state: str) -> None:
        if (kind, name) not in self._found and not (kind == EXISTS and self._leads_here(name)):
            self._found[kind, name] = state
            if name in self._made:
                self._own_work.add((kind, name))

    def _leads_here(self, folder: str) -> bool:
        """Resolving a path asks about each folder on the way."""
        return self._top.is_relative_to(folder)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self.is_watching:
            self._hooks.audit(event, arguments)


def _syntax_digest(path: Path) -> str | None:
    try:
        return of_text(ast.dump(ast.parse(path.read_bytes()))) if is_users_file(str(path)) else None
    except (OSError, SyntaxError, ValueError):
        return None
