"""Hooks into ExecuTorch's Arm flow that every lowering needs."""

import contextlib
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

from executorch.backends.arm.arm_vela import VelaCompileResult
from executorch.backends.arm.ethosu import EthosUBackend
from executorch.backends.arm.tosa import partitioner
from executorch.backends.arm.util._factory import create_partitioner, create_quantizer
from executorch.backends.arm.vgf import VgfBackend
from executorch.exir import EdgeCompileConfig
from executorch.exir.backend.utils import WhyNoPartitionReporter
from torch.fx import Node

__all__ = ["create_partitioner", "create_quantizer"]

log = logging.getLogger(__name__)


class RejectionReporter(WhyNoPartitionReporter):  # type: ignore[misc]
    """The partitioner's reasons. It keeps them only for its log."""

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        with mock.patch.object(partitioner, "WhyNoPartitionReporter", lambda: self):
            yield

    def get_table_report(self) -> str:
        return ""

    @property
    def reasons(self) -> dict[Node, str]:
        return dict(self._rejected_nodes)


def decompose_also(partitioner: Any, is_excluded: Callable[[Node], bool]) -> None:
    """It keeps operators such as `linear` and `pad` whole for the NPU. The CPU has kernels only for their parts."""
    stock = partitioner.ops_to_not_decompose

    def ops_to_not_decompose(program: Any) -> tuple[Any, Callable[[Node], bool]]:
        operators, is_kept_whole = stock(program)
        return operators, lambda node: is_kept_whole(node) and not is_excluded(node)

    partitioner.ops_to_not_decompose = ops_to_not_decompose


def unchecked_edge_config(kept_whole: Sequence[Any] = ()) -> Any:
    return EdgeCompileConfig(_check_ir_validity=False, preserve_ops=list(kept_whole))


def attribute_to_delegates(etrecord: Any, events: Sequence[str | int]) -> None:
    """Each of these events of a delegate stands for all the operators in it."""
    for instruction, delegated in etrecord._delegate_map["forward"].items():
        handles = etrecord._debug_handle_map["forward"][instruction]
        delegated["delegate_map"] = dict.fromkeys(events, handles)


@contextlib.contextmanager
def stopping_at_tosa() -> Iterator[None]:
    finished = 0

    def keep_tosa(tosa: bytes, *_: object) -> bytes:
        nonlocal finished
        finished += 1
        log.info("lowered partition %d", finished)
        return tosa

    def keep_tosa_from_vela(tosa: bytes, *_: object) -> VelaCompileResult:
        return VelaCompileResult(processed_bytes=keep_tosa(tosa))

    with (
        mock.patch.object(EthosUBackend, "_compile_tosa_flatbuffer", staticmethod(keep_tosa_from_vela)),
        mock.patch.object(VgfBackend, "_compile_tosa_flatbuffer", staticmethod(keep_tosa)),
    ):
        yield
