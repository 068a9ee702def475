"""TFLite's operators as calls of the CPU's kernels, with TFLite Micro's very arithmetic."""

from ptekiln.tflite.operators import activations, arithmetic, conversions, copies, lstm, reductions, resizing, windows
from ptekiln.tflite.operators.operands import Translation

TRANSLATIONS: dict[str, Translation] = {
    kind: translation
    for family in (activations, arithmetic, conversions, copies, lstm, reductions, resizing, windows)
    for kind, translation in family.TRANSLATIONS.items()
}
