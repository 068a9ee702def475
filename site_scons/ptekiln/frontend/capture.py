"""CAPTURE: export the model, and reduce it to a digest that ignores how its source is written."""

import hashlib
import io
import logging
import random
from dataclasses import asdict
from pathlib import Path
from types import ModuleType

import numpy as np
import torch
from torch import nn
from torch.export import ExportedProgram
from torch.export.graph_signature import TensorArgument

from ptekiln import files
from ptekiln.errors import KilnError
from ptekiln.frontend.tensors import spec_of
from ptekiln.frontend.user_code import blamed_on_model, import_model_file, tracing
from ptekiln.frontend.weights import apply_weights
from ptekiln.trace import Trace
from ptekiln.units import count
from ptekiln.weights_source import Provenance, named_source

log = logging.getLogger(__name__)


def capture(
    *, source: Path, weights: Path | str | None, exported: Path, digest: Path, provenance: Path, trace: Path
) -> str:
    _make_repeatable()
    opened = Trace()
    log.info("loading the model")
    with tracing(opened):
        module = import_model_file(source)
    model, inputs = _model_and_inputs(module, source)

    origin = Provenance("the model's own")
    if weights is not None:
        origin = apply_weights(model, inputs, weights, may_fall_back=False)
    elif declared := getattr(module, "ModelWeights", None):
        weights = named_source(str(declared)) or source.parent / str(declared)
        if isinstance(weights, Path):
            opened.add(weights)
        origin = apply_weights(model, inputs, weights, may_fall_back=True)

    log.info("exporting")
    archive = io.BytesIO()
    with blamed_on_model("torch.export cannot capture the model"):
        with tracing(opened):  # forward() may import a module or read a file
            program = torch.export.export(model, inputs, strict=False)
        torch.export.save(program, archive)
    _require_tensor_outputs(program)
    files.write(exported, archive.getvalue())
    files.write(digest, _digest(program) + "\n")
    files.write_json(provenance, asdict(origin))
    opened.save(trace)
    parameters = sum(parameter.numel() for parameter in model.parameters())
    return f"{count(parameters, 'parameter')}, weights: {origin.source}" if parameters else "no parameters"


def _make_repeatable() -> None:
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)  # the thread count changes the order of float sums


def _model_and_inputs(module: ModuleType, source: Path) -> tuple[nn.Module, tuple[torch.Tensor, ...]]:
    name = files.short_path(source)
    example = "for example: ModelUnderTest = Net().eval() and ModelInputs = (torch.randn(1, 3, 32, 32),)"
    if missing := [variable for variable in ("ModelUnderTest", "ModelInputs") if not hasattr(module, variable)]:
        raise KilnError(f"{name} does not define {' or '.join(missing)}", example)
    model, inputs = module.ModelUnderTest, module.ModelInputs
    if not isinstance(model, nn.Module):
        raise KilnError(f"ModelUnderTest in {name} is a {type(model).__name__}, not an nn.Module instance", example)
    inputs = inputs if isinstance(inputs, tuple | list) else [inputs]
    if not inputs or not all(isinstance(tensor, torch.Tensor) for tensor in inputs):
        kinds = ", ".join(type(item).__name__ for item in inputs)
        raise KilnError(f"ModelInputs in {name} must be a tuple of tensors, and is ({kinds})", example)
    for index, tensor in enumerate(inputs):
        if not spec_of(tensor).elements or not torch.isfinite(tensor).all():
            raise KilnError(f"ModelInputs[{index}] in {name} is empty, or holds NaN or infinity", example)
    # Copies are dense, and keep apart two inputs that were given as one tensor.
    return model.eval(), tuple(tensor.detach().clone() for tensor in inputs)


def _require_tensor_outputs(program: ExportedProgram) -> None:
    outputs = [spec.arg for spec in program.graph_signature.output_specs]
    if not outputs or not all(isinstance(output, TensorArgument) for output in outputs):
        raise KilnError("the model returns something other than tensors", "return a tensor, or a tuple or dict of them")


def _digest(program: ExportedProgram) -> str:
    """The saved archive will not do: it holds source lines and paths."""
    digest = hashlib.sha256(f"{program.graph}{program.graph_signature}{program.call_spec}".encode())
    for name, module in program.graph_module.named_modules():
        if name and isinstance(module, torch.fx.GraphModule):
            digest.update(f"{name}{module.graph}".encode())
    inputs, _ = program.example_inputs
    for name, tensor in [*program.state_dict.items(), *program.constants.items(), *enumerate(inputs)]:
        digest.update(f"{name}{tensor.dtype}{tensor.shape}{tensor.stride()}".encode())
        digest.update(tensor.detach().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
