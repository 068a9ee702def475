"""The host's side of a RUN on inputs other than the examples."""

import logging
from collections.abc import Sequence
from pathlib import Path

from ptekiln import files
from ptekiln.arrays import quantized
from ptekiln.input_ranges import warn_if_outside
from ptekiln.program import pte
from ptekiln.program.findings import Findings
from ptekiln.program.reference import Reference, save_references
from ptekiln.samples import read_calibration
from ptekiln.units import count

log = logging.getLogger(__name__)


def compute_reference(
    *,
    exported: Path,
    lowered: Path,
    findings: Path,
    tensors: Sequence[Sequence[Path]],
    input_names: Path,
    reference: Path,
) -> str:
    """One call for each sample, in order. `tensors` has the sources that `read_calibration` takes."""
    graph, known = pte.read(lowered.read_bytes()), Findings.load(findings)
    samples = read_calibration(tensors, known.inputs, files.read_json(input_names), "input")
    warn_if_outside(samples, known.ranges, "input")
    specs = [tensor.spec for tensor in graph.inputs]
    inputs = [[quantized(array, spec) for array, spec in zip(sample, specs, strict=True)] for sample in samples]

    # Imported only now, so that a file of the wrong shape is refused at once.
    import torch

    from ptekiln.frontend.evaluation import evaluate
    from ptekiln.frontend.exported import load_program
    from ptekiln.frontend.interpreter import run_calls
    from ptekiln.frontend.tensors import like

    log.info("running the model on the host")
    torch.set_num_threads(1)
    program = load_program(exported)
    model, examples = program.module(check_guards=False), program.example_inputs[0]
    float_outputs = evaluate(model, (like(examples, sample) for sample in samples))
    lowered_outputs = run_calls(graph, inputs, independent=not known.has_state)
    save_references(reference, list(map(Reference, inputs, float_outputs, lowered_outputs)))
    return f"expected outputs for {count(len(samples), 'sample')}"
