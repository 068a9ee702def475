"""The kernels that one firmware links: the model's, those asked for besides, and the user's own."""

import difflib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ptekiln.base.errors import KilnError
from ptekiln.base.files import read_text, short_path
from ptekiln.firmware import executorch_kernels
from ptekiln.firmware.kernels import KERNELS, select_kernels
from ptekiln.firmware.operators import Kernel
from ptekiln.program.requirements import Requirements

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|//[^\n]*", re.DOTALL)
_DEFINITION = re.compile(r'\bKILN_OPERATOR\s*\(\s*(\w+)\s*,\s*"((\w+::\w+)(?:\.(\w+))?)"\s*\)', re.ASCII)


class Entry(NamedTuple):
    name: str
    overload: str
    function: str


@dataclass(frozen=True)
class KernelTable:
    kernels: list[Entry]
    own: list[Entry]  # those among them that the user wrote
    exact: bool  # all that the model calls give PyTorch's very bits
    left_to_executorch: Sequence[str] = ()


def choose_kernels(
    model: str, requirements: Requirements, extra_operators: Sequence[str], sources: Sequence[Path]
) -> KernelTable:
    own = _read_definitions(sources)
    left_to_lite = replace(requirements, kernels=tuple(use for use in requirements.kernels if use.operator not in own))
    called = select_kernels(model, left_to_lite)
    extra = [operator for given in extra_operators for operator in _operators_named(given, [*KERNELS, *own], "lite")]
    ours = [*called, *(KERNELS[operator] for operator in extra if operator not in own)]
    used = sorted(own[operator] for operator in own.keys() & {*requirements.operators, *extra})
    entries = sorted({*used, *(Entry(kernel.name, kernel.overload, kernel.function) for kernel in ours)})
    return KernelTable(entries, used, exact=left_to_lite == requirements and all(map(_is_exact, called)))


def choose_executorch_kernels(model: str, requirements: Requirements, extra_operators: Sequence[str]) -> KernelTable:
    ours = {
        operator: kernel for operator, kernel in KERNELS.items() if operator.startswith(("cortex_m::", "ptekiln::"))
    }
    known = [*executorch_kernels.known_kernels(), *ours]
    extra = (operator for given in extra_operators for operator in _operators_named(given, known, "ExecuTorch"))
    wanted = {*requirements.operators, *extra}
    entries = sorted(Entry(ours[name].name, ours[name].overload, ours[name].function) for name in wanted & ours.keys())
    is_exact = all("quantize_per_tensor" in name or name in ours for name in requirements.operators)
    return KernelTable(entries, [], is_exact, executorch_kernels.require_kernels(model, sorted(wanted - ours.keys())))


def _is_exact(kernel: Kernel) -> bool:
    """The host has an integer reference for the Cortex-M backend's operators, and does not run them in PyTorch."""
    return kernel.exact or kernel.name.startswith(("cortex_m::", "ptekiln::"))


def _read_definitions(sources: Sequence[Path]) -> dict[str, Entry]:
    found: dict[str, Entry] = {}
    for source in sources:
        for function, operator, name, overload in _DEFINITION.findall(_COMMENT.sub(" ", read_text(source))):
            if operator in found:
                raise KilnError(f"{short_path(source)} defines a second kernel for {operator}", "keep one")
            found[operator] = Entry(name, overload, function)
    if sources and not found:
        example = 'begin each as: KILN_OPERATOR(my_erf, "aten::erf.out") { ... }'
        raise KilnError(f"kernels: no kernel is defined in {', '.join(map(short_path, sources))}", example)
    return found


def _operators_named(given: str, known: Collection[str], runtime: str) -> list[str]:
    """A name without an overload stands for all of them."""
    if found := [operator for operator in known if given in (operator, operator.partition(".")[0])]:
        return found
    nearest = difflib.get_close_matches(given, known, n=1)
    hint = f"; did you mean '{nearest[0]}'?" if nearest else ""
    raise KilnError(f"select_ops_list: {runtime} has no kernel '{given}'{hint}", "see docs/kernels.md")
