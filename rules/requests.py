"""The command line's variables, as the keywords of each builder."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import SCons.Script

from ptekiln.console import console
from ptekiln.errors import KilnError, choose
from ptekiln.execution.fvp_models import builtin_board_for
from ptekiln.firmware.board import HOST
from ptekiln.rules import arguments, tensors
from ptekiln.rules.boards import find_board
from ptekiln.rules.budget import declare_budget
from ptekiln.rules.elf import declare_elf_check
from ptekiln.rules.firmware import declare_firmware
from ptekiln.rules.library import declare_library, declare_sources
from ptekiln.rules.model import declare_model
from ptekiln.rules.program import declare_program
from ptekiln.rules.run import EXECUTORS, IGNORED
from ptekiln.rules.summary import wants_report
from ptekiln.target import ARM_CONFIG, DEFAULT_TARGET, HostTarget, Target, find_target
from ptekiln.weights_source import named_source

Values: TypeAlias = Mapping[str, str]
Keywords: TypeAlias = dict[str, object]

_FOR_NPUS = ("system_config", "memory_mode", "config", "vela_flags", "board", "pte_placement", "toolchain")
_FOR_IMAGES = (
    "elf",
    "board",
    "target",
    "map",
    "scratch",
    "run",
    "timeout",
    "check",
    "executor",
    "build_dir",
    "summary",
)
# Softmax stays in float on the CPU, so that the suite covers that path too.
_SUITE: dict[str, dict[str, str]] = {
    "softmax": {"delegate": "0", "quantize": "0"},
    **{name: {} for name in ("add", "qadd", "qadd2", "qops", "mv2")},
}


@dataclass(frozen=True)
class Request:
    """One model on one target. None stands for a builder that is not called."""

    model: Keywords
    pte: Keywords
    library: Keywords | None
    sources: Keywords | None
    firmware: Keywords | None
    run: Keywords | None
    budget: Keywords | None
    profile: Keywords | None
    tune: Keywords | None = None
    rivals: Sequence[Keywords] = ()  # the programs for the other targets that a search chooses among


@dataclass(frozen=True)
class ImageRequest:
    """An ELF of the user's own."""

    elf: Path
    check: Keywords | None
    run: Keywords | None


def model_requests(values: Values, build_dir: Path) -> list[Request]:
    if asked_for(values, ("etdump_values", "etdump_buffer", "etdump_log")):
        values = {"etdump": "1", **values}
    if arguments.boolean("perf_overlay", values.get("perf_overlay", "0")):
        values = {"profile": "1", **values}  # so that an FVP keeps its counters
    names = (name.lower() if arguments.is_bare_name(name) else name for name in split(values.get("model", "")))
    models = {name: {} for name in names} if "model" in values else _SUITE
    targets = list(dict.fromkeys(map(find_target, split(values.get("target") or _boards_target(values)))))
    if not models or not targets:
        raise KilnError("model and target must each name at least one")
    arguments.boolean("specify_ethosu_scratch", values.get("specify_ethosu_scratch", "0"))
    if not any(isinstance(target, Target) for target in targets):
        warn_of_idle(values, _FOR_NPUS, "with no Ethos-U target")
    elif HOST in (values.get("executor", "").lower(), values.get("board", "").lower()):
        warn_of_idle(values, ("toolchain", "scratch_dir"), "on the host")
    warn_of_idle(values, ("map", "scratch"), "without elf=")

    model, builds = keywords(values, declare_model) | {"build_dir": build_dir}, len(models) * len(targets)
    run, (library, sources) = run_keywords(values, builds), _library_keywords(values, builds)
    # A board is given to learn whether the model fits it, which takes our firmware.
    links = run is not None or "board" in values or not (library or sources)
    return [
        Request(
            model | {"model": _keyword("model", name)},
            {**defaults, **keywords(values, declare_program), "target": target.name},
            library,
            sources,
            _firmware_keywords(values, target, runs=run is not None) if links else None,
            run,
            _budget_keywords(values),
            _profile_keywords(values, builds),
        )
        for name, defaults in models.items()
        for target in targets
    ]


def image_request(values: Values, build_dir: Path) -> ImageRequest:
    if others := [name for name in values if name not in _FOR_IMAGES]:
        raise KilnError(f"elf= is linked already, so it cannot take {', '.join(others)}", "leave that out")
    check = keywords(values, declare_elf_check) | {"build_dir": build_dir}
    run: Keywords = {name: values[name] for name in ("timeout", "executor") if name in values}
    is_checked, runs = (arguments.boolean(name, values.get(name, "1")) for name in ("check", "run"))
    if not (is_checked or runs):
        raise KilnError("with check=0, there is nothing to do with elf=", "add run=1")
    run |= {} if is_checked else {name: check[name] for name in ("board", "target", "build_dir") if name in check}
    return ImageRequest(typed(values["elf"]), check if is_checked else None, run if runs else None)


def keywords(values: Values, declare: Callable[..., object]) -> Keywords:
    """A builder's keywords have the variables' names."""
    return {name: _keyword(name, values[name]) for name in declare.__kwdefaults__ or () if name in values}


def run_keywords(values: Values, builds: int) -> Keywords | None:
    plain = ("executor", "profile", "remote", "output_max_element_count", "atol", "rtol", "benchmark")
    run: Keywords = {name: values[name] for name in plain if name in values}
    if "timeout" in values:
        run["timeout"] = arguments.seconds("timeout", values["timeout"])
    for name in values.keys() & {"input", "expected_output"}:
        items = tensors.from_command_line(split(values[name]), typed)
        run[name] = [IGNORED if isinstance(item, Path) and item.name.lower() == IGNORED else item for item in items]
    if "expected_output" not in values:
        warn_of_idle(values, ("atol", "rtol"), "without expected_output")
    if "outputs" in values:
        routes = [item.strip() for item in values["outputs"].split(",")]
        if builds > 1 and any(item.startswith("@") for item in routes):
            raise KilnError(f"each of the {builds} runs would overwrite the same file", "append with +, or run one")
        run["outputs"] = [item[0] + str(typed(item[1:])) if item.startswith(("@", "+")) else item for item in routes]
    if arguments.boolean("run", values["run"]):
        return run
    if "expected_output" in values:  # to exit with 0 would look like a match
        raise KilnError("expected_output is compared with a run's outputs", "add run=1")
    warn_of_idle(values, ("input", "outputs", "remote"), "without run=1")
    return None


def asked_for(values: Values, variables: Sequence[str]) -> list[str]:
    """Those that are not switched off. A variable stands for its family too, as etdump does for etdump_log."""
    given = (name for name, value in values.items() if value.lower() not in ("0", "no", "false", "off"))
    return [name for name in given if name in variables or name.partition("_")[0] in variables]


def warn_of_idle(values: Values, variables: Sequence[str], because: str) -> None:
    if idle := [name for name in variables if name in values]:
        console.print(f"warning: {because}, {' and '.join(idle)} will not be used", error=True)


def split(text: str) -> list[str]:
    if text and os.path.lexists(typed(text)):  # a comma in a file's own name
        return [text]
    return [item.strip() for item in text.split(",") if item.strip()]


def typed(name: str) -> Path:
    """A file is relative to where the command was typed."""
    return arguments.location(name if name.startswith("~") else Path(SCons.Script.GetLaunchDir(), name))


def _boards_target(values: Values) -> str:
    board = values.get("board", HOST)
    is_file = not arguments.is_bare_name(board)
    return (find_board(typed(board)).board.npu_target if is_file else None) or DEFAULT_TARGET


def _firmware_keywords(values: Values, target: Target | HostTarget, *, runs: bool) -> Keywords | None:
    """The executor chooses the default board, so that `run` itself never relinks."""
    firmware = keywords(values, declare_firmware)
    executor = choose("executor", values.get("executor", "qemu"), EXECUTORS)
    if runs:  # the run asks for its iterations. Without one, the image itself must
        firmware.pop("benchmark", None)
    if isinstance(target, HostTarget):
        return {name: value for name, value in firmware.items() if name not in _FOR_NPUS} if runs else None
    return {"board": {"fvp": builtin_board_for(target), HOST: HOST}.get(executor)} | firmware


def _library_keywords(values: Values, builds: int) -> list[Keywords | None]:
    forms: dict[str, Callable[..., object]] = {"library": declare_library, "sources": declare_sources}
    if not (asked := [form for form in forms if form in values]):
        warn_of_idle(values, ("sections", "driver"), "without library= or sources=")
    elif builds > 1 and "," in values.get("model", ","):
        raise KilnError(f"{asked[0]}={values[asked[0]]} names one model's functions", "give one model")
    elif values.get("runtime", "lite").lower() != "lite":
        raise KilnError(f"{asked[0]}= is built on lite", "leave runtime out")
    if "library" not in asked:
        warn_of_idle(values, ("cc", "cflags", "compile"), "without library=")
    return [keywords(values, forms[form]) | {"name": values[form]} if form in asked else None for form in forms]


def _budget_keywords(values: Values) -> Keywords | None:
    if "baseline" not in values:
        warn_of_idle(values, ("max_growth",), "without baseline=")
    elif "summary" in values and typed(values["summary"]).resolve() == typed(values["baseline"]).resolve():
        raise KilnError("summary would overwrite the baseline, even after a failure", "leave one of them out")
    budget = keywords(values, declare_budget)
    return budget if budget.keys() - {"max_growth"} else None


def _profile_keywords(values: Values, builds: int) -> Keywords | None:
    captured: Keywords = {name: typed(values[name]) for name in ("etdump_log", "pmu_trace") if name in values}
    if captured and builds > 1:
        raise KilnError(f"{' and '.join(captured)} can describe one build, and there are {builds}", "name one model")
    profile, etdump = (arguments.boolean(name, values.get(name, "0")) for name in ("profile", "etdump"))
    is_wanted = profile or etdump or captured or wants_report(values.get("report"))
    return {"etdump": etdump, **captured} if is_wanted else None


def _keyword(variable: str, value: str) -> object:
    match variable:
        case "model" | "board":
            return value if arguments.is_bare_name(value) else typed(value)
        case "weights":
            return named_source(value) or typed(value)
        case "config":
            return value if value == ARM_CONFIG else typed(value)
        case "launcher":
            return str(typed(value)) if "/" in value else value
        case "etdump_values" | "select_ops_list" | "skip_repairs" | "scratch":
            return split(value)
        case "calibration" | "model_input":
            return tensors.from_command_line(split(value), typed)
        case "depends" | "kernels":
            return [typed(name) for name in split(value)]
        case "cache" | "scratch_dir" | "executorch_prefix" | "baseline" | "map":
            return typed(value)
    return value
