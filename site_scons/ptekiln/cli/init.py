"""`ptekiln init`: the digits example as a project of the user's own, trained and ready to build."""

import argparse
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ptekiln.base.console import console
from ptekiln.base.errors import KilnError
from ptekiln.base.files import PACKAGE

_FILES = {
    "digits.py": "the model: a small network that reads handwritten digits",
    "train.py": "trains it, and saves its weights and samples in data/",
    "unbalance.py": "saves weights that int8 ruins, to see a check fail",
    "SConstruct": "builds the model into a library, and links the firmware",
    "firmware/main.c": "calls the model",
    "firmware/startup.c": "start-up code for the simulated board",
    "firmware/link.ld": "that board's memory",
    ".gitignore": "keeps what is built out of git",
}
_MEASURE = "model=digits.py calibration=data/calibration.npy dataset=data/test.npy labels=data/labels.npy run=1"


def init(arguments: Sequence[str]) -> int:
    """Returns the exit status."""
    parser = argparse.ArgumentParser("ptekiln init", description="Write a small project, and train its model.")
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), help="where (default: the current folder)")
    folder = parser.parse_args(arguments).folder
    try:
        _write(folder)
        _train(folder)
    except (KilnError, OSError) as error:
        console.error(error)
        return 2
    except KeyboardInterrupt:
        return 130
    print("\nNext, from the folder where you called this:", *_next_steps(folder), sep="\n  ")
    print("The tutorial, docs/tutorial.md in ptekiln's repository, goes on from there.")
    return 0


def _write(folder: Path) -> None:
    names = [name for name in _FILES if name != ".gitignore" or not (folder / name).exists()]
    if file := next((path for path in (folder, folder / "firmware") if path.exists() and not path.is_dir()), None):
        raise KilnError(f"{file} is a file where a folder belongs, so nothing was written", "name a new folder")
    if taken := [name for name in (*names, "data") if (folder / name).exists() or (folder / name).is_symlink()]:
        raise KilnError(f"{folder / taken[0]} exists already, so nothing was written", "name a new folder")
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(PACKAGE / "starter" / name, folder / name)
        print(f"  {name:<19} {_FILES[name]}")


def _train(folder: Path) -> None:
    print("\nRunning train.py, which takes a few seconds...", flush=True)
    if subprocess.run([sys.executable, "train.py"], cwd=folder, check=False).returncode:
        raise KilnError("train.py failed, as shown above", f"the project is written: run it again in {folder}")


def _next_steps(folder: Path) -> list[str]:
    steps, programs = [], Path(sys.executable).parent
    if shutil.which("ptekiln") != str(programs / "ptekiln") and (programs / "ptekiln").exists():
        activate, exported = f"source {shlex.quote(str(programs / 'activate'))}", shlex.quote(str(programs))
        steps.append(activate if (programs / "activate").exists() else f'export PATH={exported}:"$PATH"')
    if folder != Path():
        steps.append(f"cd {shlex.quote(str(folder))}")
    return [*steps, f"ptekiln {_MEASURE}", "scons run"]
