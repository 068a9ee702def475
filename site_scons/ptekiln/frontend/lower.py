"""LOWER: quantize, partition and lower to TOSA, then run each level on the example inputs."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from executorch.backends.arm.common.arm_compile_spec import ArmCompileSpec
from torch.export import ExportedProgram
from torch.fx import GraphModule

from ptekiln import files, repair_names
from ptekiln.arrays import quantized
from ptekiln.execution.levels import lowering_departures
from ptekiln.frontend import arm_backend, ends, evaluation, origins, quantization, shortcuts, tosa_origins
from ptekiln.frontend.exported import load_program
from ptekiln.frontend.graphs import is_quantized
from ptekiln.frontend.interpreter import Interpreter
from ptekiln.frontend.repairs import Repairs
from ptekiln.frontend.tensors import spec_of, to_arrays
from ptekiln.input_ranges import warn_if_outside
from ptekiln.program import pte
from ptekiln.program.findings import Findings
from ptekiln.program.graph import Graph
from ptekiln.program.reference import Reference, save_references
from ptekiln.samples import read_calibration
from ptekiln.target import FLOAT, HOST_TARGETS
from ptekiln.tensor_spec import CHANNELS_LAST, TensorSpec
from ptekiln.units import count

log = logging.getLogger(__name__)

_CALLS_WITH_STATE = 4


@dataclass(frozen=True)
class Prepared:
    """A model that is quantized and ready to be lowered, and what it answers so far."""

    program: ExportedProgram
    methods: dict[str, Any]
    npu: ArmCompileSpec
    repairs: Repairs
    result: quantization.Result
    specs: list[TensorSpec]
    has_state: bool
    calls: Sequence[evaluation.Sample]
    float_outputs: evaluation.Outputs
    quantized_outputs: evaluation.Outputs


@shortcuts.applied()
def lower(
    *,
    exported: Path,
    calibration: Sequence[Sequence[Path]],
    family: str,
    quantize: str,
    delegate: bool,
    qdq_fusion_op: bool = False,
    io: str = "float",
    layout: str = "nchw",
    skip_repairs: Sequence[str] = (),
    lowered: Path,
    reference: Path,
    findings: Path,
    tosa: Path,
) -> str:
    ready = prepare(exported, calibration, family, quantize, delegate, io, layout, skip_repairs)
    program, npu, repairs, result, calls = ready.program, ready.npu, ready.repairs, ready.result, ready.calls
    with origins.blamed_on_operator("ExecuTorch cannot lower the model", exported), tosa_origins.recording() as sources:
        data, cpu_operators = arm_backend.lower(
            program, npu if delegate else None, repairs, ready.methods, qdq_fusion_op
        )
    graph = pte.read(data)
    if delegate and arm_backend.needs_quantization(program, npu):
        what = "no float operator" if graph.payloads else "nothing"
        log.warning("%s runs on the NPU, which takes only integers: try quantize=int8", what)
    elif delegate and not graph.payloads:
        log.warning("nothing runs on the NPU")

    log.info("running the TOSA reference model")
    references = _run_levels(graph, calls, ready.float_outputs, result.unrounded_outputs, ready.quantized_outputs)
    if any(lowering_departures(call, [tensor.spec for tensor in graph.outputs]) for call in references):
        log.info("measuring how much rounding matters")
        errors = evaluation.rounding_errors(result.model, calls)
        references = [replace(call, rounding_errors=error) for call, error in zip(references, errors, strict=True)]

    save_references(reference, references)
    tensor_origins = [sources[partition] for partition in graph.payloads]
    Findings(ready.specs, result.ranges, ready.has_state, repairs.applied, cpu_operators, tensor_origins).save(findings)
    files.write(lowered, data)
    for index, partition in enumerate(graph.payloads):  # for the user's own tools
        files.write(tosa / f"partition{index}.tosa", partition)
    on_cpu = f", {count(len(cpu_operators), 'operator')} on the CPU" if cpu_operators and delegate else ""
    partitions = count(len(graph.payloads), "partition" if family in HOST_TARGETS else "NPU partition")
    return f"{result.description}, {partitions}{on_cpu}{repair_names.mention(repairs.applied)}"


def prepare(
    exported: Path,
    calibration: Sequence[Sequence[Path]],
    family: str,
    quantize: str,
    delegate: bool,
    io: str,
    layout: str,
    skip_repairs: Sequence[str],
) -> Prepared:
    torch.set_num_threads(1)  # the thread count changes the order of float sums, and with it the scales
    log.info("loading the exported model")
    program = load_program(exported)
    origins.mark(program)
    examples, _ = program.example_inputs
    model: GraphModule = program.module(check_guards=False)  # the quantizer's passes reject the guard module
    first_outputs, has_state = evaluation.probe(model, examples)
    calls = [examples] * (_CALLS_WITH_STATE if has_state else 1)
    float_outputs = evaluation.evaluate(model, calls) if has_state else [first_outputs]

    specs = [_as_given(tensor, layout) for tensor in examples]
    npu, repairs = arm_backend.compile_spec(family, quantize), Repairs(skip_repairs)
    with origins.blamed_on_operator("ExecuTorch cannot quantize the model", exported):
        if is_quantized(model):
            if calibration:
                log.warning("the model is already quantized, so calibration= is not used")
            result = quantization.adopt(model, npu if delegate else None, repairs)
        elif quantize == FLOAT:
            result = quantization.Result(model, "not quantized", [None] * len(specs))
        else:
            names = list(map(str, program.graph_signature.user_inputs))
            samples = read_calibration(calibration, specs, names) if calibration else []
            result = quantization.quantize(program, model, calls, samples, npu, quantize, delegate, repairs)
        warn_if_outside([to_arrays(examples)], result.ranges, "example input")
        quantized_outputs = evaluation.evaluate(result.model, calls) if is_quantized(result.model) else []
        methods: dict[str, Any] = {}
        if quantize != FLOAT or quantized_outputs or (io, layout) != ("float", "nchw"):
            program, methods = ends.export(result.model, examples, first_outputs, io, layout)
    return Prepared(program, methods, npu, repairs, result, specs, has_state, calls, float_outputs, quantized_outputs)


def _as_given(example: torch.Tensor, layout: str) -> TensorSpec:
    """What the user's files are fitted to. They may have the shape of the spec, or the shape that it is stored in."""
    spec = spec_of(example)
    return replace(spec, dim_order=CHANNELS_LAST) if layout == "nhwc" and example.dim() == 4 else spec


def _run_levels(
    graph: Graph,
    calls: Sequence[evaluation.Sample],
    floats: evaluation.Outputs,
    unrounded: evaluation.Outputs,
    rounded: evaluation.Outputs,
) -> list[Reference]:
    interpreter, references = Interpreter(graph), []
    for number, call in enumerate(calls):
        inputs = [quantized(array, tensor.spec) for array, tensor in zip(to_arrays(call), graph.inputs, strict=True)]
        outputs = interpreter.run(inputs)
        before, after = (level[number] if level else [] for level in (unrounded, rounded))
        references.append(Reference(inputs, floats[number], outputs, after, interpreter.exchanges, before))
    return references
