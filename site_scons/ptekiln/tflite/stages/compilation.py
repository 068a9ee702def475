"""VELA and PTE."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ptekiln.base import files
from ptekiln.base.errors import KilnError
from ptekiln.base.units import count, format_size
from ptekiln.hardware.targets import Instructions, Target, npu_with_config
from ptekiln.hardware.vela_settings import VelaSettings
from ptekiln.program import estimates, pte_writer, vela
from ptekiln.program.assemble import measure
from ptekiln.program.fallback import AT_HOME, COMPILED, LEFT_BY_VELA
from ptekiln.program.findings import CpuOperator, Findings
from ptekiln.program.graph import Graph, KernelCall, Tensor
from ptekiln.program.payload import Payload
from ptekiln.tflite import ethos_u
from ptekiln.tflite.importer import Imported, import_model
from ptekiln.tflite.model import ETHOS_U, Model, Operator
from ptekiln.tflite.reader import read_file, with_plain_names
from ptekiln.tflite.stages.capture import node_of

_ROUTINE = ("QUANTIZE", "DEQUANTIZE")


def compile_model(*, source: Path, config: Path, flags: Sequence[str], compiled: Path, tables: Path) -> str:
    """Its streams share one schedule, so the tables have them as one partition."""
    with tempfile.TemporaryDirectory(prefix="ptekiln-") as name:
        folder = Path(name)
        (folder / "out.tflite").write_bytes(with_plain_names(source.read_bytes()))
        own_flags = [*(flag for flag in flags if not flag.startswith("--output-format")), "--output-format=tflite"]
        if lines := vela.failure_on(folder / "out.tflite", config, own_flags):
            raise KilnError("Vela could not compile the model", *lines)
        files.write(compiled, (folder / "out_vela.tflite").read_bytes())
        calls = [operator for operator in read_file(compiled).operators if operator.kind == ETHOS_U]
        found = [vela.read_tables(folder, None, stream_size=sum(map(ethos_u.stream_size, calls)))] if calls else []
    files.write_json(tables, {"partitions": found, "repairs": []})
    if not calls:
        return "nothing runs on the NPU"
    return f"{count(len(calls), 'command stream')}, {estimates.totals(tables).cycles:,} cycles estimated"


def assemble(
    *,
    name: str,
    source: Path,
    compiled: Path,
    target: Target,
    settings: VelaSettings | None,
    instructions: Instructions,
    program: Path,
    requirements: Path,
    findings: Path,
) -> str:
    """`compiled` is the source itself, unless Vela has run here."""
    original, model = read_pair(source, compiled, name)
    if model.is_compiled and not settings:
        advice = "give the file from before Vela, or its NPU as the target"
        raise KilnError(f"{name} is compiled for an Ethos-U, and {target.name} has none", advice)
    imported = import_model(model, name)
    for payload in imported.graph.payloads:
        if (npu := npu_with_config(Payload.unpack(payload).npu_config)) != target.name:
            problem = f"{name} was compiled for {npu or 'an unknown NPU'}, and target is {target.name}"
            raise KilnError(
                problem, f"use target={npu}, or give the file from before Vela" if npu else "compile it again"
            )
    fast_scratch_size = ethos_u.fast_scratch_size(model)
    if fast_scratch_size and not (settings and settings.cache):
        problem = (
            f"{name} was compiled for a memory mode with a cache, of which it uses {format_size(fast_scratch_size)}"
        )
        raise KilnError(problem, "give such a memory_mode, as Dedicated_Sram_384KB is")
    specs = {"target": target.name, "compile_flags": " ".join(settings.flags)} if settings else {}
    size = write_program(imported.graph, model, specs, instructions, fast_scratch_size, program, requirements)

    reason = AT_HOME if target.is_core else COMPILED if original.is_compiled else LEFT_BY_VELA
    inputs, nodes = [tensor.spec.as_given for tensor in model.inputs], list(map(node_of, original.operators))
    on_cpu, origins = _cpu_operators(imported, reason), [dict(zip(nodes, nodes, strict=True))]
    has_state, ranges = bool(imported.graph.state), [None] * len(inputs)
    Findings(inputs, [*ranges], has_state, [], on_cpu, origins, has_float_model=False, family=target.family).save(
        findings
    )
    return format_size(size)


def assemble_candidate(
    *, source: Path, compiled: Path, target: str, flags: Sequence[str], program: Path, requirements: Path
) -> str:
    """For a search, which has no use for findings."""
    _, model = read_pair(source, compiled, "the model")
    specs, graph = {"target": target, "compile_flags": " ".join(flags)}, import_model(model, "the model").graph
    size = write_program(graph, model, specs, "helium", ethos_u.fast_scratch_size(model), program, requirements)
    return format_size(size)


def read_pair(source: Path, compiled: Path, name: str) -> tuple[Model, Model]:
    """The operators that Vela has left get back the numbers that they have in the user's file."""
    original = read_file(source, name)
    if compiled == source:
        return original, original
    model, namesakes = read_file(compiled, name), defaultdict[tuple[str, str], list[Operator]](list)
    for operator in original.operators:
        namesakes[operator.kind, operator.outputs[0].name].append(operator)
    operators = (_renumbered(one, namesakes[one.kind, one.outputs[0].name]) for one in model.operators)
    return original, replace(model, operators=tuple(operators))


def _renumbered(operator: Operator, namesakes: list[Operator]) -> Operator:
    """A file may be stripped of its names. Then the result's shape and scale tell, and after those the order."""
    if not namesakes:
        return operator
    same = next((one for one in namesakes if one.outputs[0].spec == operator.outputs[0].spec), namesakes[0])
    namesakes.remove(same)
    return replace(operator, index=same.index)


def write_program(
    graph: Graph,
    model: Model,
    compile_specs: Mapping[str, str],
    instructions: Instructions,
    fast_scratch_size: int,
    program: Path,
    requirements: Path,
) -> int:
    def named(ends: Sequence[Tensor], names: Sequence[str]) -> tuple[Tensor, ...]:
        return tuple(replace(end, spec=replace(end.spec, name=name)) for end, name in zip(ends, names, strict=True))

    inputs, outputs = ([tensor.name for tensor in side] for side in (model.inputs, model.outputs))
    graph = replace(graph, inputs=named(graph.inputs, inputs), outputs=named(graph.outputs, outputs))
    files.write(program, data := pte_writer.write(graph, compile_specs))
    replace(measure(data, instructions), fast_scratch_size=fast_scratch_size).save(requirements)
    return len(data)


def _cpu_operators(imported: Imported, reason: str) -> list[CpuOperator]:
    """An operator may take several calls. The first that computes stands for it."""
    found, told = [], set()
    for call, origin in zip(imported.graph.calls, imported.origins, strict=True):
        if isinstance(call, KernelCall) and not re.search("::(de)?quantize_per_tensor", call.operator):
            is_main = origin not in told and origin.kind not in _ROUTINE and _is_main(call, origin.kind)
            found.append(CpuOperator(call.operator, node_of(origin), reason if is_main else AT_HOME))
            told |= {origin} if is_main else set()
    return found


def _is_main(call: KernelCall, kind: str) -> bool:
    is_layer = any(word in kind for word in ("CONV", "POOL", "CONNECTED", "MEAN", "MATMUL", "LSTM"))
    return call.operator != "aten::view_copy.out" and not (is_layer and call.operator.startswith("aten::"))
