"""Vela's flags for one build, checked against its configuration file before anything runs."""

import configparser
import contextlib
import difflib
import importlib.util
import math
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ptekiln.errors import KilnError, choose
from ptekiln.files import read_text, short_path
from ptekiln.target import ARM_CONFIG, Target

# The firmware's layout and the checks rest on these, so they are not for `vela_flags` to set.
_OUR_FLAGS = {
    "--accelerator-config": "use target=",
    "--config": "use config=",
    "--system-config": "use system_config=",
    "--memory-mode": "use memory_mode=",
    **dict.fromkeys(["--output-format", "--output-dir", "--cop-format", "--separate-io-regions"], "ptekiln sets it"),
}

_COMMENT = re.compile(r"(^|\s)[;#].*")
_MEMORIES = ("Sram", "Dram", "OnChipFlash", "OffChipFlash")
_TIMINGS = ("clock_scale", "ports_used", "burst_length", "read_latency", "write_latency", "max_reads", "max_writes")
_NAME_KEYS = {f"axi{port}_port": _MEMORIES for port in (0, 1)} | {
    f"{use}_mem_area": ("Axi0", "Axi1") for use in ("const", "arena", "cache")
}
_NUMBER_KEYS = ["core_clock", "arena_cache_size", *(f"{m}_{timing}".lower() for m in _MEMORIES for timing in _TIMINGS)]


@dataclass(frozen=True)
class VelaSettings:
    flags: tuple[str, ...]
    weights_in_sram: bool  # as Vela assumes for its estimates


def arm_config_path() -> Path:
    package = importlib.util.find_spec("ethosu")
    if not package or not package.submodule_search_locations:
        raise KilnError("the Python package ethos-u-vela is missing", "run ./sconsw, or install ptekiln with pip")
    return Path(next(iter(package.submodule_search_locations)), "config_files", ARM_CONFIG)


def plain_config(path: Path) -> str:
    """Without a byte order mark, carriage returns, stray blanks or comments."""
    return "".join(f"{_COMMENT.sub('', line).strip()}\n" for line in read_text(path).splitlines())


def resolve_settings(
    target: Target,
    config: Path,
    config_name: str,
    system_config: str | None,
    memory_mode: str | None,
    extra_flags: str | Sequence[str],
) -> VelaSettings:
    ini = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        ini.read_string(plain_config(config), short_path(config))
    except configparser.Error as error:
        raise KilnError(f"config is not a Vela configuration file: {' '.join(str(error).split())[:300]}") from None
    system_name, system = _section(ini, "System_Config", system_config or target.system_config, config_name)
    mode_name, mode = _section(ini, "Memory_Mode", memory_mode or target.memory_mode, config_name)

    if (family := re.search(r"u[568]5(?!\d)", system_name.lower())) and family[0] not in target.family:
        raise KilnError(f"system_config {system_name} is for the Ethos-{family[0].upper()}, not {target.name}")
    weights, arena, cache = (mode.get(f"{use}_mem_area", "axi0").lower() for use in ("const", "arena", "cache"))
    if arena != cache:
        raise KilnError(
            f"memory_mode {mode_name} keeps a cache apart from the arena, which {target.name} cannot do",
            "choose a mode with the same arena_mem_area and cache_mem_area, such as Shared_Sram",
        )
    flags = (*_checked(extra_flags), *target.flags_for(config_name, system_name, mode_name))
    return VelaSettings(flags, weights_in_sram=system.get(f"{weights}_port", "sram").lower() == "sram")


def _section(ini: configparser.ConfigParser, kind: str, given: str, file: str) -> tuple[str, dict[str, str]]:
    """Its proper name, and its keys with those that it inherits."""
    names = [section.partition(".")[2] for section in ini.sections() if section.startswith(f"{kind}.")]
    if not names:
        raise KilnError(f"{file} has no [{kind}.NAME] section")
    name = choose(kind.lower(), given, names)
    chain = [f"{kind}.{name}"]
    while parent := ini[chain[-1]].get("inherit"):
        if parent in chain or parent not in ini:
            fault = "leads back to it" if parent in chain else "does not exist"
            raise KilnError(f"{file}: [{chain[-1]}] inherits from {parent}, which {fault}")
        chain.append(parent)
    for section in chain:
        for key, value in ini[section].items():
            if problem := _problem(key, value):
                raise KilnError(f"{file}: in [{section}], {problem}")
    return name, {key: value for section in reversed(chain) for key, value in ini[section].items()}


def _problem(key: str, value: str) -> str | None:
    """Vela ignores a key that it does not know, and falls back on a clock of 1 Hz."""
    if key in _NAME_KEYS:
        return None if value in _NAME_KEYS[key] else f"{key} is '{value}'; choose from: {', '.join(_NAME_KEYS[key])}"
    if key in _NUMBER_KEYS:
        with contextlib.suppress(ValueError):
            if 0 < float(value) < math.inf or (float(value) == 0 and "clock" not in key):
                return None
        return f"{key} is '{value}', and must be a positive number"
    nearest = difflib.get_close_matches(key, [*_NAME_KEYS, *_NUMBER_KEYS, "inherit"], n=1, cutoff=0.85)
    return f"there is no key '{key}'; did you mean '{nearest[0]}'?" if nearest and key not in nearest else None


def _checked(given: str | Sequence[str]) -> list[str]:
    try:
        flags = shlex.split(given) if isinstance(given, str) else list(given)
    except ValueError as error:
        raise KilnError(f"vela_flags cannot be {given}: {error}") from None
    for name in (flag.partition("=")[0] for flag in flags if flag.startswith("--")):
        for ours, advice in _OUR_FLAGS.items():
            if ours.startswith(name):  # Vela takes any prefix of a flag
                raise KilnError(f"vela_flags cannot hold {name}: {advice}")
    return flags
