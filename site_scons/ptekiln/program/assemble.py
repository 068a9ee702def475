"""PTE: put each partition's compiled payload in place of its TOSA, which gives a standard ExecuTorch program."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ptekiln import files
from ptekiln.program import pte, vgf
from ptekiln.program.graph import Graph, KernelCall, Tensor
from ptekiln.program.needs import ALIGNMENT, KernelUse, Needs
from ptekiln.program.payload import Payload, Streams, is_npu_payload
from ptekiln.units import align, format_size

_DEQUANTIZE = ("quantized_decomposed::dequantize_per_tensor.out", "cortex_m::dequantize_per_tensor.out")


def assemble(*, lowered: Path, streams: Path, target: str, flags: Sequence[str], program: Path, needs: Path) -> str:
    compiled, specs = Streams.load(streams), {"target": target, "compile_flags": " ".join(flags)}
    data = pte.replace_delegates(lowered.read_bytes(), compiled.payloads, specs)
    return _save(data, program, needs, compiled.fast_scratch_size)


def keep_tosa(*, lowered: Path, program: Path, needs: Path) -> str:
    return _save(lowered.read_bytes(), program, needs)


def convert_to_vgf(*, lowered: Path, program: Path, needs: Path) -> str:
    data = lowered.read_bytes()
    payloads = [vgf.convert(tosa, index) for index, tosa in enumerate(pte.read(data).payloads)]
    return _save(pte.replace_delegates(data, payloads, {}), program, needs)


def _save(data: bytes, program: Path, needs: Path, fast_scratch_size: int = 0) -> str:
    files.write(program, data)
    replace(measure(data), fast_scratch_size=fast_scratch_size).save(needs)
    return format_size(len(data))


def measure(data: bytes) -> Needs:
    graph = pte.read(data)
    return Needs(
        size=len(data),
        arena_size=sum(align(size, ALIGNMENT) for size in graph.buffer_sizes),
        scratch_size=max(
            (Payload.unpack(payload).scratch_size for payload in graph.payloads if is_npu_payload(payload)), default=0
        ),
        partitions=len(graph.payloads),
        kernels=tuple(_use(call) for call in graph.calls if isinstance(call, KernelCall)),
        inputs=tuple(tensor.spec for tensor in graph.inputs),
        outputs=tuple(tensor.spec for tensor in graph.outputs),
        output_steps=tuple(_step(graph, tensor) for tensor in graph.outputs),
        value_count=graph.value_count,
    )


def _use(call: KernelCall) -> KernelUse:
    # The last argument repeats the result.
    values = (item for value in call.arguments[:-1] for item in (value if isinstance(value, tuple) else (value,)))
    specs = [value.spec for value in values if isinstance(value, Tensor)]
    return KernelUse(call.operator, tuple(spec.dtype for spec in specs), tuple(spec.shape for spec in specs))


def _step(graph: Graph, output: Tensor) -> float:
    for call in graph.calls:
        match call:
            case KernelCall(operator, (_, float(scale), *_, result)) if operator in _DEQUANTIZE and result is output:
                return scale
    return 0.0
