"""The flags of ExecuTorch's `examples/arm/run.sh` and of its export script, as our variables."""

import difflib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ptekiln.base.errors import KilnError
from ptekiln.options.option import Option
from ptekiln.options.table import VARIABLES


class Flag(NamedTuple):
    variable: str
    value: str | None = None  # for a switch


class Translation(NamedTuple):
    arguments: list[str]
    warnings: list[str]


def _flags(spellings: Callable[[Option[Any]], str]) -> dict[str, Flag]:
    written = ((row.name, flag.partition("=")) for row in VARIABLES.values() for flag in spellings(row).split())
    return {name: Flag(variable, value if is_switch else None) for variable, (name, is_switch, value) in written}


RUN_SH_FLAGS = _flags(lambda row: row.run_sh)

_INTERMEDIATES = "intermediates"  # which is no variable: it stands for `output`, unless that is given
_EXPORT_SCRIPT_FLAGS = {
    **_flags(lambda row: row.export_script),
    **dict.fromkeys(["--intermediates", "--intermediate", "-i"], Flag(_INTERMEDIATES)),  # run.sh itself drops the s
    "--non_strict_export": Flag("", "1"),  # which is how we always export
}


def translate(arguments: Sequence[str], scons_options: Collection[str]) -> Translation:
    """With any flag of run.sh, the build runs unless told otherwise, as run.sh does."""
    by_spelling = {name.replace("_", "-"): name for name in RUN_SH_FLAGS}
    translated, seen, words = [], [], iter(arguments)
    for word in words:
        given = word.partition("=")[0]
        if name := by_spelling.get(given.replace("_", "-")):
            seen.append(name)
            translated.append("=".join(_read(RUN_SH_FLAGS[name], word, words)))
        elif given.startswith("--") and not any(option.startswith(given) for option in scons_options):
            nearest = difflib.get_close_matches(given, [*RUN_SH_FLAGS, *scons_options], n=1)
            hint = f"; did you mean '{nearest[0]}'?" if nearest else ""
            raise KilnError(
                f"unknown flag '{given}'{hint}", "variables are written name=value; ptekiln help all lists them"
            )
        else:
            translated.append(word)
    warnings = ["--portable_kernels is deprecated: use --select_ops_list"] if "--portable_kernels" in seen else []
    return Translation(["run=1", *translated] if seen else translated, warnings)


def export_script_variables(flags: Sequence[str], variables: Mapping[str, str]) -> dict[str, str]:
    """As in run.sh, a switch among these turns on what a flag of run.sh has turned off."""
    found, words = {}, iter(flags)
    for word in words:
        given = word.partition("=")[0]
        if not (flag := _EXPORT_SCRIPT_FLAGS.get(given)):
            choices = ", ".join(sorted(_EXPORT_SCRIPT_FLAGS))
            raise KilnError(f"aot_arm_compiler_flags: {given} is not supported", f"these are: {choices}")
        variable, value = _read(flag, word, words)
        if flag.value is None and variables.get(variable, value) not in ("", value):
            raise KilnError(
                f"aot_arm_compiler_flags has {given} {value}, and {variable} is {variables[variable]}", "keep one"
            )
        found[variable] = value
    found.pop("", None)
    if (folder := found.pop(_INTERMEDIATES, None)) and not variables.get("output"):  # which gets the TOSA, too
        found.setdefault("output", folder)
    if variables.get("quantize", "").lower() == "a16w8":
        found.pop("quantize", None)
    return found


def _read(flag: Flag, word: str, following: Iterator[str]) -> tuple[str, str]:
    name, equals, value = word.partition("=")
    if flag.value is not None:
        if equals:
            raise KilnError(f"{name} takes no value", f"leave it out, or use the variable: {flag.variable}=...")
        return flag.variable, flag.value
    if not equals:
        value = next(following, "")
        if not value or (value.startswith("-") and not flag.variable.endswith("_flags")):
            raise KilnError(f"{name} needs a value", f"write it as {name}=VALUE")
    return flag.variable, value
