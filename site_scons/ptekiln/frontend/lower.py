"""LOWER: quantize, partition and lower to TOSA, then run each level on the example inputs."""

import logging
from collections.abc import Sequence
from pathlib import Path

import torch

from ptekiln import files
from ptekiln.frontend import arm_backend, shortcuts
from ptekiln.frontend.exported import load_program
from ptekiln.frontend.interpreter import Interpreter
from ptekiln.frontend.tensors import evaluate, like, spec_of, to_arrays
from ptekiln.frontend.user_code import blamed_on_model
from ptekiln.program import pte
from ptekiln.program.reference import Reference, save_references
from ptekiln.samples import read_calibration
from ptekiln.target import FLOAT
from ptekiln.units import count

log = logging.getLogger(__name__)


@shortcuts.applied()
def lower(
    *,
    exported: Path,
    calibration: Sequence[Sequence[Path]],
    family: str,
    quantize: str,
    delegate: bool,
    qdq_fusion_op: bool = False,
    lowered: Path,
    reference: Path,
    tosa: Path,
) -> str:
    torch.set_num_threads(1)  # the thread count changes the order of float sums, and with it the scales
    log.info("loading the exported model")
    program = load_program(exported)
    examples, _ = program.example_inputs
    inputs = to_arrays(examples)
    model: torch.nn.Module = program.module(check_guards=False)  # the quantizer's passes reject the guard module
    float_outputs, quantized_outputs = evaluate(model, examples), []

    npu = arm_backend.compile_spec(family, quantize)
    if quantize != FLOAT:
        specs, names = [spec_of(tensor) for tensor in examples], program.graph_signature.user_inputs
        samples = read_calibration(calibration, specs, list(map(str, names))) if calibration else [inputs]
        with blamed_on_model("ExecuTorch cannot quantize the model"):
            model = arm_backend.quantize(model, (like(examples, sample) for sample in samples), npu, quantize)
            quantized_outputs = evaluate(model, examples)
            program = torch.export.export(model, examples, strict=False)
    with blamed_on_model("ExecuTorch cannot lower the model"):
        data = arm_backend.lower_to_tosa(program, npu if delegate else None, qdq_fusion_op=qdq_fusion_op)
    graph = pte.read(data)
    if delegate and not graph.payloads:
        hint = ", which takes only integers: try quantize=int8" if quantize == FLOAT else ""
        log.warning("nothing runs on the NPU%s", hint)

    log.info("running the TOSA reference model")
    interpreter = Interpreter(graph)
    lowered_outputs = interpreter.run(inputs)
    call = Reference(inputs, float_outputs, lowered_outputs, quantized_outputs, interpreter.exchanges)
    save_references(reference, [call])
    files.write(lowered, data)
    for index, partition in enumerate(graph.payloads):  # for the user's own tools
        files.write(tosa / f"partition{index}.tosa", partition)
    number_format = (
        "not quantized" if quantize == FLOAT else f"{quantize} from {count(len(samples), 'calibration sample')}"
    )
    return f"{number_format}, {count(len(graph.payloads), 'NPU partition')}"
