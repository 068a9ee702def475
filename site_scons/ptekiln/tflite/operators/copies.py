"""The operators that only move data."""

from ptekiln.program import graph
from ptekiln.tflite.builder import Builder
from ptekiln.tflite.model import Operator
from ptekiln.tflite.operators.operands import Translation, operand


def _reshape(build: Builder, operator: Operator) -> list[graph.Tensor]:
    """The output's shape is in the file, so whatever computes it is not needed."""
    return [build.view(build.value(operand(operator, 0)), operator.outputs[0].shape)]


RESHAPES = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
TRANSLATIONS: dict[str, Translation] = dict.fromkeys(RESHAPES, _reshape)
