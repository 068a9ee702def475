"""A search's result as a table: what each step up in SRAM buys."""

from collections.abc import Mapping, Sequence
from typing import Any

from ptekiln.tuning.columns import aligned
from ptekiln.units import count, format_seconds, format_size

_Record = Mapping[str, Any]


def describe(search: _Record) -> str:
    candidates = search["candidates"]
    tried = count(len(candidates) + len(search["refused"]), "candidate")
    refused = f", of which Vela refused {len(search['refused'])}" if search["refused"] else ""
    title = f"{search['model']}, tune={search['goal']}: {tried}{refused}. Cycles and times are Vela's estimates"
    targets = list(dict.fromkeys(candidate["target"] for candidate in candidates))
    shown = [c for c in candidates if c["on_front"] or c["is_default"] or c["chosen"]]
    shown.sort(key=lambda c: (targets.index(c["target"]), c["sram"], c["cycles"]))
    rows = [["target", "SRAM", "cycles", "time", "settings", ""], *map(_row, shown)]
    return "\n".join([title, *(f"  {line}" for line in [*aligned(rows, "<>>><<"), *_conclusion(search, targets)])])


def _row(candidate: _Record) -> list[str]:
    figures = [format_size(candidate["sram"]), f"{candidate['cycles']:,}", format_seconds(candidate["seconds"])]
    remark = "<- chosen" if candidate["chosen"] else candidate["problem"] or ""
    return [candidate["target"], *figures, candidate["label"], remark]


def _conclusion(search: _Record, targets: Sequence[str]) -> list[str]:
    if not (winner := next((c for c in search["candidates"] if c["chosen"]), None)):
        return ["no candidate was chosen"]
    lines = [f"the smallest NPU within the limits is {winner['target']}"] if len(targets) > 1 else []
    default = next((c for c in search["candidates"] if c["is_default"] and c["target"] == winner["target"]), None)
    if default is winner:
        lines.append("the default is the best")
    elif default:
        sram, cycles = (_change(default[key], winner[key]) for key in ("sram", "cycles"))
        lines.append(f"against the default: SRAM {sram}, cycles {cycles}")
    if path := search.get("configuration"):
        lines.append(f"configs={path} builds it")
    return lines


def _change(before: int, after: int) -> str:
    return "the same" if before == after else f"{after / before - 1:+.1%}" if before else f"{after:+,}"
