"""What our own SConstruct needs besides the DSL: its variables, and a build folder to itself."""

import contextlib
import fcntl
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import SCons.Errors
import SCons.SConsign
import SCons.Script

from ptekiln.errors import KilnError
from ptekiln.rules import arguments
from ptekiln.rules.model import build_folder, is_builtin_name
from ptekiln.rules.stage import console
from ptekiln.rules.variables import VARIABLES, help_text, read_variables
from ptekiln.weights_source import named_source

# Softmax stays in float on the CPU, so that the suite covers that path too.
_SUITE: dict[str, dict[str, str]] = {
    "softmax": {"delegate": "0", "quantize": "0"},
    **{name: {} for name in ("add", "qadd", "qadd2", "qops", "mv2")},
}


@dataclass(frozen=True)
class Request:
    """One model on one target, as the keywords of each builder."""

    model: dict[str, object]
    pte: dict[str, object]
    run: dict[str, object] | None


@dataclass(frozen=True)
class CommandLine:
    requests: list[Request]
    summary: Path | None


@contextlib.contextmanager
def command_line() -> Iterator[CommandLine]:
    """A mistake, here or in the block, ends the build with a plain message."""
    SCons.Script.SetOption("no_progress", True)
    if SCons.Script.GetOption("help"):
        print(f"{help_text()}\n\nSCons's own options, such as -j, -k, -n and -c, are listed by -H.")
        sys.exit(0)
    try:
        values = read_variables(SCons.Script.ARGLIST)
        build_dir = _typed(values.get("build_dir", VARIABLES["build_dir"].default))
        yield CommandLine(_requests(values, build_dir), _typed(values["summary"]) if "summary" in values else None)
        _claim(Path(build_folder(build_dir).abspath))
    except (KilnError, SCons.Errors.StopError, OSError) as error:
        # The DSL names the SConstruct's line, which tells nothing to someone who typed a variable.
        console.error(error.__cause__ if isinstance(error, SCons.Errors.StopError) else error)
        os._exit(2)  # skips the summary of a build that never began


def _requests(values: dict[str, str], build_dir: Path) -> list[Request]:
    models = {name: {} for name in _split(values["model"])} if "model" in values else _SUITE
    targets = _split(values.get("target", VARIABLES["target"].default).lower())
    if not models or not targets:
        raise KilnError("model and target must each name at least one")

    model: dict[str, object] = {"build_dir": build_dir}
    if weights := values.get("weights"):
        model["weights"] = named_source(weights) or _typed(weights)
    if calibration := values.get("calibration"):
        model["calibration"] = [_typed(name) for name in _split(calibration, unique=False)]
    pte: dict[str, str] = {
        name: values[name] for name in ("delegate", "quantize", "vela_flags", "check") if name in values
    }
    run = _run_keywords(values, len(models) * len(targets))
    return [
        Request(
            model={"model": name if is_builtin_name(name) else _typed(name), **model},
            pte={"target": target, **defaults, **pte},
            run=run,
        )
        for name, defaults in models.items()
        for target in dict.fromkeys(targets)
    ]


def _run_keywords(values: dict[str, str], builds: int) -> dict[str, object] | None:
    run: dict[str, object] = {}
    if "timeout" in values:
        run["timeout"] = arguments.seconds("timeout", values["timeout"])
    if "input" in values:
        run["input"] = [_typed(name.removeprefix("@")) for name in _split(values["input"], unique=False)]
    if "outputs" in values:
        items = [item.strip() for item in values["outputs"].split(",")]
        if builds > 1 and any(item.startswith("@") for item in items):
            raise KilnError(f"each of the {builds} runs would overwrite the same file", "append with +, or run one")
        run["outputs"] = [item[0] + str(_typed(item[1:])) if item.startswith(("@", "+")) else item for item in items]
    if arguments.boolean("run", values.get("run", VARIABLES["run"].default)):
        return run
    if idle := [name for name in ("input", "outputs") if name in run]:
        console.print(f"warning: without run=1, {' and '.join(idle)} will not be used", error=True)
    return None


def _split(text: str, *, unique: bool = True) -> list[str]:
    if _typed(text).exists():  # a comma in a file's own name
        return [text]
    items = [item.strip() for item in text.split(",") if item.strip()]
    return list(dict.fromkeys(items)) if unique else items


def _typed(name: str) -> Path:
    return Path(os.path.normpath(Path(SCons.Script.GetLaunchDir(), Path(name).expanduser())))


def _claim(build_dir: Path) -> None:
    """Two builds in one folder would erase each other's records. The lock goes when this process does."""
    if build_dir.is_dir() or not (SCons.Script.GetOption("no_exec") or SCons.Script.GetOption("question")):
        build_dir.mkdir(parents=True, exist_ok=True)
        lock = os.open(build_dir / ".lock", os.O_CREAT | os.O_RDWR, 0o666)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            console.print(f"waiting for the other build in {build_dir} to end", error=True)
            fcntl.flock(lock, fcntl.LOCK_EX)
    SCons.SConsign.File(str(build_dir / ".sconsign"))
