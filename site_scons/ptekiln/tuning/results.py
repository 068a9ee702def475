"""The builds of a folder of configurations as one table, for the screen and as CSV."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

from ptekiln.tuning.columns import aligned
from ptekiln.units import format_seconds, format_size

Row = dict[str, Any]

REFUSED, UNREACHED, BUILT = "bad file", "not reached", "built"

_TIMING = ("iterations", "median", "min", "max", "unit", "origin")
_COLUMNS = (
    *("name", "model", "target", "quantize", "flash_bytes", "ram_bytes"),
    *("vela_estimate_npu_cycles", "vela_estimate_npu_seconds", *(f"benchmark_{key}" for key in _TIMING), "verdict"),
)


def row_of(build: Mapping[str, Any], quantize: str, state: str) -> Row:
    """From a build of the summary. `state` is that of its stages, the run aside."""
    estimate, run = build.get("vela_estimate", {}), build.get("run", {})
    timing = run.get("benchmark") or {}
    return {
        **{key: build.get(key) for key in ("name", "model", "target")},
        "quantize": quantize,
        **{f"{memory}_bytes": sum(parts.values()) for memory, parts in build.get("footprint", {}).items()},
        "vela_estimate_npu_cycles": estimate.get("cycles"),
        "vela_estimate_npu_seconds": estimate.get("seconds"),
        **{f"benchmark_{key}": timing.get(key) for key in _TIMING},
        **{f"pmu_counter_{name}": value for name, value in (run.get("counters") or {}).items()},
        "verdict": "FAIL" if run and not run["passed"] else "PASS" if run and state == BUILT else state,
    }


def refused_row(file: str, problem: str) -> Row:
    return {"name": file, "verdict": REFUSED, "problem": problem}


def as_csv(rows: Sequence[Row]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(
        text, dict.fromkeys([*_COLUMNS, *(key for row in rows for key in row)]), lineterminator="\n"
    )
    writer.writeheader()
    for row in rows:  # nothing has checked a bad file's name, and a spreadsheet would run a formula
        unchecked = {key: row[key] for key in ("name", "problem") if key in row}
        writer.writerow(row | {key: "'" * (not words[0].isalnum()) + words for key, words in unchecked.items()})
    return text.getvalue()


def describe(rows: Sequence[Row]) -> str:
    clocks = list(dict.fromkeys(clock for row in rows if (clock := _clock(row))))
    counters = list(dict.fromkeys(key for row in rows for key in row if key.startswith("pmu_counter_")))
    headings = ["configuration", "model", "target", "flash", "RAM", "NPU cycles [1]", "NPU time [1]"]
    headings += [f"{unit} [{number}]" for number, (unit, _) in enumerate(clocks, 2)]
    headings += [f"{key.removeprefix('pmu_counter_')} [{len(clocks) + 2}]" for key in counters]
    origins = ["Vela's estimate", *(f"median of the timed inferences: {origin}" for _, origin in clocks)]
    origins += ["the NPU's PMU counters"] * bool(counters)

    def cells(row: Row) -> list[str]:
        def shown(key: str, form: Any = "{:,.0f}".format) -> str:
            return "" if row.get(key) is None else str(form(row[key]))

        return [
            *(shown(key, str) for key in ("name", "model", "target")),
            *(shown(key, format_size) for key in ("flash_bytes", "ram_bytes")),
            shown("vela_estimate_npu_cycles"),
            shown("vela_estimate_npu_seconds", format_seconds),
            *(shown("benchmark_median") if _clock(row) == clock else "" for clock in clocks),
            *map(shown, counters),
            row["verdict"],
        ]

    lines = aligned([[*headings, "verdict"], *map(cells, rows)], "<<<" + ">" * (len(headings) - 3) + "<")
    return "\n".join([*lines, *(f"[{number}] {origin}" for number, origin in enumerate(origins, 1))])


def _clock(row: Row) -> tuple[str, str] | None:
    return (row["benchmark_unit"], row["benchmark_origin"]) if row.get("benchmark_unit") else None
