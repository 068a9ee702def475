"""The command line's `name=value` words, as settings."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from ptekiln.base.errors import KilnError, choose
from ptekiln.cli.run_sh import export_script_variables
from ptekiln.options.option import Setting
from ptekiln.options.sources import Typed, Written
from ptekiln.options.table import VARIABLES, CommandOptions

Settings: TypeAlias = dict[str, Setting[Any]]


def read_variables(given: Iterable[tuple[str, str]], folder: Path) -> Settings:
    """As in make, the last value wins. `folder` is where the command was typed."""
    values = {name: value.strip() for name, value in given}
    settings = _as_settings(values, folder)
    if flags := CommandOptions(settings).aot_arm_compiler_flags:
        settings |= _as_settings(export_script_variables(flags, values), folder)
    for setting in settings.values():
        if setting.option.is_always_parsed:
            setting.parse()
    return settings


def each_of(setting: Setting[Any]) -> list[Setting[Any]]:
    """For a variable whose comma list stands for several builds."""
    assert setting.written
    setting.is_used = True
    return [Setting(setting.option, item) for item in setting.written.items()]


def _as_settings(values: Mapping[str, str], folder: Path) -> Settings:
    for name in values:
        if name not in VARIABLES:
            in_lower_case = choose("variable", name, VARIABLES, listed_by="ptekiln help all")
            raise KilnError(f"unknown variable '{name}'; did you mean '{in_lower_case}'?")
    return {
        name: Setting(VARIABLES[name], Written(name, value, Typed(folder)))
        for name, value in values.items()
        if value or VARIABLES[name].takes_empty
    }
