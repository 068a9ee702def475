"""ExecuTorch's Arm flow, stopped short of Vela and the VGF converter: each partition's payload is its TOSA."""

import contextlib
import logging
from collections.abc import Collection, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias

import executorch.kernels.quantized  # noqa: F401  (registers the out variants of quantize and dequantize)
import torch
from executorch.backends.arm.common.arm_compile_spec import ArmCompileSpec
from executorch.backends.arm.ethosu import EthosUCompileSpec
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from executorch.backends.arm.vgf import VgfCompileSpec
from executorch.exir import (
    EdgeProgramManager,
    ExecutorchBackendConfig,
    ExecutorchProgramManager,
    to_edge_transform_and_lower,
)
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from ptekiln.frontend.graphs import calls, fake_mode_of, first_input, is_conversion, is_quantized, operator_name
from ptekiln.frontend.lower.placement import KeepOnCpu, Rejections, is_kept_in_float
from ptekiln.frontend.quantize.quantizer import Scheme, make_quantizer
from ptekiln.frontend.repairs import Repairs, accumulators, integers, leading_scalars, partitions, resizes, tables
from ptekiln.frontend.upstream import arm
from ptekiln.hardware.targets import FLOAT, TOSA_MODEL, VULKAN, Instructions, first_of, instructions_of
from ptekiln.program.fallback import NO_INT8_KERNEL, NOT_DELEGATED, NOT_QUANTIZED
from ptekiln.program.findings import CpuOperator

log = logging.getLogger(__name__)

_VGF_EXTENSIONS = {"a16w8": "+int16", "a8w4": "+int4"}


class CortexM(NamedTuple):
    """In place of an accelerator's spec."""

    instructions: Instructions


Spec: TypeAlias = ArmCompileSpec | CortexM


def is_u55(spec: Spec) -> bool:
    """Or a U65, which takes the same operators."""
    return not isinstance(spec, CortexM) and bool(spec.tosa_spec.is_U55_subset)


def compile_spec(family: str, number_format: str = "int8", others: Collection[str] = ()) -> Spec:
    """Up to TOSA, only an NPU's family counts. PTE writes the real target and flags over these.

    Use one for both steps: the quantizer records its choices in it, and the program stores them.
    `others` are the formats that `precision` adds.
    """
    target = first_of(family)
    if target.is_core:
        return CortexM(instructions_of(target.name))
    accelerator = target.accelerator
    if accelerator == VULKAN:
        extensions = "".join(text for name, text in _VGF_EXTENSIONS.items() if name in (number_format, *others))
        return VgfCompileSpec("TOSA-1.0+FP" if number_format == FLOAT else f"TOSA-1.0+INT{extensions}")
    return TosaCompileSpec(family) if accelerator == TOSA_MODEL else EthosUCompileSpec(family)


def add_observers(model: GraphModule, spec: Spec, scheme: Scheme) -> GraphModule:
    if fake_mode := fake_mode_of(model):
        fake_mode.static_shapes = True  # or a buffer gets symbolic sizes in one pass, on which a later one fails
    if isinstance(spec, CortexM):
        from ptekiln.frontend.quantize.cortex_m import CortexMQuantizer  # slow to import

        quantizer = CortexMQuantizer(scheme)
    else:
        quantizer = make_quantizer(spec, scheme)
    observed: GraphModule = prepare_pt2e(model, quantizer)
    return observed


def convert(observed: GraphModule) -> GraphModule:
    converted: GraphModule = convert_pt2e(observed)
    return converted


def needs_quantization(program: ExportedProgram, spec: Spec) -> bool:
    """Whether the program is in float, and the target takes only integers."""
    values = (node.meta.get("val") for node in program.graph.nodes)
    has_floats = any(isinstance(value, torch.Tensor) and value.is_floating_point() for value in values)
    was_quantized = is_quantized(program.graph_module) or any(map(is_kept_in_float, program.graph.nodes))
    return has_floats and not was_quantized and (isinstance(spec, CortexM) or not spec.tosa_spec.support_float())


def lower(
    program: ExportedProgram,
    spec: Spec | None,
    repairs: Repairs,
    constant_methods: Mapping[str, object],
    qdq_fusion_op: bool,
    on_cpu: Mapping[str, str] = MappingProxyType({}),
) -> tuple[bytes, list[CpuOperator]]:
    """Without a spec, everything stays on the CPU. So do the captured nodes in `on_cpu`, which gives the reasons."""
    finished, cpu_operators = lower_to_program(program, spec, repairs, constant_methods, qdq_fusion_op, on_cpu)
    return bytes(finished.buffer), cpu_operators


def lower_to_program(
    program: ExportedProgram,
    spec: Spec | None,
    repairs: Repairs,
    constant_methods: Mapping[str, object],
    qdq_fusion_op: bool,
    on_cpu: Mapping[str, str],
    *,
    recorded: bool = False,
) -> tuple[ExecutorchProgramManager, list[CpuOperator]]:
    rejections = Rejections(program, on_cpu)
    to_tosa = isinstance(spec, ArmCompileSpec)
    partitioners = [_partitioner(program, spec, repairs, rejections)] if to_tosa else []
    common_reason = NOT_DELEGATED if not spec else NOT_QUANTIZED if needs_quantization(program, spec) else None

    log.info("lowering to TOSA" if to_tosa else "lowering")
    on_integers, on_npu = is_quantized(program.graph_module), isinstance(spec, EthosUCompileSpec)
    reordered = to_tosa and repairs.use("pooled_table", on_integers and tables.has_pooled_table(program.graph))
    resized = to_tosa and repairs.use("fractional_resize", any(map(resizes.is_fractional, program.graph.nodes)))
    guarded = to_tosa and repairs.use("leading_scalar", leading_scalars.may_lose_transpose(program.graph))
    with (
        arm.stopping_at_tosa(),
        rejections.recording(),
        tables.tables_before_pools() if reordered else contextlib.nullcontext(),
        resizes.sampled_by_factor() if resized else contextlib.nullcontext(),
        leading_scalars.transposes_kept() if guarded else contextlib.nullcontext(),
        accumulators.one_reader_each(program.graph, repairs) if on_npu else contextlib.nullcontext(),
    ):
        edge = to_edge_transform_and_lower(
            program,
            partitioner=partitioners,
            constant_methods=dict(constant_methods) or None,
            compile_config=arm.unchecked_edge_config(
                _kept_whole(program, rejections) if isinstance(spec, CortexM) else ()
            ),
            generate_etrecord=recorded,
        )
    if isinstance(spec, CortexM):
        common_reason = common_reason or NO_INT8_KERNEL
        edge = _in_integer_kernels(edge, spec.instructions, rejections) or edge
    elif on_npu and repairs.allows("integer_kernels"):
        folded = _in_integer_kernels(edge, "helium", rejections)
        edge = folded if folded and repairs.use("integer_kernels", True) else edge
    if qdq_fusion_op:
        from executorch.backends.cortex_m.passes.replace_quant_nodes_pass import ReplaceQuantNodesPass  # slow to import

        edge = edge.transform([ReplaceQuantNodesPass()])

    log.info("planning memory")
    signature = edge.exported_program().graph_signature
    state = [
        name for name, buffer in signature.inputs_to_buffers.items() if buffer in signature.buffers_to_mutate.values()
    ]
    passes = [InitializedMutableBufferPass(state)] if repairs.use("initial_state", bool(state)) else []
    with torch.no_grad():  # or state that the model does not detach could not be written to
        finished = edge.to_executorch(ExecutorchBackendConfig(passes=passes, extract_delegate_segments=False))
    return finished, rejections.cpu_operators(finished.exported_program(), common_reason)


def _kept_whole(program: ExportedProgram, rejections: Rejections) -> list[Any]:
    """A linear layer may fall into parts that round apart. Whole, it has no float kernel."""
    layers = calls(program.graph_module, linear := torch.ops.aten.linear.default)
    are_quantized = all(all(map(is_conversion, layer.all_input_nodes)) for layer in layers)
    return [linear] if are_quantized and not any(map(rejections.is_excluded, layers)) else []


def _in_integer_kernels(edge: EdgeProgramManager, instructions: Instructions, rejections: Rejections) -> Any:
    """None if that changes nothing."""
    nodes = edge.exported_program().graph.nodes
    if not any(map(is_conversion, nodes)) or all(is_conversion(node) for node in nodes if operator_name(node)):
        return None
    from ptekiln.frontend.lower.int8.folding import fold  # slow to import
    from ptekiln.frontend.upstream.cortex_m import substitute_operators

    has_folded = fold(edge.exported_program(), rejections.is_excluded)
    return substitute_operators(edge, instructions) if has_folded else None


def _partitioner(program: ExportedProgram, spec: ArmCompileSpec, repairs: Repairs, rejections: Rejections) -> Any:
    partitioner, checks = arm.create_partitioner(spec), [KeepOnCpu(rejections, rejections.is_excluded, "")]
    if repairs.use("right_shift", spec.tosa_spec.is_U55_subset and any(map(_shifts_right, program.graph.nodes))):
        checks.append(KeepOnCpu(rejections, _shifts_right, "the U55 rounds when it shifts right"))
    if "int64_state" in repairs.applied:  # the partitioner takes any int64 buffer for a constant that it can narrow
        checks.append(KeepOnCpu(rejections, _reads_int64_input, "the model's state is int64"))
    if repairs.use("int16_cumsum", any(map(_accumulates_16_bits, program.graph.nodes))):
        checks.append(KeepOnCpu(rejections, _accumulates_16_bits, "the backend cannot lower a cumsum of 16-bit values"))
    if repairs.allows("fractional_resize"):
        checks.append(KeepOnCpu(rejections, resizes.is_beyond_npu, "the NPU cannot resize by exactly that factor"))

    def has_wrong_type(node: Node) -> bool:
        return repairs.use("integer_types", integers.is_wrong_on_npu(node, spec.tosa_spec))

    checks.append(KeepOnCpu(rejections, has_wrong_type, "the NPU would not give PyTorch's integers for these types"))
    partitioner.additional_checks = checks
    arm.decompose_also(partitioner, rejections.is_excluded)
    partitions.keep_int64_inside(partitioner, repairs, rejections.report_reject)
    return partitioner


def _shifts_right(node: Node) -> bool:
    return operator_name(node).startswith(("aten::__rshift", "aten::__irshift", "aten::bitwise_right_shift"))


def _accumulates_16_bits(node: Node) -> bool:
    return operator_name(node) == "aten::cumsum" and torch.int16 in first_input(node).args


def _reads_int64_input(node: Node) -> bool:
    return any(used.op == "placeholder" and used.meta["val"].dtype == torch.int64 for used in node.all_input_nodes)
