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
from ptekiln.units import read_count, read_size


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
    # A library goes into other firmware than ours, which may be linked too, to try it.
    is_alone = parts.library or parts.sources or not (parts.firmware and parts.firmware._board)
    program, firmware = parts.program, None if is_alone else parts.firmware
    limits = Limits(
        None if max_flash is None else read_size("max_flash", max_flash),
        None if max_ram is None else read_size("max_ram", max_ram),
        None if max_cycles is None else read_count("max_cycles", max_cycles),
        _share(max_growth),
    )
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


def _share(given: str) -> float:
    if not (match := re.fullmatch(r"\s*(?:([0-9]{1,6}(?:\.[0-9]+)?) *%|0)\s*", str(given))):
        raise KilnError(f"max_growth cannot be '{given}'", "give a percentage, such as 2%")
    return float(match[1] or 0) / 100
