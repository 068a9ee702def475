"""ExecuTorch's Arm flow, stopped short of Vela: each partition's payload is its TOSA."""

import logging
from collections.abc import Iterable, Sequence
from unittest import mock

import executorch.kernels.quantized  # noqa: F401  (registers the out variants of quantize and dequantize)
import torch
from executorch.backends.arm.arm_vela import VelaCompileResult
from executorch.backends.arm.ethosu import EthosUBackend, EthosUCompileSpec, EthosUPartitioner
from executorch.backends.arm.quantizer import EthosUQuantizer, get_symmetric_quantization_config
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from torch import nn
from torch.export import ExportedProgram
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

log = logging.getLogger(__name__)


def compile_spec(family: str) -> EthosUCompileSpec:
    """Up to TOSA, only the family counts. PTE writes the real target and flags over these.

    Use one for both steps: the quantizer records its choices in it, and the program stores them.
    """
    return EthosUCompileSpec(family)


def quantize_int8(model: nn.Module, samples: Iterable[Sequence[torch.Tensor]], spec: EthosUCompileSpec) -> nn.Module:
    quantizer = EthosUQuantizer(spec)
    quantizer.set_global(get_symmetric_quantization_config(is_per_channel=True))
    observed = prepare_pt2e(model, quantizer)
    with torch.no_grad():
        for index, sample in enumerate(samples):
            log.info("calibrating on sample %d", index + 1)
            observed(*sample)
    log.info("quantizing")
    converted: nn.Module = convert_pt2e(observed)
    return converted


def lower_to_tosa(program: ExportedProgram, spec: EthosUCompileSpec | None) -> bytes:
    """Without a spec, everything stays on the CPU."""
    partitioners = [EthosUPartitioner(spec)] if spec else []
    finished = 0

    def keep_tosa(tosa: bytes, _spec: EthosUCompileSpec) -> VelaCompileResult:
        nonlocal finished
        finished += 1
        log.info("lowered partition %d", finished)
        return VelaCompileResult(processed_bytes=tosa)

    log.info("lowering to TOSA" if spec else "lowering")
    with mock.patch.object(EthosUBackend, "_compile_tosa_flatbuffer", staticmethod(keep_tosa)):
        edge = to_edge_transform_and_lower(
            program, partitioner=partitioners, compile_config=EdgeCompileConfig(_check_ir_validity=False)
        )
    log.info("planning memory")
    return bytes(edge.to_executorch(ExecutorchBackendConfig(extract_delegate_segments=False)).buffer)
