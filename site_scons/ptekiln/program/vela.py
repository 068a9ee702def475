"""VELA: compile each partition's TOSA into a command stream, and keep Vela's tables."""

import contextlib
import csv
import logging
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ptekiln.base import files
from ptekiln.base.errors import KilnError
from ptekiln.base.units import count
from ptekiln.hardware.vela_settings import restate_for_vela
from ptekiln.options import repair_names
from ptekiln.program import pte
from ptekiln.program.estimates import totals
from ptekiln.program.payload import Payload, Port, Streams
from ptekiln.program.schedule import read_schedule
from ptekiln.program.tosa_graph import TosaPartition
from ptekiln.program.vela_process import run_vela
from ptekiln.program.vela_repairs import copy_inner_outputs, repair_graph, repair_rescales

log = logging.getLogger(__name__)

_TABLE_FLAGS = ("--verbose-performance", "--enable-debug-db")


class RefusalError(KilnError):
    def __init__(self, partition: int, what: str, *details: str) -> None:
        super().__init__(what, *details, "a build without tune= finds the operator or the setting at fault")
        self.partition, self.lines = partition, [what, *details]


class _LostOutputError(RefusalError):
    pass


class Compiled(NamedTuple):
    payload: Payload
    fast_scratch_size: int
    tables: dict[str, Any]


@dataclass(frozen=True)
class Vela:
    config: Path
    flags: Sequence[str]
    skipped: Collection[str] = ()  # repairs

    def compile(self, tosa: bytes, partition: int = 0) -> tuple[Compiled, list[str]]:
        """Also returns the names of the repairs that it applied."""
        tosa, applied = repair_graph(tosa, self.flags, self.skipped)
        try:
            compiled = _compile(tosa, self.config, self.flags, partition)
        except _LostOutputError:
            if "lost_output" in self.skipped or not (copied := copy_inner_outputs(tosa)):
                raise
            tosa, applied = copied, [*applied, "lost_output"]
            compiled = _compile(tosa, self.config, self.flags, partition)
        if "sliced_rescale" not in self.skipped and (repaired := repair_rescales(tosa, compiled.tables["schedule"])):
            return _compile(repaired, self.config, self.flags, partition), [*applied, "sliced_rescale"]
        return compiled, applied


def compile_partitions(
    *, lowered: Path, config: Path, flags: Sequence[str], skip_repairs: Sequence[str] = (), streams: Path, tables: Path
) -> str:
    graphs = pte.read(lowered.read_bytes()).payloads
    partitions, applied = [], []
    for index, tosa in enumerate(graphs):
        log.info("partition %d of %d", index + 1, len(graphs))
        compiled, names = Vela(config, flags, skip_repairs).compile(tosa, index)
        partitions.append(compiled)
        applied += names
    repairs = list(dict.fromkeys(applied))
    fast_scratch_size = max((compiled.fast_scratch_size for compiled in partitions), default=0)
    Streams([compiled.payload.pack() for compiled in partitions], fast_scratch_size).save(streams)
    files.write_json(tables, {"partitions": [compiled.tables for compiled in partitions], "repairs": repairs})
    if not graphs:
        return "nothing to compile"
    cycles = totals(tables).cycles
    return f"{count(len(graphs), 'command stream')}, {cycles:,} cycles estimated{repair_names.mention(repairs)}"


def _compile(tosa: bytes, config: Path, flags: Sequence[str], partition: int) -> Compiled:
    with tempfile.TemporaryDirectory(prefix="ptekiln-") as name:
        folder = Path(name)
        (folder / "out.tosa").write_bytes(tosa)
        if lines := failure_on(folder / "out.tosa", config, flags):
            raise RefusalError(partition, f"Vela could not compile partition {partition}", *lines)
        payload, fast_scratch_size = _read_output(folder / "out_vela.npz")
        if (kept := len(payload.outputs)) < (wanted := len(TosaPartition(tosa).outputs)):
            raise _LostOutputError(partition, f"Vela kept {kept} of the {wanted} outputs of partition {partition}")
        return Compiled(payload, fast_scratch_size, read_tables(folder, tosa, stream_size=len(payload.commands)))


def failure_on(source: Path, config: Path, flags: Sequence[str]) -> list[str]:
    """Runs Vela, whose products land beside the source. Returns its last words if it has failed."""
    folder = source.parent
    local = restate_for_vela(config, flags, folder / "vela.ini")
    ending = run_vela([*local, *_TABLE_FLAGS, f"--output-dir={folder}", str(source)], folder / "log")
    print(ending.output)
    lines = list(filter(None, map(str.strip, ending.output.splitlines())))
    return (lines[-3:] or ["it gave no reason"]) if ending.has_failed else []


def read_tables(folder: Path, tosa: bytes | None, *, stream_size: int) -> dict[str, Any]:
    """Of a source called `out`, which is a `.tflite` if there is no TOSA."""
    (summary,) = _read_table(next(folder.glob("out_summary_*.csv")))
    return {
        "summary": summary,
        "layers": _read_table(folder / "out_per-layer.csv"),
        "schedule": read_schedule(folder / "out_debug.xml", tosa),
        "stream_size": stream_size,
    }


def _read_output(path: Path) -> tuple[Payload, int]:
    with np.load(path) as raw:

        def ports(side: str) -> tuple[Port, ...]:
            # An unused port's offset is an unsigned -1.
            columns = (raw[f"{side}_{field}"].astype(np.int64).tolist() for field in ("elem_size", "offset", "region"))
            rows = zip(raw[f"{side}_shape"].tolist(), *columns, strict=True)
            return tuple(Port(tuple(shape), *place) for shape, *place in rows)

        commands, weights = raw["cmd_data"].tobytes(), raw["weight_data"].tobytes()
        payload = Payload(commands, weights, int(raw["scratch_shape"][0]), ports("input"), ports("output"))
        return payload, int(raw["scratch_fast_size"])


def _read_table(path: Path) -> list[dict[str, Any]]:
    with path.open(newline="") as file:
        return [{column: _number(cell) for column, cell in row.items()} for row in csv.DictReader(file)]


def _number(cell: str) -> int | float | str:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            if np.isfinite(value := kind(cell)):
                return value
    return cell
