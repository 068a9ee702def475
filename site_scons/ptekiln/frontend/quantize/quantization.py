"""Quantize a model, with the repairs that belong before and after."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from torch.export import ExportedProgram
from torch.fx import GraphModule, Node

from ptekiln.base.units import count
from ptekiln.frontend import evaluation, origins
from ptekiln.frontend.graphs import QUANTIZE, arguments
from ptekiln.frontend.lower import arm_backend
from ptekiln.frontend.lower.arm_backend import CortexM, Spec, is_u55
from ptekiln.frontend.quantize import pixels
from ptekiln.frontend.quantize.equalization import equalize
from ptekiln.frontend.quantize.formats import formats_by_node, wide_transposed_convolutions
from ptekiln.frontend.quantize.quantizer import Scheme
from ptekiln.frontend.repairs import (
    Repairs,
    activations,
    batch_norms,
    cells,
    groups,
    indexing,
    integers,
    marks,
    masks,
    negations,
    operands,
    pools,
    rare_arguments,
    resizes,
    scalars,
    scales,
    softmax,
    spellings,
    trained,
    views,
    writes,
)
from ptekiln.frontend.sensitivity.record import Record, recording
from ptekiln.frontend.tensors import like, to_arrays
from ptekiln.options.precision import IN_FLOAT
from ptekiln.options.table import LoweringOptions
from ptekiln.tensors.arrays import Array
from ptekiln.tensors.ranges import Range, calibrated_ranges

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    model: GraphModule
    description: str
    ranges: list[Range]  # by input
    unrounded_outputs: evaluation.Outputs = field(default_factory=list)
    has_float_model: bool = True
    record: Record = field(default_factory=Record)


def quantize(
    program: ExportedProgram,
    model: GraphModule,
    calls: Sequence[evaluation.Sample],
    samples: Sequence[Sequence[Array]],
    spec: Spec,
    options: LoweringOptions,
    repairs: Repairs,
) -> Result:
    """`model` is the program's module. Without samples, it is calibrated on the calls with the example inputs."""
    examples = calls[0]
    scheme = choose_scheme(program, spec, options, repairs)

    def tensors() -> Iterator[evaluation.Sample]:
        """One at a time: each is a copy, and there may be a gigabyte of them."""
        return (like(examples, sample) for sample in samples or map(to_arrays, calls))

    ranges = calibrated_ranges(samples or [to_arrays(examples)], "the samples" if samples else "the example inputs")
    model = repair(program, model, tensors(), spec, options, repairs)
    if options.delegate:
        repairs.rewrite("byte_input", pixels.take_bytes, model)
    if "byte_input" in repairs.applied:  # what picked bytes now picks floats
        repairs.rewrite("constant_index", indexing.index_with_slices, model)
    if options.io == "uint8":
        pixels.take_floats_as_bytes(model, ranges)
    pairs = equalize(model, tensors()) if options.equalize else None

    observed = observe(model, spec, scheme, options, repairs)
    unrounded_outputs = evaluation.evaluate_unrounded(observed, calls)
    with evaluation.state_restored(observed), recording(observed) as record:
        for number, sample in enumerate(tensors(), 1):
            log.info("calibrating on sample %d", number)
            with evaluation.blamed_on_sample(f"calibration sample {number}"):
                observed(*sample)
    log.info("quantizing")
    pixels.keep_every_level(observed)
    model = finish(observed, options, repairs)
    pixels.read_as_levels(model)
    return Result(model, _describe(scheme, len(samples) or 1, pairs), ranges, unrounded_outputs, record=record)


def choose_scheme(program: ExportedProgram, spec: Spec, options: LoweringOptions, repairs: Repairs) -> Scheme:
    formats = formats_by_node(program.graph, options.precision)
    if options.delegate and is_u55(spec):
        refused = wide_transposed_convolutions(program.graph, options.quantize, formats)
        if repairs.use("int16_transposed_convolution", bool(refused)):
            formats |= dict.fromkeys(refused, "int8")
    return Scheme(options.quantize, options.per_channel, options.observer, formats)


def repair(
    program: ExportedProgram,
    model: GraphModule,
    samples: Iterable[evaluation.Sample],
    spec: Spec,
    options: LoweringOptions,
    repairs: Repairs,
) -> GraphModule:
    """This and the next two are the steps that training shares with calibration."""
    if repairs.use("in_place_write", writes.has_indirect_write(program)):
        model = writes.without_writes(program)
    repairs.rewrite("shared_batch_norm", batch_norms.unshare_folded_layers, model)
    repairs.rewrite("grouped_batch_norm", groups.fold_batch_norms, model)
    repairs.rewrite("grouped_transpose", groups.convolve_each_group, model)
    repairs.rewrite("attention_mask", lambda model: masks.soften_masks(model, samples), model)
    formats = formats_by_node(program.graph, options.precision)
    in_float = [name for name, number_format in formats.items() if number_format == IN_FLOAT]
    repairs.rewrite("log_softmax", lambda model: softmax.subtract_logarithm_of_sum(model, in_float), model)
    _keep_meanings(model, repairs)
    if options.delegate:
        repairs.rewrite("recurrent_cell", cells.spell_out_cells, model)
        repairs.rewrite("instance_norm", spellings.normalize_instances_as_groups, model)
        repairs.rewrite("operator_alias", spellings.replace_aliases, model)
        repairs.rewrite("constant_index", indexing.index_with_slices, model)
        repairs.rewrite("negative_pad", rare_arguments.crop_with_slices, model)
        repairs.rewrite("relu6", activations.spell_relu6_as_hardtanh, model)
        repairs.rewrite("transpose_alias", views.spell_as_permute, model)
        repairs.rewrite("split", views.split_into_slices, model)
        repairs.rewrite("pool1d", pools.pool_in_two_dimensions, model)
        repairs.rewrite("idle_ceil_mode", pools.drop_idle_ceil_mode, model)
        _repair_arguments(model, spec, repairs)
    return model


def observe(model: GraphModule, spec: Spec, scheme: Scheme, options: LoweringOptions, repairs: Repairs) -> GraphModule:
    feeders = origins.feeders(model)
    takes_int32 = options.delegate and not (is_u55(spec) or isinstance(spec, CortexM))
    arithmetic = integers.HiddenArithmetic(has_float_outputs=options.io == "float", npu_takes_int32=takes_int32)
    repairs.rewrite("exact_integers", arithmetic.hide, model)
    observed = arm_backend.add_observers(model, spec, scheme)
    arithmetic.reveal(observed)
    origins.restore(observed, feeders)
    repairs.rewrite("int64_state", writes.aim_updates_at_buffers, observed)
    return observed


def finish(observed: GraphModule, options: LoweringOptions, repairs: Repairs) -> GraphModule:
    repairs.rewrite("int16_scale", scales.use_all_16_bits, observed)
    repairs.rewrite("bias_overflow", scales.make_room_for_biases, observed)
    model = arm_backend.convert(observed)
    if options.delegate:
        repairs.rewrite("fused_relu", activations.unfuse_activations, model)
        repairs.rewrite("negation_scale", negations.rescale_after_negating, model)
    return model


def adopt(model: GraphModule, spec: Spec | None, repairs: Repairs) -> Result:
    """For a model that came quantized. Only the repairs that keep its scales apply, and none without a spec."""
    if spec:
        _repair_arguments(model, spec, repairs)
        is_marked = any(map(marks.is_marked, model.graph.nodes))
        repairs.rewrite("idle_dropout", trained.drop_idle_dropouts, model)
        repairs.rewrite("unfolded_batch_norm", trained.fold_batch_norms, model)
        repairs.rewrite("float_bias", marks.quantize_biases, model)
        repairs.rewrite("fused_relu", activations.unfuse_activations, model)
        repairs.rewrite("negation_scale", negations.rescale_after_negating, model)
        if not is_marked:
            repairs.rewrite("unmarked_quantization", marks.mark_quantized_operators, model)
    ranges = list(map(_representable, model.graph.find_nodes(op="placeholder")))
    return Result(model, "already quantized", ranges, has_float_model=False)


def _describe(scheme: Scheme, samples: int, equalized_pairs: int | None) -> str:
    *others, last = dict.fromkeys([scheme.number_format, *scheme.formats.values()])
    formats = f"{', '.join(others)} and {last}" if others else last
    equalized = "" if equalized_pairs is None else f", {count(equalized_pairs, 'pair')} of layers equalized"
    return f"{formats} from {count(samples, 'calibration sample')}{equalized}"


def _keep_meanings(model: GraphModule, repairs: Repairs) -> None:
    """The operators that the quantizer would change or refuse, wherever they are to run."""
    repairs.rewrite("joined_state", writes.show_joined_state, model)
    repairs.rewrite("idle_detach", writes.drop_detaches, model)
    repairs.rewrite("rsub_alpha", rare_arguments.subtract_forwards, model)
    repairs.rewrite("scaled_operand", rare_arguments.multiply_first, model)
    repairs.rewrite("cosine_axis", rare_arguments.name_cosine_arguments, model)
    repairs.rewrite("norm_order", rare_arguments.spell_out_norms, model)
    repairs.rewrite("pool3d", pools.pool_volumes_in_two_steps, model)
    repairs.rewrite("pool_axes", pools.spell_out_axes, model)
    repairs.rewrite("adaptive_pool_axes", pools.batch_adaptive_pools, model)
    repairs.rewrite("logical_rank", operands.match_logical_ranks, model)
    repairs.rewrite("scatter_type", operands.cast_scattered_values, model)
    repairs.rewrite("pool_divisor", pools.divide_whole_windows, model)
    repairs.rewrite("fractional_resize", resizes.round_ignored_factors, model)
    repairs.rewrite("max_with_indices", spellings.find_indices_apart, model)
    repairs.rewrite("grid_sample_range", spellings.sample_grids_in_float, model)
    repairs.rewrite("scalar_shape", scalars.keep_scalars_without_axes, model)


def _repair_arguments(model: GraphModule, spec: Spec, repairs: Repairs) -> None:
    repairs.rewrite("hardtanh_bounds", activations.spell_out_bounds, model)
    if is_u55(spec):
        repairs.rewrite("global_pool", pools.drop_unused_strides, model)


def _representable(placeholder: Node) -> Range:
    grid = next((arguments(user) for user in placeholder.users if user.target is QUANTIZE), None)
    return [(grid[end] - grid["zero_point"]) * grid["scale"] for end in ("quant_min", "quant_max")] if grid else None
