"""Quantize a model, with the repairs that belong before and after."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from executorch.backends.arm.common.arm_compile_spec import ArmCompileSpec
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node

from ptekiln.arrays import Array
from ptekiln.frontend import arm_backend, evaluation, origins
from ptekiln.frontend.graphs import QUANTIZE, arguments
from ptekiln.frontend.repairs import Repairs, activations, batch_norms, marks, masks, pools, views, writes
from ptekiln.frontend.tensors import like, to_arrays
from ptekiln.input_ranges import Range, calibrated_ranges
from ptekiln.units import count

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    model: GraphModule
    description: str
    ranges: list[Range]  # by input
    unrounded_outputs: evaluation.Outputs = field(default_factory=list)


def quantize(
    program: ExportedProgram,
    model: GraphModule,
    calls: Sequence[evaluation.Sample],
    samples: Sequence[Sequence[Array]],
    spec: ArmCompileSpec,
    number_format: str,
    delegate: bool,
    repairs: Repairs,
) -> Result:
    """`model` is the program's module. Without samples, it is calibrated on the calls with the example inputs."""
    examples = calls[0]

    def tensors() -> Iterator[evaluation.Sample]:
        """One at a time: each is a copy, and there may be a gigabyte of them."""
        return (like(examples, sample) for sample in samples or map(to_arrays, calls))

    ranges = calibrated_ranges(samples or [to_arrays(examples)], "the samples" if samples else "the example inputs")
    if repairs.use("in_place_write", writes.has_indirect_write(program)):
        model = writes.without_writes(program)
    repairs.rewrite("shared_batch_norm", batch_norms.unshare_folded_layers, model)
    repairs.rewrite("attention_mask", lambda model: masks.soften_masks(model, tensors()), model)
    if delegate:
        repairs.rewrite("relu6", activations.spell_relu6_as_hardtanh, model)
        repairs.rewrite("transpose_alias", views.spell_as_permute, model)
        repairs.rewrite("split", views.split_into_slices, model)
        repairs.rewrite("pool1d", pools.pool_in_two_dimensions, model)
        _repair_arguments(model, spec, repairs)

    feeders = origins.feeders(model)
    observed = arm_backend.add_observers(model, spec, number_format)
    origins.restore(observed, feeders)
    repairs.rewrite("int64_state", writes.aim_updates_at_buffers, observed)
    unrounded_outputs = evaluation.evaluate_unrounded(observed, calls)
    with evaluation.state_restored(observed):
        for number, sample in enumerate(tensors(), 1):
            log.info("calibrating on sample %d", number)
            with evaluation.blamed_on_sample(f"calibration sample {number}"):
                observed(*sample)
    log.info("quantizing")
    model = arm_backend.convert(observed)
    if delegate:
        repairs.rewrite("fused_relu", activations.unfuse_activations, model)
    description = f"{number_format} from {count(len(samples) or 1, 'calibration sample')}"
    return Result(model, description, ranges, unrounded_outputs)


def adopt(model: GraphModule, spec: ArmCompileSpec | None, repairs: Repairs) -> Result:
    """For a model that came quantized. Only the repairs that keep its scales apply, and none without a spec."""
    if spec:
        _repair_arguments(model, spec, repairs)
        repairs.rewrite("fused_relu", activations.unfuse_activations, model)
        repairs.rewrite("unmarked_quantization", marks.mark_quantized_operators, model)
    return Result(model, "already quantized", list(map(_representable, model.graph.find_nodes(op="placeholder"))))


def _repair_arguments(model: GraphModule, spec: ArmCompileSpec, repairs: Repairs) -> None:
    repairs.rewrite("hardtanh_bounds", activations.spell_out_bounds, model)
    if spec.tosa_spec.is_U55_subset:
        repairs.rewrite("global_pool", pools.drop_unused_strides, model)


def _representable(placeholder: Node) -> Range:
    grid = next((arguments(user) for user in placeholder.users if user.target is QUANTIZE), None)
    return [(grid[end] - grid["zero_point"]) * grid["scale"] for end in ("quant_min", "quant_max")] if grid else None
