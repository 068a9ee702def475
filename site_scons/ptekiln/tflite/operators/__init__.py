"""TFLite's operators as calls of the CPU's kernels, with TFLite Micro's very arithmetic."""

from ptekiln.tflite.operators import arithmetic, copies, windows
from ptekiln.tflite.operators.operands import Translation

TRANSLATIONS: dict[str, Translation] = {**windows.TRANSLATIONS, **arithmetic.TRANSLATIONS, **copies.TRANSLATIONS}
