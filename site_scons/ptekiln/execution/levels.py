"""Compare the levels above the command stream: float PyTorch, the quantized graph and TOSA."""

from collections.abc import Sequence

from ptekiln.errors import KilnError
from ptekiln.execution.compare import relative_error
from ptekiln.program.reference import Reference

# TOSA rounds differently from the quantized graph, and a deep net amplifies that as it does quantization's own error.
# So lowering is at fault only where it loses several times as much, and a visible amount.
_TOLERATED_FACTOR = 4
_TOLERATED_ERROR = 0.05


def check_levels(calls: Sequence[Reference]) -> None:
    for call in calls:
        _check_lowering(call)


def _check_lowering(reference: Reference) -> None:
    before = reference.quantized_outputs or reference.float_outputs
    levels = zip(reference.float_outputs, before, reference.lowered_outputs, strict=True)
    for index, (wanted, given, lowered) in enumerate(levels):
        loss_before, loss = relative_error(given, wanted), relative_error(lowered, wanted)
        # An index or a mask flips on the smallest rounding, so only real numbers can tell.
        if wanted.dtype.kind == "f" and loss > _TOLERATED_FACTOR * loss_before + _TOLERATED_ERROR:
            raise KilnError(
                f"ExecuTorch's lowering changed output {index}: it is {loss:.1%} off float PyTorch, "
                f"and was {loss_before:.1%} off before",
                "known causes: a ReLU or hardtanh that feeds a concatenation, and a buffer that the model updates",
                "rewrite that part of the model; check=0 builds it as it is",
            )
