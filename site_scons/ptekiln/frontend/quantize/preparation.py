"""Load the captured model, quantize it as the options say, and note what it answers at each step."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule

from ptekiln.frontend import evaluation, origins
from ptekiln.frontend.capture.exported import load_program
from ptekiln.frontend.graphs import is_quantized
from ptekiln.frontend.lower import arm_backend
from ptekiln.frontend.quantize import ends, quantization
from ptekiln.frontend.repairs import Repairs, writes
from ptekiln.frontend.tensors import spec_of, to_arrays
from ptekiln.hardware.targets import FLOAT
from ptekiln.options.table import LoweringOptions
from ptekiln.program.reference import Reference
from ptekiln.tensors.ranges import warn_if_outside
from ptekiln.tensors.samples import read_calibration
from ptekiln.tensors.spec import CHANNELS_LAST, TensorSpec

log = logging.getLogger(__name__)

_CALLS_WITH_STATE = 4
_TAILS_OF_NOISE = 0.1  # an example is often random, and a few of its values then pass any real data's range
_QUANTIZERS_OPTIONS = ("precision", "observer", "equalize", "per_channel")


@dataclass(frozen=True)
class Prepared:
    """A model that is quantized and ready to be lowered, and what it answers so far."""

    program: ExportedProgram
    methods: dict[str, Any]
    npu: arm_backend.Spec
    repairs: Repairs
    result: quantization.Result
    specs: list[TensorSpec]
    has_state: bool
    calls: Sequence[evaluation.Sample]
    answers: list[Reference]  # with the inputs as the model takes them, and no lowered outputs


def prepare(exported: Path, calibration: Sequence[Sequence[Path]], family: str, options: LoweringOptions) -> Prepared:
    quantize, delegate, io, layout = options.quantize, options.delegate, options.io, options.layout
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
    npu = arm_backend.compile_spec(family, quantize, [entry.number_format for entry in options.precision])
    repairs = Repairs(options.skip_repairs)
    with origins.blamed_on_operator("ExecuTorch cannot quantize the model", exported):
        if is_quantized(model):
            _warn_of_unused(options, calibration)
            result = quantization.adopt(model, npu if delegate else None, repairs)
        elif quantize == FLOAT:
            repairs.rewrite("in_place_write", writes.copy_written_inputs, model)
            result = quantization.Result(model, "not quantized", [None] * len(specs))
        else:
            names = list(map(str, program.graph_signature.user_inputs))
            samples = read_calibration(calibration, specs, names) if calibration else []
            result = quantization.quantize(program, model, calls, samples, npu, options, repairs)
        warn_if_outside([to_arrays(examples)], result.ranges, "example input", _TAILS_OF_NOISE)
        quantized_outputs = evaluation.evaluate(result.model, calls) if is_quantized(result.model) else []
        methods: dict[str, Any] = {}
        if quantize != FLOAT or quantized_outputs or repairs.applied or (io, layout) != ("float", "nchw"):
            program, methods = ends.export(result.model, examples, first_outputs, io, layout)
    answers = [
        Reference(
            inputs=to_arrays(call),
            float_outputs=float_outputs[number],
            lowered_outputs=[],
            quantized_outputs=quantized_outputs[number] if quantized_outputs else [],
            unrounded_outputs=result.unrounded_outputs[number] if result.unrounded_outputs else [],
        )
        for number, call in enumerate(calls)
    ]
    return Prepared(program, methods, npu, repairs, result, specs, has_state, calls, answers)


def _warn_of_unused(options: LoweringOptions, calibration: Sequence[Sequence[Path]]) -> None:
    unused = [name for name in options.differences(LoweringOptions.of()) if name in _QUANTIZERS_OPTIONS]
    for name in ["calibration", *unused] if calibration else unused:
        log.warning("the model is already quantized, so %s= is not used", name)


def _as_given(example: torch.Tensor, layout: str) -> TensorSpec:
    """What the user's files are fitted to. They may have the shape of the spec, or the shape that it is stored in."""
    spec = spec_of(example)
    return replace(spec, dim_order=CHANNELS_LAST) if layout == "nhwc" and example.dim() == 4 else spec
