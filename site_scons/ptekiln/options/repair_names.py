"""The repairs that `skip_repairs` can name, by the stage that applies them. docs/repairs.md explains each."""

import functools
from collections.abc import Iterable

from ptekiln.base.console import console

IN_LOWER = (
    "byte_input",
    "integer_kernels",
    "in_place_write",
    "shared_batch_norm",
    "initial_state",
    "int64_state",
    "attention_mask",
    "fused_relu",
    "log_softmax",
    "int16_scale",
    "bias_overflow",
    "forked_accumulator",
    "int16_transposed_convolution",
    "right_shift",
    "hardtanh_bounds",
    "pooled_table",
    "transpose_alias",
    "split",
    "unmarked_quantization",
    "unfolded_batch_norm",
    "float_bias",
    "idle_dropout",
    "relu6",
    "pool1d",
    "pool3d",
    "global_pool",
    "exact_integers",
    "integer_types",
    "int64_result",
    "rsub_alpha",
    "pool_divisor",
    "fractional_resize",
    "max_with_indices",
    "recurrent_cell",
    "instance_norm",
    "operator_alias",
    "constant_index",
    "cosine_axis",
    "norm_order",
    "pool_axes",
    "negative_pad",
    "grid_sample_range",
    "scalar_shape",
    "joined_state",
    "idle_detach",
    "grouped_batch_norm",
    "grouped_transpose",
    "negation_scale",
    "scaled_operand",
    "adaptive_pool_axes",
    "idle_ceil_mode",
    "logical_rank",
    "scatter_type",
    "int16_cumsum",
    "leading_scalar",
)
IN_VELA = (
    "sliced_matmul",
    "sliced_window",
    "sliced_rescale",
    "transposed_table",
    "transposed_constant",
    "transposed_concatenation",
    "clamped_concatenation",
    "nested_concatenation",
    "chained_tables",
    "reshaped_minimum",
    "pass_through",
    "transposed_output",
    "sliced_extreme",
    "lost_output",
)
RETIRED = {"batched_activation": "Vela 5.2"}
"""Names that stay accepted, each with the release that mended its fault."""
ALL = (*IN_LOWER, *IN_VELA, *RETIRED)


def mention(applied: list[str]) -> str:
    """For the end of a stage's line."""
    return f", repaired: {', '.join(applied)}" if applied else ""


def warn_of_retired(skipped: Iterable[str]) -> None:
    for name in skipped:
        if name in RETIRED:
            _warn_once(name)


@functools.cache
def _warn_once(name: str) -> None:
    console.warning(f"skip_repairs={name} has no effect: {RETIRED[name]} no longer needs that repair")
