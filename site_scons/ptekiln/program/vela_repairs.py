"""Rewrite the TOSA that Vela is known to get wrong. Every rewrite leaves the graph's results as they were."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
from tosa.RoundingMode import RoundingMode

from ptekiln.program.tosa_graph import Graph, Operator

_SMALL_SHARED_RAM = ("--accelerator-config=ethos-u55-32", "--accelerator-config=ethos-u55-64")
_UNIT_SHIFT = 30


def repair_partitions(
    partitions: Sequence[bytes], flags: Sequence[str], skipped: Collection[str]
) -> tuple[list[bytes], list[str]]:
    """Returns their TOSA, and the names of the repairs that changed any."""
    results = [_repair(tosa, flags, skipped) for tosa in partitions]
    return [tosa for tosa, _ in results], list(dict.fromkeys(name for _, applied in results for name in applied))


def _repair(tosa: bytes, flags: Sequence[str], skipped: Collection[str]) -> tuple[bytes, list[str]]:
    repairs: dict[str, Callable[[Graph], bool]] = {
        "sliced_matmul": _copy_sliced_operands,
        "batched_clamp": _separate_batched_clamps,
        "transposed_constant": _copy_transposed_constants,
        "pass_through": _copy_passed_inputs,
    }
    if any(flag in _SMALL_SHARED_RAM for flag in flags):
        repairs["transposed_table"] = _separate_transposed_tables
    graph = Graph(tosa)
    applied = [name for name, rewrite in repairs.items() if name not in skipped and rewrite(graph)]
    return graph.serialize() if applied else tosa, applied


def _copy_sliced_operands(graph: Graph) -> bool:
    """Vela folds a slice into the matmul that reads it, and then miscounts the left operand's addresses."""
    return _separate(graph, [matmul for matmul in graph.of_kind("MATMUL") if _reads(graph, matmul, "SLICE")])


def _separate_batched_clamps(graph: Graph) -> bool:
    """Vela lays a linear layer's rows out as an image, and a clamp fused into it brings the old shape back."""

    def follows_rows(clamp: Operator) -> bool:
        layer = graph.source(clamp.inputs[0], through=("RESHAPE", "RESCALE"))
        if not layer or layer.kind != "CONV2D":
            return False
        rows, height, width, _ = graph.values[layer.output].shape
        return rows > 1 and height == width == 1

    return _separate(graph, list(filter(follows_rows, graph.of_kind("CLAMP"))))


def _separate_transposed_tables(graph: Graph) -> bool:
    """Vela puts the table of a transpose where a larger NPU keeps its tables."""
    return _separate(graph, [table for table in graph.of_kind("TABLE") if _reads(graph, table, "TRANSPOSE")])


def _copy_transposed_constants(graph: Graph) -> bool:
    """The U55 transposes in several steps, and Vela puts the tensor between them beside the input: in the weights."""
    return _separate(graph, [transpose for transpose in graph.of_kind("TRANSPOSE") if _reads(graph, transpose, "CONST")])


def _copy_passed_inputs(graph: Graph) -> bool:
    """Vela refuses an output that no operator writes."""
    passed = [index for index, name in enumerate(graph.outputs) if name in graph.inputs]
    for index in passed:
        graph.outputs[index] = graph.insert("IDENTITY", [graph.outputs[index]], before=None)
    return bool(passed)


def _reads(graph: Graph, operator: Operator, kind: str) -> bool:
    source = graph.source(operator.inputs[0])
    return source is not None and source.kind == kind


def _separate(graph: Graph, operators: Sequence[Operator]) -> bool:
    """Keep each operator from being fused with its first input. Vela drops an IDENTITY, but not a rescale by one."""
    for operator in operators:
        dtype = graph.values[operator.inputs[0]].dtype
        parameters = [(1 << _UNIT_SHIFT, "int32"), (_UNIT_SHIFT, "int8"), (0, dtype), (0, dtype)]
        constants = [graph.add_constant([1], kind, np.array(value, kind).tobytes()) for value, kind in parameters]
        operator.inputs[0] = graph.insert(
            "RESCALE", [operator.inputs[0], *constants], operator, Scale32=True, RoundingMode=RoundingMode.SINGLE_ROUND
        )
    return bool(operators)
