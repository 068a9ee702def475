"""A process that keeps torch imported, and forks for each job.

It never computes and never reads a request. So no model's state reaches the next, and no thread pool is forked.
"""

import gc
import os
import signal
import socket
import sys
import sysconfig
from pathlib import Path

from ptekiln.freshness.fingerprints import stamp
from ptekiln.jobs import child
from ptekiln.jobs.worker_client import IDENTITY_SIZE, identity

_STAGES = (
    *("frontend.capture", "frontend.lower", "frontend.host_run", "program.vela", "program.assemble"),
    *("execution.check", "firmware.codegen", "firmware.cmake", "execution.run", "program.bundle"),
)
_IDLE_SECONDS = 1800


def main(descriptor: int) -> None:
    with socket.socket(fileno=descriptor) as listener:
        listener.settimeout(float(os.environ.get("PTEKILN_WORKER_IDLE", _IDLE_SECONDS)))
        _serve(listener)
    os._exit(0)  # unloading torch takes a second


def _serve(listener: socket.socket) -> None:
    own_identity = identity(os.environ)
    for name in _STAGES:
        child.import_quickly(f"ptekiln.{name}")
    child.import_quickly("ptekiln.frontend.shortcuts").warm_up()
    gc.freeze()  # the collector would otherwise touch, and so copy, every page in each fork
    loaded = [file for module in list(sys.modules.values()) if isinstance(file := vars(module).get("__file__"), str)]
    installation = _installation(loaded)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # no zombies
    while True:
        try:
            connection, _ = listener.accept()
        except TimeoutError:
            return
        with connection:
            wanted = connection.recv(IDENTITY_SIZE, socket.MSG_WAITALL)
            if not wanted:
                continue
            if wanted != own_identity or _installation(loaded) != installation:
                listener.close()  # first, so that the caller's next try finds no worker and starts one
                return
            if os.fork() == 0:
                listener.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                os.setsid()
                child.main(connection.detach())


def _installation(loaded: list[str]) -> object:
    """Changes when a package is installed or removed, and when a file that was imported is written."""
    packages = {entry.name for entry in Path(sysconfig.get_path("purelib")).iterdir()} - {"__pycache__"}
    return packages, [stamp(file) for file in loaded if Path(file).is_absolute()]
