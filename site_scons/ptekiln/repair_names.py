"""The repairs that `skip_repairs` can name, by the stage that applies them. docs/repairs.md explains each."""

IN_LOWER = (
    "in_place_write",
    "shared_batch_norm",
    "initial_state",
    "int64_state",
    "attention_mask",
    "fused_relu",
    "right_shift",
    "hardtanh_bounds",
    "pooled_table",
    "transpose_alias",
    "split",
    "unmarked_quantization",
    "relu6",
    "pool1d",
    "global_pool",
)
IN_VELA = (
    "sliced_matmul",
    "sliced_window",
    "batched_activation",
    "transposed_table",
    "transposed_constant",
    "transposed_concatenation",
    "clamped_concatenation",
    "chained_tables",
    "reshaped_minimum",
    "pass_through",
)
ALL = IN_LOWER + IN_VELA


def mention(applied: list[str]) -> str:
    """For the end of a stage's line."""
    return f", repaired: {', '.join(applied)}" if applied else ""
