"""The stack that a model library needs.

The header is written before anything is compiled, so these are bounds for every level of optimization. They include our
driver, the C library and one interrupt's frame. tests/unit/lite/test_stack.py holds them to GCC's call graph.
"""

from collections.abc import Iterable

_AROUND_THE_NPU = frozenset({"kiln_quantize_per_tensor", "kiln_dequantize_per_tensor"})
_ON_THE_NPU = 1792
_WITH_INT8_KERNELS = 2304
_WITH_ANY_KERNEL = 3328


def stack_size(kernel_functions: Iterable[str]) -> int:
    """From lite's kernels. Generated code has none, and the least bound covers its calls of the int8 kernels."""
    others = set(kernel_functions) - _AROUND_THE_NPU
    if not others:
        return _ON_THE_NPU
    return _WITH_INT8_KERNELS if all(name.startswith("kiln_quantized_") for name in others) else _WITH_ANY_KERNEL
