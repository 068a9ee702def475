"""The host's side of a RUN on inputs other than the examples."""

import logging
from collections.abc import Sequence
from pathlib import Path

from ptekiln import files
from ptekiln.program import pte
from ptekiln.program.reference import Reference, save_references
from ptekiln.samples import read_inputs

log = logging.getLogger(__name__)


def compute_reference(
    *, exported: Path, lowered: Path, tensors: Sequence[Path], input_names: Path, reference: Path
) -> str:
    graph = pte.read(lowered.read_bytes())
    inputs = read_inputs(tensors, [tensor.spec for tensor in graph.inputs], files.read_json(input_names))

    # Imported only now, so that a file of the wrong shape is refused at once.
    import torch

    from ptekiln.frontend.exported import load_program
    from ptekiln.frontend.interpreter import Interpreter
    from ptekiln.frontend.tensors import evaluate, like

    log.info("running the model on the host")
    torch.set_num_threads(1)
    program = load_program(exported)
    float_outputs = evaluate(program.module(check_guards=False), like(program.example_inputs[0], inputs))
    save_references(reference, [Reference(inputs, float_outputs, Interpreter(graph).run(inputs))])
    return f"expected outputs for {', '.join(path.name for path in tensors)}"
