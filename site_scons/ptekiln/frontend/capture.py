"""CAPTURE: export the model, and reduce it to digests that the next stage depends on."""

import io
import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from types import ModuleType

import torch
from torch import nn
from torch.export import ExportedProgram
from torch.export.graph_signature import TensorArgument

from ptekiln import files
from ptekiln.errors import KilnError
from ptekiln.frontend.dependencies import Dependencies
from ptekiln.frontend.digests import graph_digest, inputs_digest, names_digest, weights_digest
from ptekiln.frontend.tensors import spec_of
from ptekiln.frontend.user_code import blamed_on_model, import_model_file, repeatable_randomness
from ptekiln.frontend.weights import apply_weights
from ptekiln.units import count
from ptekiln.weights_source import Provenance, named_source

log = logging.getLogger(__name__)


def capture(
    *,
    source: Path,
    weights: Path | str | None,
    exported: Path,
    digests: Sequence[Path],
    provenance: Path,
    input_names: Path,
    discovered: Path,
) -> str:
    torch.set_num_threads(1)  # the thread count changes the order of float sums
    dependencies = Dependencies()
    try:
        program, origin = _export(source, weights, dependencies)
    finally:  # a watch must know these even after a failure
        files.write_json(discovered, dependencies.fingerprints())
    _require_tensor_outputs(program)
    if broken := [name for name, tensor in program.state_dict.items() if tensor.isnan().any()]:
        raise KilnError(f"{count(len(broken), 'weight tensor')} with NaN: {', '.join(broken[:3])}", "use other weights")

    archive = io.BytesIO()
    with blamed_on_model("torch.export cannot save the model"):
        torch.export.save(program, archive)
    files.write(exported, archive.getvalue())
    for path, digest in zip(digests, (graph_digest, weights_digest, inputs_digest, names_digest), strict=True):
        files.write(path, digest(program) + "\n")
    files.write_json(provenance, asdict(origin))
    names = program.graph_signature.user_inputs
    files.write_json(input_names, names if len(names) > 1 else [])  # one input needs none, and can be renamed freely
    parameters = sum(parameter.numel() for parameter in program.parameters())
    return f"{count(parameters, 'parameter')}, weights: {origin.source}" if parameters else "no parameters"


def _export(source: Path, weights: Path | str | None, dependencies: Dependencies) -> tuple[ExportedProgram, Provenance]:
    log.info("loading the model")
    with repeatable_randomness(), dependencies.watching_installed_packages(), dependencies.watching():
        module = import_model_file(source)
    model, inputs = _model_and_inputs(module, source)
    declared = getattr(module, "ModelDepends", ())
    for name in declared if isinstance(declared, list | tuple) else [declared]:
        for path in files.walk(source.parent / str(name)):
            dependencies.add(path)

    origin = Provenance("the model's own")
    if weights is not None:
        origin = apply_weights(model, inputs, weights, may_fall_back=False)
    elif own := getattr(module, "ModelWeights", None):
        weights = named_source(str(own)) or source.parent / str(own)
        if isinstance(weights, Path):
            dependencies.add(weights)
        origin = apply_weights(model, inputs, weights, may_fall_back=True)

    log.info("exporting")
    # forward() may import a module or read a file, too.
    with blamed_on_model("torch.export cannot capture the model"), repeatable_randomness(), dependencies.watching():
        return torch.export.export(model, inputs, strict=False), origin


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
