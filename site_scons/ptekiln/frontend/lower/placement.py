"""Which operators stay on the CPU, and why."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import torch
from executorch.backends.arm.common.annotation_meta import ArmAnnotationInfo
from torch.export import ExportedProgram
from torch.fx import Node
from torch.fx.passes.operator_support import OperatorSupportBase

from ptekiln.frontend.graphs import is_conversion, operator_name
from ptekiln.frontend.origins import origin
from ptekiln.frontend.upstream.arm import RejectionReporter
from ptekiln.frontend.upstream.torch_names import schema_of
from ptekiln.program.fallback import AT_HOME, KEPT_IN_FLOAT, NO_INT8_KERNEL, NOT_DELEGATED, STATE_UPDATE
from ptekiln.program.findings import CpuOperator

_OPERATOR_REPR = re.compile(r"<EdgeOpOverload: (\S+)>: schema = .*")
_NO_REASON = "the partitioner left it out, and gave no reason"


class Rejections(RejectionReporter):
    def __init__(self, program: ExportedProgram, on_cpu: Mapping[str, str]) -> None:
        super().__init__()
        kept_in_float = filter(None, map(origin, filter(is_kept_in_float, program.graph.nodes)))
        self._excluded = {**dict.fromkeys(kept_in_float, KEPT_IN_FLOAT), **on_cpu}

    def is_excluded(self, node: Node) -> bool:
        """Whether it was settled before partitioning that the node's captured one stays on the CPU."""
        return _computes(node) and origin(node) in self._excluded

    def cpu_operators(self, program: ExportedProgram, common_reason: str | None) -> list[CpuOperator]:
        """Those of a finished program, except for quantize and dequantize."""
        reasons: dict[tuple[str | None, str], str] = {}
        for node, given in self.reasons.items():
            if not _computes(node):
                continue
            reason = _OPERATOR_REPR.sub(r"\1", " ".join(given.split())).rstrip(".")
            reasons.setdefault((origin(node), operator_name(node)), reason)
            if origin(node):  # later passes may put another operator in its place
                reasons.setdefault((origin(node), ""), reason)

        def describe(node: Node) -> CpuOperator:
            source, name = origin(node), operator_name(node)
            asked_for = self._excluded.get(source or "") if common_reason != NOT_DELEGATED else None
            reason = asked_for or common_reason or reasons.get((source, name)) or reasons.get((source, ""), _NO_REASON)
            if _is_on_levels(node) and (common_reason == NO_INT8_KERNEL or _only_serves_a_kernel(node, reasons)):
                reason = AT_HOME
            full_name = f"{name}.{schema_of(node.target).overload_name}".rstrip(".")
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


def is_kept_in_float(node: Node) -> bool:
    """An operator that the quantizer does not know has no mark at all."""
    mark = node.meta.get("custom", {}).get(ArmAnnotationInfo.CUSTOM_META_KEY)
    return mark is not None and not mark["quantized"]


def _is_on_levels(node: Node) -> bool:
    return getattr(node.meta.get("val"), "dtype", None) == torch.int8


def _only_serves_a_kernel(node: Node, reasons: Mapping[tuple[str | None, str], str]) -> bool:
    return operator_name(node) == "cortex_m::transpose" and (origin(node), "aten::permute_copy") not in reasons


def _computes(node: Node) -> bool:
    return bool(operator_name(node)) and not is_conversion(node)
