"""Add the DSL to an environment."""

import inspect
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import SCons.Errors

from ptekiln.errors import KilnError, choose
from ptekiln.files import short_path
from ptekiln.rules.budget import declare_budget
from ptekiln.rules.cmake_project import declare_cmake_project
from ptekiln.rules.configs import declare_configs
from ptekiln.rules.elf import declare_elf_check
from ptekiln.rules.explorer import declare_explorer
from ptekiln.rules.firmware import declare_firmware
from ptekiln.rules.library import declare_library, declare_sources
from ptekiln.rules.model import declare_model
from ptekiln.rules.output import declare_output
from ptekiln.rules.profile import declare_profile
from ptekiln.rules.program import declare_program
from ptekiln.rules.run import declare_run
from ptekiln.rules.summary import declare_summary
from ptekiln.rules.tune import declare_search

_METHODS: dict[str, Callable[..., object]] = {
    "Model": declare_model,
    "Pte": declare_program,
    "Firmware": declare_firmware,
    "Run": declare_run,
    "ModelLibrary": declare_library,
    "ModelSources": declare_sources,
    "CMakeProject": declare_cmake_project,
    "CheckElf": declare_elf_check,
    "Budget": declare_budget,
    "Profile": declare_profile,
    "Tune": declare_search,
    "Configs": declare_configs,
    "Output": declare_output,
    "ModelExplorer": declare_explorer,
    "Summary": declare_summary,
}


def add_methods(env: Any) -> None:
    for name, declare in _METHODS.items():
        env.AddMethod(_checked(name, declare), name)


def _checked(name: str, declare: Callable[..., object]) -> Callable[..., object]:
    """A mistake stops SCons with the caller's line, and without a traceback."""
    signature = inspect.signature(declare)

    def method(*positional: object, **keywords: object) -> object:
        try:
            for keyword in keywords.keys() - signature.parameters.keys():
                nearest = choose(f"{name}() keyword", keyword, list(signature.parameters)[1:])
                raise KilnError(f"{name}() spells that keyword '{nearest}'")
            try:
                signature.bind(*positional, **keywords)
            except TypeError as error:
                raise KilnError(f"{name}(): {error}") from None
            return declare(*positional, **keywords)
        except KilnError as error:
            caller = next(f for f in reversed(traceback.extract_stack()[:-1]) if "/SCons/" not in f.filename)
            raise SCons.Errors.StopError(f"{short_path(Path(caller.filename))}:{caller.lineno}: {error}\n") from error

    return method
