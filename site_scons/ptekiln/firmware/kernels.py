"""The CPU kernels that the lite runtime has."""

from collections.abc import Iterable
from dataclasses import dataclass

from ptekiln.errors import KilnError
from ptekiln.program.needs import KernelUse, Needs
from ptekiln.units import count

MAX_RANK = 8  # KILN_MAX_RANK


@dataclass(frozen=True)
class Kernel:
    name: str
    overload: str
    function: str
    signatures: tuple[tuple[str, ...], ...]  # the types of its tensor arguments
    exact: bool  # gives PyTorch's very bits


_QUANTIZED = ("int8", "uint8", "int16")
KERNELS = {
    f"{kernel.name}.{kernel.overload}": kernel
    for kernel in (
        Kernel("aten::_softmax", "out", "kiln_softmax", (("float32", "float32"),), exact=False),
        Kernel(
            "aten::add",
            "out",
            "kiln_add",
            tuple((dtype,) * 3 for dtype in ("float32", *_QUANTIZED, "int32", "int64")),
            exact=False,  # with an alpha, PyTorch fuses the multiplication on some hosts
        ),
        *(
            Kernel(f"{namespace}::{name}", "out", f"kiln_{name}", signatures, exact=True)
            for namespace in ("quantized_decomposed", "cortex_m")
            for name, signatures in (
                ("dequantize_per_tensor", tuple((dtype, "float32") for dtype in _QUANTIZED)),
                ("quantize_per_tensor", tuple(("float32", dtype) for dtype in _QUANTIZED)),
            )
        ),
    )
}


def select_kernels(model: str, needs: Needs) -> list[Kernel]:
    if missing := sorted(set(_missing(needs.kernels))):
        remedy = (
            "the NPU does not take these as the model uses them: rewrite or remove them in the model"
            if needs.partitions
            else "nothing runs on the NPU, which needs delegate=1 and quantize=int8"
        )
        raise KilnError(
            f"{model} needs {count(len(missing), 'CPU kernel')} that the lite runtime lacks: {', '.join(missing)}",
            f"lite has: {', '.join(KERNELS)}",
            remedy,
        )
    return [KERNELS[operator] for operator in needs.operators]


def _missing(uses: Iterable[KernelUse]) -> Iterable[str]:
    for use in uses:
        if use.operator not in KERNELS:
            is_conversion = use.operator.startswith("dim_order_ops::")
            yield use.operator + (f" (a change of type or layout, from {use.dtypes[0]})" if is_conversion else "")
        elif use.dtypes not in KERNELS[use.operator].signatures:
            yield f"{use.operator} for ({', '.join(use.dtypes)})"
        elif use.rank > MAX_RANK:
            yield f"{use.operator} for more than {MAX_RANK} dimensions"
