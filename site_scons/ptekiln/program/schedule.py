"""The operations of one command stream, from Vela's debug database, each with the TOSA that it stands for."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ptekiln.program.tosa_graph import CONSTANTS, Operator, TosaPartition

_Row = Mapping[str, str]

_MEMORIES = {"Sram": "sram", "Dram": "dram", "OnChipFlash": "on_chip_flash", "OffChipFlash": "off_chip_flash"}
_TRANSFER = re.compile(rf"({'|'.join(_MEMORIES)})[A-Z]\w+_(?:read|write)")


def read_schedule(database: Path, tosa: bytes | None) -> list[dict[str, Any]]:
    """What Vela fused into an operation counts as part of it. `offsets` are those of its commands, in bytes.

    For a `.tflite`, which has no TOSA, an operation names its operators by their numbers, as in "op3".
    """
    tables: dict[str, list[_Row]] = defaultdict(list)
    for table in ElementTree.parse(database).getroot():
        tables[table.attrib["name"]] += csv.DictReader((table.text or "").strip().splitlines())
    heads = {row["id"]: row["group_id"] for row in tables["group"]}
    groups, offsets = defaultdict(list), defaultdict(list)
    for row in tables["perf"]:
        groups[heads.get(row["id"], row["id"])].append(row)
    for row in tables["queue"]:
        offsets[heads.get(row["scheduled_id"], row["scheduled_id"])].append(int(row["offset"]))
    details = {row["id"]: row for row in tables["perf_debug"]}

    numbers = {row["id"]: int(row["ext_key"]) for row in tables["source"] if row["ext_key"].isdigit()}
    graph = TosaPartition(tosa) if tosa else None
    sources = {key: graph.operators[number] for key, number in numbers.items()} if graph else {}
    coverage = graph and _Coverage(graph, [(sources.get(row["source_id"]), row["name"]) for row in tables["perf"]])

    def stands_for(rows: Sequence[_Row]) -> list[str]:
        if coverage:
            return coverage.tensors((sources.get(row["source_id"]) for row in rows), rows[0]["name"])
        return [f"op{numbers[row['source_id']]}" for row in rows if row["source_id"] in numbers]

    return [
        {
            "name": rows[0]["name"],
            "operator": rows[0]["operator"],
            "fused": [row["operator"] for row in rows[1:]],
            "tosa": stands_for(rows),
            "shape": [int(details[head][f"ofm_shape_{axis}"]) for axis in "nhwc"] if head in details else [],
            "cycles": sum(int(row["op_cycles"]) for row in rows),
            "macs": sum(int(row["mac_count"]) for row in rows),
            "sram": max(int(row["staging_usage"]) for row in rows),
            "traffic": _traffic(details.get(row["id"], {}) for row in rows),
            "offsets": offsets[head],
        }
        for head, rows in groups.items()
    ]


def _traffic(rows: Iterable[_Row]) -> dict[str, int]:
    """Bytes read and written, by memory."""
    totals = Counter[str]()
    for row in rows:
        for column, cell in row.items():
            if transfer := _TRANSFER.fullmatch(column):
                totals[_MEMORIES[transfer[1]]] += int(cell or 0)
    return dict(sorted(totals.items()))


class _Coverage:
    """Vela names one TOSA operator for each operation. The others, such as RESCALE, were folded into a neighbour."""

    def __init__(self, graph: TosaPartition, scheduled: Sequence[tuple[Operator | None, str]]) -> None:
        self._graph = graph
        self._operators = [operator for operator in graph.operators if operator.kind not in CONSTANTS]
        self._writers = {name: operator for operator in self._operators for name in operator.outputs}
        self._readers: dict[str, list[Operator]] = defaultdict(list)
        for operator in self._operators:
            for name in operator.inputs:
                self._readers[name].append(operator)

        self._owners = {source: source for source, _ in scheduled if source}
        for source, result in scheduled:
            self._claim_path(source, result)
        for operator in reversed(self._operators):
            self._join(operator, self._readers[operator.output])
        for operator in self._operators:
            self._join(operator, filter(None, map(self._writers.get, operator.inputs)))
        self._folded: dict[Operator, list[Operator]] = defaultdict(list)
        for operator in filter(self._owners.__contains__, self._operators):
            self._folded[self._owners[operator]].append(operator)

    def tensors(self, sources: Iterable[Operator | None], result: str) -> list[str]:
        """As LOWER named them, with the main operator's first."""
        named = [source for source in sources if source and source.kind not in CONSTANTS]
        operators = [*named, *(operator for source in named for operator in self._folded[source])]
        names = [name for operator in operators for name in operator.outputs if self._graph.is_original(name)]
        named += [self._writers[result]] if not named and result in self._writers else []
        return list(dict.fromkeys(names or (name for source in named for name in self._repaired_by(source))))

    def _claim_path(self, source: Operator | None, result: str) -> None:
        """What lies between an operator and the tensor that its operation writes."""
        path, writer = [], self._writers.get(result)
        while writer and writer not in self._owners:
            path.append(writer)
            writer = self._writers.get(writer.inputs[0])
        if source and writer is source:
            self._owners |= dict.fromkeys(path, source)

    def _join(self, operator: Operator, neighbours: Iterable[Operator]) -> None:
        if owner := next(filter(None, map(self._owners.get, neighbours)), None):
            self._owners.setdefault(operator, owner)

    def _repaired_by(self, copy: Operator) -> list[str]:
        """A repair's copy is charged to the operator that needs it."""
        while not self._graph.is_original(copy.output):
            if not self._readers[copy.output]:
                return []
            copy = self._readers[copy.output][0]
        return copy.outputs
