"""Which operators stay on the CPU, and why."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

from executorch.backends.arm.tosa import partitioner
from executorch.exir.backend.utils import WhyNoPartitionReporter
from torch.export import ExportedProgram
from torch.fx import Node
from torch.fx.passes.operator_support import OperatorSupportBase

from ptekiln.frontend.graphs import is_conversion, operator_name
from ptekiln.frontend.origins import origin
from ptekiln.program.fallback import STATE_UPDATE
from ptekiln.program.findings import CpuOperator

_OPERATOR_REPR = re.compile(r"<EdgeOpOverload: (\S+)>: schema = .*")
_NO_REASON = "the partitioner left it out, and gave no reason"


class Rejections(WhyNoPartitionReporter):  # type: ignore[misc]
    """The partitioner's reasons. It keeps them only for its log."""

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        with mock.patch.object(partitioner, "WhyNoPartitionReporter", lambda: self):
            yield

    def get_table_report(self) -> str:
        return ""

    def cpu_operators(self, program: ExportedProgram, common_reason: str | None) -> list[CpuOperator]:
        """Those of a finished program, except for quantize and dequantize."""
        reasons: dict[tuple[str | None, str], str] = {}
        for node in filter(_computes, self._rejected_nodes):
            reason = _OPERATOR_REPR.sub(r"\1", " ".join(self._rejected_nodes[node].split())).rstrip(".")
            reasons.setdefault((origin(node), operator_name(node)), reason)
            if origin(node):  # later passes may put another operator in its place
                reasons.setdefault((origin(node), ""), reason)

        def describe(node: Node) -> CpuOperator:
            source, name = origin(node), operator_name(node)
            reason = common_reason or reasons.get((source, name)) or reasons.get((source, ""), _NO_REASON)
            full_name = f"{name}.{node.target._schema.overload_name}".rstrip(".")  # type: ignore[union-attr]
            return CpuOperator(full_name, source, STATE_UPDATE if name == "aten::copy_" else reason)

        return [describe(node) for node in program.graph.nodes if _computes(node)]


class KeepOnCpu(OperatorSupportBase):
    """A further check for the partitioner."""

    def __init__(self, rejections: Rejections, applies: Callable[[Node], bool], reason: str) -> None:
        self._rejections, self._applies, self._reason = rejections, applies, reason

    def is_node_supported(self, submodules: Any, node: Node) -> bool:
        if is_kept := self._applies(node):
            self._rejections.report_reject(node, self._reason)
        return not is_kept


def _computes(node: Node) -> bool:
    return bool(operator_name(node)) and not is_conversion(node)
