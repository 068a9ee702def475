"""`scheduler=ADDRESS`: which stages go to the Dask cluster, and what they take with them."""

import contextlib
import functools
import importlib.util
import os
import re
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import SCons.Script
import SCons.Util
from SCons.Node import Node
from SCons.Node.FS import File

from ptekiln.console import StageLine, console
from ptekiln.errors import KilnError
from ptekiln.units import format_size

if TYPE_CHECKING:
    from ptekiln.rules.action import Action

_HEAVY = ("LOWER", "VELA", "CHECK")
_JOBS = 32
_MAX_BYTES = 1 << 30  # the scheduler holds a stage's inputs in memory until it is done
_ADDRESS = re.compile(r"((tcp|tls|wss?)://)?([\w.-]+|\[[\da-fA-F:.]+\]):(?P<port>\d{1,5})", re.ASCII)
_cores = threading.Semaphore(os.cpu_count() or 1)


def checked_address(scheduler: object) -> str:
    if not ((match := _ADDRESS.fullmatch(address := str(scheduler).strip())) and 0 < int(match["port"]) < 1 << 16):
        raise KilnError(
            f"scheduler cannot be '{scheduler}'", "give the address that `dask scheduler` prints, as tcp://HOST:PORT"
        )
    if not importlib.util.find_spec("distributed"):
        raise KilnError(
            "scheduler needs the Python package distributed, which is missing",
            "build with ./sconsw, or install ptekiln with its extra: pip install '.[cluster]'",
        )
    return address


def keep_cluster_busy() -> None:
    """For our own command line: the rules in a user's SConstruct may not be safe to run at once. A -j still wins."""
    SCons.Script.SetOption("num_jobs", _JOBS)


@contextlib.contextmanager
def free_core(line: StageLine) -> Iterator[None]:
    """With a cluster, -j is sized for that. The stages that stay here take turns on this machine's cores."""
    line.progress("waiting for a free core")
    while not _cores.acquire(timeout=0.1):
        line.tick()
    try:
        line.progress("starting")
        yield
    finally:
        _cores.release()


def run_remotely(address: str, action: "Action", arguments: Mapping[str, object], line: StageLine) -> str | None:
    """Returns the stage's note, or None if it has to run here."""
    if action.label not in _HEAVY or _is_bound_here(action):
        return None
    from ptekiln.jobs.cluster import Job, run_on_cluster
    from ptekiln.jobs.model_files import Immovable
    from ptekiln.jobs.parcel import files_at

    inputs = [node for node in (*action.sources, *_values(action)) if isinstance(node, Node)]
    inputs = [node for node in inputs if node not in action.outputs]
    try:
        reads = [*files_at(Path(node.abspath) for node in inputs), *_model_files(action)]
        if (size := sum(path.stat().st_size for path in set(reads) if path.is_file())) > _MAX_BYTES:
            raise Immovable(f"it reads {format_size(size)}, and the limit is {format_size(_MAX_BYTES)}")
    except Immovable as reason:
        line.warning(f"{action.label} runs here, and not on the cluster: {reason}")
        return None
    if SCons.Script.GetOption("num_jobs") == 1:
        _warn_of_one_job()
    outputs = [Path(node.abspath) for node in action.outputs]
    job = Job(action.function, arguments, reads, outputs, action.packages, action.log)
    return run_on_cluster(address, job, line)


def _is_bound_here(action: "Action") -> bool:
    """Nobody knows beforehand what it reads, if it is given a bare path or finds files by itself."""
    names_a_place = any(isinstance(value, Path | functools.partial) for value in _values(action))
    return bool(names_a_place or action.discovered or action.always or action.ask)


def _model_files(action: "Action") -> list[Path]:
    from ptekiln.jobs.model_files import model_files

    exported = action.arguments.get("exported")
    if not (isinstance(exported, File) and action.function.startswith("ptekiln.frontend.")):  # only torch loads it
        return []
    capture = exported.attributes.ptekiln_action
    source = capture.arguments["source"]
    source = Path(source.abspath) if isinstance(source, Node) else source
    return model_files(Path(exported.abspath), source, Path(capture.discovered.abspath))


def _values(action: "Action") -> list[object]:
    return list(SCons.Util.flatten(list(action.arguments.values())))


@functools.cache
def _warn_of_one_job() -> None:
    console.print(f"warning: the cluster gets one stage at a time; -j{_JOBS} sends it {_JOBS}", error=True)
