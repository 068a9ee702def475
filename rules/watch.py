"""`watch=1`: build again whenever something that the build read is saved."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import SCons.Script

from ptekiln import files, table
from ptekiln.console import console
from ptekiln.firmware.board import HOST
from ptekiln.freshness.fingerprints import fingerprint, first_change, stamp
from ptekiln.rules.action import action_of
from ptekiln.rules.stage import actions_behind
from ptekiln.rules.variables import WATCHERS_LISTING

_POLL_SECONDS = 0.1


def watch(folders: Sequence[Path], variables: Sequence[str], summary: Path | None) -> NoReturn:
    """Each build is a new SCons, so none inherits another's graph or its failure."""
    for ending in (signal.SIGINT, signal.SIGTERM):  # a shell's background job starts with the first one ignored
        signal.signal(ending, signal.default_int_handler)
    last_good: dict[str, Any] = {}
    with contextlib.suppress(KeyboardInterrupt), tempfile.TemporaryDirectory(prefix="ptekiln-") as temporary:
        summary, listing = summary or Path(temporary, "summary.json"), Path(temporary, "inputs.json")
        list_inputs(listing)
        while True:
            # Taken before the build, so that a save during it starts another.
            seen = _snapshot([*_inputs(listing), *(str(path) for folder in folders for path in files.walk(folder))])
            for build in _build([*variables, "watch=0"], summary, listing):
                if "memory" in build or (build["board"] == HOST and "cpu_operators" in build):
                    if earlier := last_good.get(table.title_of(build)):
                        console.print(table.describe_change(earlier, build))
                    last_good[table.title_of(build)] = build
            seen = _inputs(listing) | seen
            console.print("\nwatching for changes; Ctrl-C ends this")
            console.print(f"\n{_wait_for_change(seen)}")
    os._exit(0)  # this process built nothing, and has no summary to give


def list_inputs(listing: Path) -> None:
    """Each build does so for the watcher, because an edit to a configuration can name other files."""
    actions = actions_behind(SCons.Script.DEFAULT_TARGETS)
    sources = _snapshot(node.abspath for action in actions for node in action.sources if not action_of(node))
    lists = [action.discovered.abspath for action in actions if action.discovered and action.label != "OUTPUT"]
    files.write_json(listing, {"sources": sources, "lists": lists})


def _build(variables: Sequence[str], summary: Path, listing: Path) -> list[Any]:
    before = stamp(summary)
    command = [sys.executable, *sys.orig_argv[1:], *variables, f"summary={summary}"]
    environment = os.environ | {WATCHERS_LISTING: str(listing)}
    with subprocess.Popen(command, cwd=SCons.Script.GetLaunchDir(), env=environment) as build:
        try:
            build.wait()
        finally:
            build.terminate()
    return list(files.read_json(summary)["builds"]) if summary.is_file() and stamp(summary) != before else []


def _wait_for_change(seen: dict[str, str]) -> str:
    while not (change := first_change(seen)):
        time.sleep(_POLL_SECONDS)
    while True:  # an editor may save in several steps
        seen = _snapshot(seen)
        time.sleep(_POLL_SECONDS)
        if not first_change(seen):
            return change


def _snapshot(keys: Iterable[str]) -> dict[str, str]:
    return {key: fingerprint(key) for key in keys}


def _inputs(listing: Path) -> dict[str, str]:
    """With their fingerprints, as the last build saw them."""
    listed = files.read_json(listing)
    found = dict(listed["sources"])
    for path in listed["lists"]:
        with contextlib.suppress(OSError, ValueError):
            found |= files.read_json(Path(path))
    return found
