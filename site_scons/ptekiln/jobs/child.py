"""The child's side of a job: read the request, call the stage, send back what happens."""

import importlib
import json
import logging
import os
import pickle
import signal
import sys
import threading
import traceback
from typing import TextIO

from ptekiln.errors import KilnError, describe_os_error


class _Messages(logging.Handler):
    def __init__(self, pipe: TextIO) -> None:
        super().__init__()
        self._pipe = pipe

    def emit(self, record: logging.LogRecord) -> None:
        self.send("warning" if record.levelno >= logging.WARNING else "progress", record.getMessage())

    def send(self, kind: str, text: str) -> None:
        print(json.dumps([kind, text]), file=self._pipe, flush=True)


def main() -> None:
    messages = _Messages(os.fdopen(int(sys.argv[2]), "w"))
    del sys.argv[1:]  # a model file may parse its arguments
    logger = logging.getLogger("ptekiln")
    logger.setLevel(logging.INFO)
    logger.addHandler(messages)
    logger.propagate = False

    function, arguments = pickle.load(sys.stdin.buffer)
    _die_with_parent()
    module, name = function.split(":")
    try:
        outcome = "done", getattr(importlib.import_module(module), name)(**arguments)
    except KilnError as error:
        if error.__cause__:
            traceback.print_exception(error.__cause__)
        outcome = "error", str(error)
    except OSError as error:
        traceback.print_exc()
        outcome = "error", describe_os_error(error)
    except Exception:
        outcome = "error", f"this is a bug in ptekiln\n{traceback.format_exc()}"
    messages.send(*outcome)
    os._exit(0)  # unloading torch takes a second


def _die_with_parent() -> None:
    """The parent holds our standard input open for as long as it lives, however it ends."""
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
