"""PTE: put each partition's compiled payload in place of its TOSA, which gives a standard ExecuTorch program."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ptekiln.base import files
from ptekiln.base.units import align, format_size
from ptekiln.hardware.targets import ALIGNMENT, Instructions
from ptekiln.program import pte, vgf
from ptekiln.program.direct.constants import Constants
from ptekiln.program.direct.placement import place
from ptekiln.program.direct.steps import NeedsLiteError
from ptekiln.program.direct.translation import steps_of
from ptekiln.program.graph import Graph, KernelCall, Tensor
from ptekiln.program.output_limits import dequantized_limits
from ptekiln.program.payload import Payload, Streams, is_npu_payload
from ptekiln.program.requirements import KernelUse, Requirements


def assemble(
    *,
    lowered: Path,
    streams: Path,
    target: str,
    flags: Sequence[str],
    program: Path,
    requirements: Path,
    instructions: Instructions = "helium",
) -> str:
    compiled, specs = Streams.load(streams), {"target": target, "compile_flags": " ".join(flags)}
    data = pte.replace_delegates(lowered.read_bytes(), compiled.payloads, specs)
    return _save(data, program, requirements, instructions, compiled.fast_scratch_size)


def keep_lowered(*, lowered: Path, instructions: Instructions, program: Path, requirements: Path) -> str:
    return _save(lowered.read_bytes(), program, requirements, instructions)


def convert_to_vgf(*, lowered: Path, program: Path, requirements: Path) -> str:
    data = lowered.read_bytes()
    payloads = [vgf.convert(tosa, index) for index, tosa in enumerate(pte.read(data).payloads)]
    return _save(pte.replace_delegates(data, payloads, {}), program, requirements, "plain")


def _save(
    data: bytes, program: Path, requirements: Path, instructions: Instructions, fast_scratch_size: int = 0
) -> str:
    files.write(program, data)
    replace(measure(data, instructions), fast_scratch_size=fast_scratch_size).save(requirements)
    return format_size(len(data))


def measure(data: bytes, instructions: Instructions = "plain") -> Requirements:
    graph = pte.read(data)
    requirements = Requirements(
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
        has_state=bool(graph.state),
        instructions=instructions,
    )
    try:
        steps = steps_of(graph, instructions)
    except NeedsLiteError as obstacle:
        return replace(requirements, obstacle_to_direct=str(obstacle))
    arena_size = place(steps, shares_scratch=False).arena_size
    return replace(requirements, direct_size=Constants.of(steps).size, direct_arena_size=arena_size)


def _use(call: KernelCall) -> KernelUse:
    # The last argument repeats the result.
    values = (item for value in call.arguments[:-1] for item in (value if isinstance(value, tuple) else (value,)))
    specs = [value.spec for value in values if isinstance(value, Tensor)]
    return KernelUse(call.operator, tuple(spec.dtype for spec in specs), tuple(spec.shape for spec in specs))


def _step(graph: Graph, output: Tensor) -> float:
    return limits.step if (limits := dequantized_limits(graph, output)) else 0.0
