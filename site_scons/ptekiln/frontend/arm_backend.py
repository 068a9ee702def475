"""ExecuTorch's Arm flow, stopped short of Vela and the VGF converter: each partition's payload is its TOSA."""

import logging
from collections.abc import Iterable, Sequence
from unittest import mock

import executorch.kernels.quantized  # noqa: F401  (registers the out variants of quantize and dequantize)
import torch
from executorch.backends.arm.arm_vela import VelaCompileResult
from executorch.backends.arm.common.arm_compile_spec import ArmCompileSpec
from executorch.backends.arm.ethosu import EthosUBackend, EthosUCompileSpec
from executorch.backends.arm.quantizer import get_symmetric_a16w8_quantization_config, get_symmetric_quantization_config
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from executorch.backends.arm.util._factory import create_partitioner, create_quantizer
from executorch.backends.arm.vgf import VgfBackend, VgfCompileSpec
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from torch import nn
from torch.export import ExportedProgram
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from ptekiln.target import FLOAT, HOST_TARGETS, VGF

log = logging.getLogger(__name__)

_QUANTIZATION = {"int8": get_symmetric_quantization_config, "a16w8": get_symmetric_a16w8_quantization_config}
_VGF_PROFILES = {"int8": "TOSA-1.0+INT", "a16w8": "TOSA-1.0+INT+int16", FLOAT: "TOSA-1.0+FP"}


def compile_spec(family: str, number_format: str = "int8") -> ArmCompileSpec:
    """Up to TOSA, only an NPU's family counts. PTE writes the real target and flags over these.

    Use one for both steps: the quantizer records its choices in it, and the program stores them.
    """
    if family == VGF.name:
        return VgfCompileSpec(_VGF_PROFILES[number_format])
    return TosaCompileSpec(family) if family in HOST_TARGETS else EthosUCompileSpec(family)


def quantize(
    model: nn.Module, samples: Iterable[Sequence[torch.Tensor]], spec: ArmCompileSpec, number_format: str = "int8"
) -> nn.Module:
    quantizer = create_quantizer(spec)
    quantizer.set_global(_QUANTIZATION[number_format](is_per_channel=True))
    observed = prepare_pt2e(model, quantizer)
    with torch.no_grad():
        for index, sample in enumerate(samples):
            log.info("calibrating on sample %d", index + 1)
            observed(*sample)
    log.info("quantizing")
    converted: nn.Module = convert_pt2e(observed)
    return converted


def lower_to_tosa(program: ExportedProgram, spec: ArmCompileSpec | None, *, qdq_fusion_op: bool = False) -> bytes:
    """Without a spec, everything stays on the CPU."""
    partitioners = [create_partitioner(spec)] if spec else []
    finished = 0

    def keep_tosa(tosa: bytes, *_: object) -> bytes:
        nonlocal finished
        finished += 1
        log.info("lowered partition %d", finished)
        return tosa

    def keep_tosa_from_vela(tosa: bytes, *_: object) -> VelaCompileResult:
        return VelaCompileResult(processed_bytes=keep_tosa(tosa))

    log.info("lowering to TOSA" if spec else "lowering")
    with (
        mock.patch.object(EthosUBackend, "_compile_tosa_flatbuffer", staticmethod(keep_tosa_from_vela)),
        mock.patch.object(VgfBackend, "_compile_tosa_flatbuffer", staticmethod(keep_tosa)),
    ):
        edge = to_edge_transform_and_lower(
            program, partitioner=partitioners, compile_config=EdgeCompileConfig(_check_ir_validity=False)
        )
    if qdq_fusion_op:
        from executorch.backends.cortex_m.passes.replace_quant_nodes_pass import ReplaceQuantNodesPass  # slow to import

        edge = edge.transform([ReplaceQuantNodesPass()])
    log.info("planning memory")
    return bytes(edge.to_executorch(ExecutorchBackendConfig(extract_delegate_segments=False)).buffer)
