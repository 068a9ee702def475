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
from ptekiln.rules.action import Action, action_of

_POLL_SECONDS = 0.1


def watch(
    actions: Sequence[Action], folders: Sequence[Path], variables: Sequence[str], summary: Path | None
) -> NoReturn:
    """Each build is a new SCons, so none inherits another's graph or its failure."""
    for ending in (signal.SIGINT, signal.SIGTERM):  # a shell's background job starts with the first one ignored
        signal.signal(ending, signal.default_int_handler)
    sources = [node.abspath for action in actions for node in action.sources if not action_of(node)]
    lists = [Path(action.discovered.abspath) for action in actions if action.discovered]
    last_good: dict[int, Any] = {}
    with contextlib.suppress(KeyboardInterrupt), tempfile.TemporaryDirectory(prefix="ptekiln-") as temporary:
        summary = summary or Path(temporary, "summary.json")
        while True:
            # Taken before the build, so that a save during it starts another.
            in_folders = (str(path) for folder in folders for path in files.walk(folder))
            seen = _snapshot([*sources, *in_folders, *_discovered(lists)])
            for index, build in enumerate(_build([*variables, "watch=0"], summary)):
                if "memory" in build or (build["board"] == HOST and "cpu_operators" in build):
                    if index in last_good:
                        console.print(table.describe_change(last_good[index], build))
                    last_good[index] = build
            seen = _discovered(lists) | seen
            console.print("\nwatching for changes; Ctrl-C ends this")
            console.print(f"\n{_wait_for_change(seen)}")
    os._exit(0)  # this process built nothing, and has no summary to give


def _build(variables: Sequence[str], summary: Path) -> list[Any]:
    before = stamp(summary)
    command = [sys.executable, *sys.orig_argv[1:], *variables, f"summary={summary}"]
    with subprocess.Popen(command, cwd=SCons.Script.GetLaunchDir()) as build:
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


def _discovered(lists: Sequence[Path]) -> dict[str, str]:
    found: dict[str, str] = {}
    for path in lists:
        with contextlib.suppress(OSError, ValueError):
            found |= files.read_json(path)
    return found
