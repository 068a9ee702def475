"""Word what LOWER found at fault, with the model's current source lines."""

from collections.abc import Sequence
from pathlib import Path

from ptekiln.base.errors import KilnError
from ptekiln.program.findings import Fault, Findings
from ptekiln.program.source_lines import locate

REWRITE = "write that step with other operators"


def read_avoided_faults(findings: Path, exported: Path, start: Path | None = None) -> list[str]:
    """A warning for each operator that was moved to the CPU, or out of its int8 kernel."""
    known = Findings.load(findings)
    outcome, before = ("kept in float", "in int8") if known.is_for_core else ("moved to the CPU", "on the NPU")
    return [
        f"{outcome}: {locate(exported, fault.node or '', start)}\n"
        f"  with it {before}, {fault.symptom}\n"
        f"  try: {remedy(fault.mended_by)}"
        for fault in known.faults
        if fault.is_avoided
    ]


def departure_error(symptom: str, faults: Sequence[Fault], exported: Path) -> KilnError:
    """For a level that departs even with every operator on the CPU."""
    fault = next((fault for fault in faults if not fault.is_avoided), Fault(symptom=symptom))
    where = "trials on the CPU, and a comparison of the inner results, found no operator to blame"
    if fault.node:
        where = f"the first result that departs is that of {locate(exported, fault.node)}"
    return KilnError(symptom, where, f"{remedy(fault.mended_by)}; check=0 builds it as it is")


def remedy(skipped_repairs: Sequence[str]) -> str:
    return f"leave {' and '.join(skipped_repairs)} out of skip_repairs" if skipped_repairs else REWRITE
