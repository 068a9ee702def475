"""PTE: put Vela's payloads in place of the TOSA, which gives a standard ExecuTorch program."""

from collections.abc import Sequence
from pathlib import Path

from ptekiln import files
from ptekiln.program import pte
from ptekiln.program.graph import Graph, KernelCall, Tensor
from ptekiln.program.needs import ALIGNMENT, KernelUse, Needs
from ptekiln.program.payload import Payload
from ptekiln.units import align, format_size

_DEQUANTIZE = "quantized_decomposed::dequantize_per_tensor.out"


def assemble(*, lowered: Path, streams: Path, target: str, flags: Sequence[str], program: Path, needs: Path) -> str:
    payloads = list(files.read_archive(streams).values())
    data = pte.replace_delegates(lowered.read_bytes(), payloads, {"target": target, "compile_flags": " ".join(flags)})
    files.write(program, data)
    measure(data).save(needs)
    return format_size(len(data))


def measure(data: bytes) -> Needs:
    graph = pte.read(data)
    return Needs(
        size=len(data),
        arena_size=sum(align(size, ALIGNMENT) for size in graph.buffer_sizes),
        scratch_size=max((Payload.unpack(payload).scratch_size for payload in graph.payloads), default=0),
        partitions=len(graph.payloads),
        kernels=tuple(_use(call) for call in graph.calls if isinstance(call, KernelCall)),
        inputs=tuple(tensor.spec for tensor in graph.inputs),
        outputs=tuple(tensor.spec for tensor in graph.outputs),
        output_steps=tuple(_step(graph, tensor) for tensor in graph.outputs),
    )


def _use(call: KernelCall) -> KernelUse:
    # The last argument repeats the result.
    values = (item for value in call.arguments[:-1] for item in (value if isinstance(value, tuple) else (value,)))
    specs = [value.spec for value in values if isinstance(value, Tensor)]
    return KernelUse(call.operator, tuple(spec.dtype for spec in specs), tuple(spec.shape for spec in specs))


def _step(graph: Graph, output: Tensor) -> float:
    for call in graph.calls:
        match call:
            case KernelCall(operator, (_, float(scale), *_, result)) if operator == _DEQUANTIZE and result is output:
                return scale
    return 0.0
