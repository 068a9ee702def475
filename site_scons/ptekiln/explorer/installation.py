"""Where Model Explorer's parts are. The extra has two of them, and the PTE adapter is installed on first use."""

import fcntl
import logging
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from ptekiln import files
from ptekiln.errors import KilnError

log = logging.getLogger(__name__)

PACKAGES = ("ai-edge-model-explorer", "tosa-adapter-model-explorer")
# tosa-tools pins an older flatbuffers, so these cannot go beside it. The adapter's other needs are in the extra.
PTE_ADAPTER = ("pte-adapter-model-explorer==0.2.0", "flatbuffers==26.12.11")


def web_app() -> Path:
    try:
        files.package_folder("tosa_adapter_model_explorer")
        return files.package_folder("model_explorer") / "web_app"
    except ModuleNotFoundError as error:
        raise KilnError(
            f"Model Explorer needs the Python package {error.name}, which is missing",
            "build with ./sconsw, or install ptekiln with its extra: pip install '.[explorer]'",
        ) from None


def pte_adapter() -> Path:
    """A folder to put first on Python's path. All of a user's builds share it."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    folder = cache / "ptekiln" / "_".join(PTE_ADAPTER).replace("==", "-")
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (folder.parent / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.is_dir():
                _install(folder)
    return folder


def _install(folder: Path) -> None:
    log.info("installing the PTE adapter")
    partial = folder.with_name(folder.name + files.PARTIAL)
    shutil.rmtree(partial, ignore_errors=True)
    # It is plain Python, whose metadata stops at 3.12.
    install = ["install", "--no-deps", "--only-binary=:all:", "--ignore-requires-python", *PTE_ADAPTER, "--target"]
    command = [sys.executable, "-m", "pip", "--disable-pip-version-check", *install, str(partial)]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    print(f"$ {shlex.join(command)}\n{result.stdout}")
    if result.returncode:
        raise KilnError(
            "pip could not install Model Explorer's PTE adapter",
            *result.stdout.strip().splitlines()[-2:],
            f"use visualize_tosa=1, or install it yourself: {shlex.join(['pip', *install, str(folder)])}",
        )
    partial.rename(folder)
    log.warning("installed Model Explorer's PTE adapter in %s", folder)
