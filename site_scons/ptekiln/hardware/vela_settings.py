"""One build's memory system, resolved from Vela's configuration file before anything runs."""

import configparser
import contextlib
import difflib
import functools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ptekiln.base.errors import KilnError, choose, concerning
from ptekiln.base.files import package_folder, short_path, write
from ptekiln.base.flags import flag_values
from ptekiln.base.settings_text import read_settings
from ptekiln.hardware.bus_timing import BusTiming, executorch_timings, timing_of
from ptekiln.hardware.targets import ARM_CONFIG, Npu

# The firmware's layout and the checks rest on these, so they are not for `vela_flags` to set.
_OUR_FLAGS = {
    "--accelerator-config": "use target=",
    "--config": "use config=",
    "--system-config": "use system_config=",
    "--memory-mode": "use memory_mode=",
    **dict.fromkeys(["--output-format", "--output-dir", "--cop-format", "--separate-io-regions"], "ptekiln sets it"),
    "--debug-force-legacy-core": "ptekiln cannot read that compiler's tables; run Vela yourself, and give its .tflite",
}

_MOST_ANCESTORS = 32
_COMMENT = re.compile(r"(^|\s)[;#].*")
_MEMORIES = ("Sram", "Dram", "OnChipFlash", "OffChipFlash")
_TIMINGS = ("clock_scale", "ports_used", "burst_length", "read_latency", "write_latency", "max_reads", "max_writes")
_NAME_KEYS = {f"axi{port}_port": _MEMORIES for port in (0, 1)} | {
    f"{use}_mem_area": ("Axi0", "Axi1") for use in ("const", "arena", "cache")
}
_NUMBER_KEYS = ["core_clock", "arena_cache_size", *(f"{m}_{timing}".lower() for m in _MEMORIES for timing in _TIMINGS)]


class Area(NamedTuple):
    port: str  # axi0 or axi1
    memory: str  # what Vela assumes behind it


@dataclass(frozen=True)
class VelaSettings:
    system_config: str
    memory_mode: str
    flags: tuple[str, ...]
    weights: Area
    scratch: Area
    cache: Area | None  # the fast scratch, if it is apart from scratch
    cache_size: int | None
    timings: tuple[BusTiming, ...]  # by port

    @property
    def ports(self) -> tuple[str, ...]:
        """Of the weights, scratch and fast scratch."""
        return tuple(area.port for area in (self.weights, self.scratch, self.cache or self.scratch))


def arm_config_path() -> Path:
    try:
        return package_folder("ethosu") / "config_files" / ARM_CONFIG
    except ModuleNotFoundError:
        advice = "run ./sconsw, or install ptekiln with pip"
        raise KilnError("the Python package ethos-u-vela is missing", advice) from None


def restate_for_vela(config: Path, flags: Sequence[str], restated: Path) -> list[str]:
    """Write the chosen sections as we understood them, and return the flags that select them.

    Vela has two readers of such files, and one silently drops names and keys that the other takes.
    """
    ini, given, lines = _read(config), flag_values(flags), []
    own = {"--config": str(restated)}
    for kind, flag in [("System_Config", "--system-config"), ("Memory_Mode", "--memory-mode")]:
        keys = _section(ini, kind, given[flag], config.name)[1]
        keys = _defaults(kind, keys) | keys
        own[flag] = re.sub(r"\W", "_", given[flag], flags=re.ASCII)
        lines += [f"[{kind}.{own[flag]}]", *(f"{_spelt(key)}={keys[key]}" for key in keys if key != "inherit")]
    write(restated, "\n".join([*lines, ""]))
    return [f"{name}={own[name]}" if (name := flag.partition("=")[0]) in own else flag for flag in flags]


def _defaults(kind: str, keys: Mapping[str, str]) -> dict[str, str]:
    """Vela takes a memory for absent unless some key names it."""
    if kind == "Memory_Mode":
        return {f"{use}_mem_area": "Axi0" for use in ("const", "arena", "cache")}
    ports = {key: keys.get(key, "Sram") for key in ("axi0_port", "axi1_port")}
    return ports | {f"{memory.lower()}_clock_scale": "1.0" for memory in ports.values()}


def _spelt(key: str) -> str:
    prefix, _, rest = key.partition("_")
    return next((f"{memory}_{rest}" for memory in _MEMORIES if memory.lower() == prefix), key)


def _read(config: Path) -> configparser.ConfigParser:
    return _parsed(read_settings(config, "#;"), short_path(config))


@functools.cache  # a sweep asks for the same file hundreds of times
def _parsed(text: str, name: str) -> configparser.ConfigParser:
    ini = configparser.ConfigParser(interpolation=None, strict=False)
    lines = [_COMMENT.sub("", line).strip() for line in text.splitlines()]
    try:
        ini.read_file(lines, name)
    except configparser.Error as error:
        raise KilnError(f"config is not a Vela configuration file: {' '.join(str(error).split())[:300]}") from None
    return ini


def resolve_settings(
    target: Npu,
    config: Path,
    config_name: str,
    system_config: str | None,
    memory_mode: str | None,
    extra_flags: Sequence[str],
) -> VelaSettings:
    ini = _read(config)
    for kind, asked, usual in [
        ("System_Config", system_config, target.system_config),
        ("Memory_Mode", memory_mode, target.memory_mode),
    ]:
        if not asked and (names := _names(ini, kind)) and usual.lower() not in map(str.lower, names):
            lack = f"{config_name} lacks {usual}, the default {kind.lower()} of {target.name}"
            raise KilnError(lack, f"choose from: {', '.join(names)}", option="config")
    systems, system = _section(ini, "System_Config", system_config or target.system_config, config_name)
    modes, mode = _section(ini, "Memory_Mode", memory_mode or target.memory_mode, config_name)
    system_name, mode_name = systems[0], modes[0]

    # Only a name tells the family. A vendor's own name may inherit from one of Arm's.
    family = next((match[0] for name in systems if (match := re.search(r"u[568]5(?!\d)", name.lower()))), "")
    if family not in target.family:
        own = [name for name in _names(ini, "System_Config") if target.family[-3:] in name.lower()]
        advice = f"choose from: {', '.join(own)}" if own else "choose another config"
        raise KilnError(
            f"system_config {system_name} is for the Ethos-{family.upper()}, not {target.name}",
            advice,
            option="system_config",
        )
    weights, scratch, cache = _areas(system, mode)
    if problem := _unusable(target, scratch, cache):
        fitting = _usable_modes(ini, target, system, config_name)
        advice = f"with {system_name}, choose from: {', '.join(fitting)}" if fitting else "choose another system_config"
        raise KilnError(f"memory_mode {mode_name} {problem}", advice, option="memory_mode")

    has_cache = cache.port != scratch.port
    known = executorch_timings(system_name, has_cache=has_cache) if config_name == ARM_CONFIG else None
    return VelaSettings(
        system_name,
        mode_name,
        (*_checked(extra_flags), *target.flags_for(config_name, system_name, mode_name)),
        weights,
        scratch,
        cache if has_cache else None,
        int(float(mode["arena_cache_size"])) if "arena_cache_size" in mode else None,
        known or tuple(timing_of(system.get(f"axi{port}_port", "Sram"), system) for port in (0, 1)),
    )


def has_section(config: Path, kind: str, name: str) -> bool:
    return name.strip().lower() in map(str.lower, _names(_read(config), kind))


def distinct_modes(target: Npu, config: Path, settings: VelaSettings) -> list[str]:
    """One usable memory mode for each way to spread things over the ports, starting with that of `settings`."""
    ini = _read(config)
    by_areas: dict[tuple[Area, ...], str] = {}
    system = _section(ini, "System_Config", settings.system_config, config.name)[1]
    for name in [settings.memory_mode, *_usable_modes(ini, target, system, config.name)]:
        by_areas.setdefault(tuple(_areas(system, _section(ini, "Memory_Mode", name, config.name)[1])), name)
    return list(by_areas.values())


def _areas(system: Mapping[str, str], mode: Mapping[str, str]) -> list[Area]:
    ports = (mode.get(f"{use}_mem_area", "axi0").lower() for use in ("const", "arena", "cache"))
    return [Area(port, system.get(f"{port}_port", "Sram")) for port in ports]


def _unusable(target: Npu, scratch: Area, cache: Area) -> str | None:
    for use, area in {"arena": scratch, "cache": cache}.items():
        if "Flash" in area.memory:
            return f"keeps the {use} in {area.memory}, which the NPU cannot write"
        if area.port == "axi1" and target.family == "ethos-u55":
            return f"keeps the {use} on Axi1, which an Ethos-U55 can only read"
    return None


def _usable_modes(ini: configparser.ConfigParser, target: Npu, system: Mapping[str, str], file: str) -> list[str]:
    usable = []
    for name in _names(ini, "Memory_Mode"):
        with contextlib.suppress(KilnError):
            if not _unusable(target, *_areas(system, _section(ini, "Memory_Mode", name, file)[1])[1:]):
                usable.append(name)
    return usable


def _names(ini: configparser.ConfigParser, kind: str) -> list[str]:
    return [section.partition(".")[2] for section in ini.sections() if section.startswith(f"{kind}.")]


def _section(ini: configparser.ConfigParser, kind: str, given: str, file: str) -> tuple[list[str], dict[str, str]]:
    """Its proper name and its ancestors', and its keys with those that it inherits."""
    if not (names := _names(ini, kind)):
        raise KilnError(f"{file} has no [{kind}.NAME] section")
    with concerning(kind.lower()):
        name = choose(kind.lower(), given, names)
    chain = [f"{kind}.{name}"]
    while parent := ini[chain[-1]].get("inherit"):
        if parent in chain or parent not in ini:
            fault = "leads back to it" if parent in chain else "does not exist"
            raise KilnError(f"{file}: [{chain[-1]}] inherits from {parent}, which {fault}")
        if len(chain) > _MOST_ANCESTORS:
            raise KilnError(f"{file}: [{chain[0]}] inherits through more than {_MOST_ANCESTORS} sections")
        chain.append(parent)
    for section in chain:
        for key, value in ini[section].items():
            if problem := _problem(key, value):
                raise KilnError(f"{file}: in [{section}], {problem}")
    keys = {key: value for section in reversed(chain) for key, value in ini[section].items()}
    return [section.partition(".")[2] for section in chain], keys


@functools.cache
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


def _checked(flags: Sequence[str]) -> Sequence[str]:
    for name in (flag.partition("=")[0] for flag in flags if flag.startswith("--")):
        for ours, advice in _OUR_FLAGS.items():
            if ours.startswith(name):  # Vela takes any prefix of a flag
                raise KilnError(f"vela_flags cannot hold {name}: {advice}", option="vela_flags")
    return flags
