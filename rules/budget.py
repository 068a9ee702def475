"""`env.Budget`: limits on a build's flash, RAM and cycles."""

import re
from dataclasses import dataclass
from typing import Any

from SCons.Node.FS import File

from ptekiln.budget import Limits
from ptekiln.errors import KilnError
from ptekiln.rules import arguments
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.builds import Build, Parts, parts_of
from ptekiln.rules.nodes import Nodes
from ptekiln.rules.stage import stage
from ptekiln.units import parse_size


@dataclass(frozen=True)
class Budget(Nodes):
    result: File

    def main_files(self) -> list[File]:
        return [self.result]


def declare_budget(
    env: Any,
    build: Build,
    *,
    max_flash: int | str | None = None,
    max_ram: int | str | None = None,
    max_cycles: int | str | None = None,
    baseline: PathLike | None = None,
    max_growth: str = "0%",
) -> Budget:
    parts = parts_of("Budget", build)
    program, firmware = parts.program, parts.firmware if parts.firmware and parts.firmware._board else None
    cycles = None if max_cycles is None else arguments.whole_number("max_cycles", max_cycles, 2**63 - 1)
    limits = Limits(_size("max_flash", max_flash), _size("max_ram", max_ram), cycles, _share(max_growth))
    saved = arguments.source_file("baseline", baseline) if baseline else None
    identity = {"model": program.model.name, "target": program.target} | ({"name": parts.name} if parts.name else {})
    parent = firmware.map.dir if firmware else program._runnable.dir
    (result,) = stage(
        program.model._workspace,
        "BUDGET",
        program._subject,
        "budget:check_budget",
        inputs={
            "baseline": saved,
            "needs": program._needs,
            "tables": program.vela_tables,
            "memory": firmware._memory if firmware else None,
            "facts": firmware._facts if firmware else None,
        },
        settings={
            "identity": identity,
            "limits": limits,
            "board": firmware._board if firmware else None,
            "layout": firmware._layout if firmware else None,
        },
        outputs={"result": parent.Dir(arguments.variant("budget", [limits, saved, parts.name])).File("budget.json")},
    )
    parts.nodes[0].attributes.ptekiln_budgets = [*budgets_of(parts), result]
    return Budget(result)


def budgets_of(parts: Parts) -> list[File]:
    return list(getattr(parts.nodes[0].attributes, "ptekiln_budgets", []))


def _size(variable: str, given: int | str | None) -> int | None:
    if given is not None and (size := parse_size(str(given))) is None:
        raise KilnError(f"{variable} cannot be '{given}'", "give a number of bytes, or a size such as 512KiB or 2MiB")
    return None if given is None else size


def _share(given: str) -> float:
    if not (match := re.fullmatch(r"\s*(?:([0-9]{1,6}(?:\.[0-9]+)?) *%|0)\s*", str(given))):
        raise KilnError(f"max_growth cannot be '{given}'", "give a percentage, such as 2%")
    return float(match[1] or 0) / 100
