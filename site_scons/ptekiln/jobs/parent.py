"""Start a stage in a child process and follow it to its end."""

import contextlib
import json
import os
import pickle
import select
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Protocol

from ptekiln.errors import KilnError
from ptekiln.files import PACKAGE

_TICK_SECONDS = 0.1
# Finds this very package, installed or not, without showing the child the package's neighbours first.
_BOOTSTRAP = "import sys; sys.path.insert(0, sys.argv[1]); import ptekiln.jobs.child as c; del sys.path[0]; c.main()"


class Listener(Protocol):
    def progress(self, step: str) -> None: ...
    def warning(self, text: str) -> None: ...
    def tick(self) -> None: ...


class Interrupted(Exception):
    pass


def run_job(
    function: str, arguments: Mapping[str, object], log: Path, listener: Listener, interrupted: Callable[[], bool]
) -> str:
    """Call `module:function`, and return its note."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with _child(log) as (process, messages):
        assert process.stdin
        with contextlib.suppress(BrokenPipeError):  # a child that died at once is reported below
            process.stdin.write(pickle.dumps((function, dict(arguments))))
        for kind, text in _follow(process, messages):
            if interrupted():
                raise Interrupted
            match kind:
                case "done":
                    return text
                case "error":
                    raise KilnError(text)
                case "progress":
                    listener.progress(text)
                case "warning":
                    listener.warning(text)
            listener.tick()
        status = process.wait()
    if status == -signal.SIGKILL:
        raise KilnError("the stage was killed", "the system does that when memory runs out: try fewer jobs (-j)")
    ending = f"signal {signal.Signals(-status).name}" if status < 0 else f"exit status {status}"
    raise KilnError(f"the stage ended early, with {ending}", *log.read_text(errors="replace").splitlines()[-10:])


@contextlib.contextmanager
def _child(log: Path) -> Iterator[tuple["subprocess.Popen[bytes]", int]]:
    """The child leads a process group, so that whatever it starts can be ended with it."""
    messages, messages_in_child = os.pipe()
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(os.close, messages)
        with log.open("wb") as output, os.fdopen(messages_in_child):
            process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-c", _BOOTSTRAP, str(PACKAGE.parent), str(messages_in_child)],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                pass_fds=[messages_in_child],
                start_new_session=True,
                env=os.environ | {"PYTHONHASHSEED": "0"},  # the order of TOSA operators depends on it
            )
        cleanup.enter_context(process)
        try:
            yield process, messages
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def _follow(process: "subprocess.Popen[bytes]", messages: int) -> Iterator[tuple[str, str]]:
    """The child's messages, with an empty one whenever it is silent for a moment."""
    pending = b""
    while True:
        ended = process.poll() is not None
        if not select.select([messages], [], [], _TICK_SECONDS)[0]:
            if ended:  # a process that it forked still holds the pipe
                return
            yield "", ""
            continue
        if not (received := os.read(messages, 1 << 16)):
            return
        *lines, pending = (pending + received).split(b"\n")
        for line in lines:
            kind, text = json.loads(line)
            yield kind, text
