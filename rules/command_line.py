"""What our own SConstruct needs besides the DSL: its variables, and a build folder to itself."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import SCons.Errors
import SCons.Script

from ptekiln.console import console
from ptekiln.errors import KilnError, choose
from ptekiln.execution.fvp_models import builtin_board_for
from ptekiln.firmware.board import HOST
from ptekiln.firmware.protocol import MAX_ITERATIONS
from ptekiln.rules import arguments, tensors
from ptekiln.rules.action import is_building
from ptekiln.rules.firmware import declare_firmware
from ptekiln.rules.model import declare_model
from ptekiln.rules.program import declare_program
from ptekiln.rules.run import EXECUTORS, IGNORED
from ptekiln.rules.signatures import keep_signatures_in
from ptekiln.rules.stage import actions_behind
from ptekiln.rules.variables import VARIABLES, help_text, read_variables
from ptekiln.rules.workspace import claim
from ptekiln.target import ARM_CONFIG, HostTarget, Target, find_target
from ptekiln.weights_source import named_source

_FOR_NPUS = ("system_config", "memory_mode", "config", "vela_flags", "board", "pte_placement", "toolchain")
_FOLDERS = ("calibration", "depends", "input", "model_input")  # the variables that may name one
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
    firmware: dict[str, object] | None
    run: dict[str, object] | None


@dataclass(frozen=True)
class CommandLine:
    requests: list[Request]
    output: Path | None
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
        if values.get("worker", "").lower() == "stop":
            _stop_worker()
        watching = arguments.boolean("watch", values.get("watch", "0")) and is_building()
        is_timed = arguments.whole_number("benchmark", values.get("benchmark", "0"), MAX_ITERATIONS)
        values.setdefault("run", "1" if watching or is_timed else "0")
        build_dir = _typed(values.get("build_dir", VARIABLES["build_dir"].default))
        output, summary = (_typed(values[name]) if name in values else None for name in ("output", "summary"))
        yield CommandLine(_requests(values, build_dir), output, summary)
        if watching:
            _watch(values, summary)
        if is_building() or (SCons.Script.GetOption("clean") and build_dir.is_dir()):
            claim(build_dir)  # before SCons reads its signatures, or the build that ends last would erase the other's
        keep_signatures_in(build_dir)
    except (KilnError, SCons.Errors.StopError, OSError) as error:
        # The DSL names the SConstruct's line, which tells nothing to someone who typed a variable.
        console.error(error.__cause__ if isinstance(error, SCons.Errors.StopError) else error)
        os._exit(2)  # skips the summary of a build that never began


def _stop_worker() -> None:
    from ptekiln.jobs import worker_client  # a no-op should not pay for importing these

    print("stopped the worker" if worker_client.stop() else "no worker is running")
    sys.exit(0)


def _watch(values: dict[str, str], summary: Path | None) -> None:
    from ptekiln.rules.watch import watch

    given = (_typed(name.removeprefix("@")) for variable in _FOLDERS for name in _split(values.get(variable, "")))
    folders = [path for path in given if os.path.isdir(path)]  # noqa: PTH112  (which takes a literal too long for a name)
    watch(actions_behind(SCons.Script.DEFAULT_TARGETS), folders, [f"run={values['run']}"], summary)


def _requests(values: dict[str, str], build_dir: Path) -> list[Request]:
    names = (name.lower() if arguments.is_bare_name(name) else name for name in _split(values.get("model", "")))
    models = {name: {} for name in names} if "model" in values else _SUITE
    targets = list(dict.fromkeys(map(find_target, _split(values.get("target", VARIABLES["target"].default)))))
    if not models or not targets:
        raise KilnError("model and target must each name at least one")
    arguments.boolean("specify_ethosu_scratch", values.get("specify_ethosu_scratch", "0"))
    if not any(isinstance(target, Target) for target in targets):
        _warn_of_idle(values, _FOR_NPUS, "with no Ethos-U target")
    elif HOST in (values.get("executor", "").lower(), values.get("board", "").lower()):
        _warn_of_idle(values, ("toolchain", "scratch_dir"), "on the host")

    model = _keywords(values, declare_model) | {"build_dir": build_dir}
    run = _run_keywords(values, len(models) * len(targets))
    return [
        Request(
            model | {"model": _keyword("model", name)},
            {**defaults, **_keywords(values, declare_program), "target": target.name},
            _firmware_keywords(values, target, runs=run is not None),
            run,
        )
        for name, defaults in models.items()
        for target in targets
    ]


def _keywords(values: dict[str, str], declare: Callable[..., object]) -> dict[str, object]:
    """A builder's keywords have the variables' names."""
    return {name: _keyword(name, values[name]) for name in declare.__kwdefaults__ or () if name in values}


def _firmware_keywords(values: dict[str, str], target: Target | HostTarget, *, runs: bool) -> dict[str, object] | None:
    """The executor chooses the default board, so that `run` itself never relinks."""
    keywords, executor = (
        _keywords(values, declare_firmware),
        choose("executor", values.get("executor", "qemu"), EXECUTORS),
    )
    if runs:  # the run asks for its iterations. Without one, the image itself must
        keywords.pop("benchmark", None)
    if isinstance(target, HostTarget):
        return {name: value for name, value in keywords.items() if name not in _FOR_NPUS} if runs else None
    return {"board": {"fvp": builtin_board_for(target), HOST: HOST}.get(executor)} | keywords


def _warn_of_idle(values: dict[str, str], variables: Sequence[str], because: str) -> None:
    if idle := [name for name in variables if name in values]:
        console.print(f"warning: {because}, {' and '.join(idle)} will not be used", error=True)


def _keyword(variable: str, value: str) -> object:
    """A file is relative to where the command was typed."""
    match variable:
        case "model" | "board":
            return value if arguments.is_bare_name(value) else _typed(value)
        case "weights":
            return named_source(value) or _typed(value)
        case "config":
            return value if value == ARM_CONFIG else _typed(value)
        case "launcher":
            return str(_typed(value)) if "/" in value else value
        case "select_ops_list" | "skip_repairs":
            return _split(value)
        case "calibration" | "model_input":
            return tensors.from_command_line(_split(value), _typed)
        case "depends" | "kernels":
            return [_typed(name) for name in _split(value)]
        case "cache" | "scratch_dir" | "executorch_prefix":
            return _typed(value)
    return value


def _run_keywords(values: dict[str, str], builds: int) -> dict[str, object] | None:
    plain = ("executor", "remote", "output_max_element_count", "atol", "rtol", "benchmark")
    run: dict[str, object] = {name: values[name] for name in plain if name in values}
    if "timeout" in values:
        run["timeout"] = arguments.seconds("timeout", values["timeout"])
    for name in values.keys() & {"input", "expected_output"}:
        items = tensors.from_command_line(_split(values[name]), _typed)
        run[name] = [IGNORED if isinstance(item, Path) and item.name.lower() == IGNORED else item for item in items]
    if "expected_output" not in values:
        _warn_of_idle(values, ("atol", "rtol"), "without expected_output")
    if "outputs" in values:
        routes = [item.strip() for item in values["outputs"].split(",")]
        if builds > 1 and any(item.startswith("@") for item in routes):
            raise KilnError(f"each of the {builds} runs would overwrite the same file", "append with +, or run one")
        run["outputs"] = [item[0] + str(_typed(item[1:])) if item.startswith(("@", "+")) else item for item in routes]
    if arguments.boolean("run", values["run"]):
        return run
    if "expected_output" in values:  # to exit with 0 would look like a match
        raise KilnError("expected_output is compared with a run's outputs", "add run=1")
    _warn_of_idle(values, ("input", "outputs", "remote"), "without run=1")
    return None


def _split(text: str) -> list[str]:
    if text and os.path.lexists(_typed(text)):  # a comma in a file's own name
        return [text]
    return [item.strip() for item in text.split(",") if item.strip()]


def _typed(name: str) -> Path:
    return arguments.location(name if name.startswith("~") else Path(SCons.Script.GetLaunchDir(), name))
