"""The flags of ExecuTorch's `examples/arm/run.sh` and of its export script, as our variables."""

import difflib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ptekiln.errors import KilnError
from ptekiln.flags import split_flags


class Flag(NamedTuple):
    variable: str
    value: str | None = None  # for a switch


class Translation(NamedTuple):
    arguments: list[str]
    warnings: list[str]


def _same_name(valued: str, switches: str) -> dict[str, Flag]:
    flags = [*(Flag(name) for name in valued.split()), *(Flag(name, "1") for name in switches.split())]
    return {f"--{flag.variable}": flag for flag in flags}


RUN_SH_FLAGS = {
    **_same_name(
        "aot_arm_compiler_flags build_type config extra_build_flags memory_mode model_input output pte_placement "
        "select_ops_list system_config target toolchain",
        "bundleio etdump model_explorer perf_overlay qdq_fusion_op specify_ethosu_scratch visualize_pte visualize_tosa",
    ),
    "--build-dir": Flag("build_dir"),
    "--build_only": Flag("run", "0"),
    "--et_build_root": Flag("build_dir"),
    "--model_name": Flag("model"),
    "--no_delegate": Flag("delegate", "0"),
    "--no_quantize": Flag("quantize", "0"),
    "--portable_kernels": Flag("select_ops_list"),
    "--scratch-dir": Flag("scratch_dir"),
}

_EXPORT_SCRIPT_FLAGS = {
    **_same_name("config memory_mode model_input output system_config target", "bundleio delegate quantize"),
    "--calibration_data": Flag("calibration"),
    "--enable_qdq_fusion_pass": Flag("qdq_fusion_op", "1"),
    "--etrecord": Flag("etdump", "1"),
    "--intermediates": Flag("intermediates"),
    "--model_name": Flag("model"),
    "--non_strict_export": Flag("", "1"),  # which is how we always export
}
_SHORT_FORMS = {
    "-d": "--delegate",
    "-i": "--intermediates",
    "-m": "--model_name",
    "-o": "--output",
    "-q": "--quantize",
    "-t": "--target",
    "--intermediate": "--intermediates",  # as run.sh itself spells it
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
            raise KilnError(f"unknown flag '{given}'{hint}", f"run.sh's flags: {', '.join(sorted(RUN_SH_FLAGS))}")
        else:
            translated.append(word)
    warnings = ["--portable_kernels is deprecated: use --select_ops_list"] if "--portable_kernels" in seen else []
    return Translation(["run=1", *translated] if seen else translated, warnings)


def export_script_variables(flags: str, variables: Mapping[str, str]) -> dict[str, str]:
    """As in run.sh, a switch among these turns on what a flag of run.sh has turned off."""
    found, words = {}, iter(split_flags("aot_arm_compiler_flags", flags))
    for word in words:
        given = word.partition("=")[0]
        if not (flag := _EXPORT_SCRIPT_FLAGS.get(_SHORT_FORMS.get(given, given))):
            choices = ", ".join(sorted(_EXPORT_SCRIPT_FLAGS))
            raise KilnError(f"aot_arm_compiler_flags: {given} is not supported", f"these are: {choices}")
        variable, value = _read(flag, word, words)
        if flag.value is None and variables.get(variable, value) not in ("", value):
            raise KilnError(
                f"aot_arm_compiler_flags has {given} {value}, and {variable} is {variables[variable]}", "keep one"
            )
        found[variable] = value
    found.pop("", None)
    if (folder := found.pop("intermediates", None)) and not variables.get("output"):  # which gets the TOSA, too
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
