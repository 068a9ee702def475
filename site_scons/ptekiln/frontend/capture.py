"""CAPTURE: export the model, and reduce it to digests that the next stage depends on."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from torch import nn
from torch.export import ExportedProgram
from torch.export.graph_signature import TensorArgument
from torch.fx import GraphModule
from torch.nn.modules.batchnorm import _NormBase
from torch.nn.modules.dropout import _DropoutNd

from ptekiln import files
from ptekiln.errors import KilnError
from ptekiln.frontend.dependencies import Dependencies
from ptekiln.frontend.digests import graph_digest, inputs_digest, names_digest, weights_digest
from ptekiln.frontend.examples import Call, example_call
from ptekiln.frontend.exported import own_operators, save_program
from ptekiln.frontend.flatten import flatten_call
from ptekiln.frontend.model_source import LoadedModel, load_model
from ptekiln.frontend.tensors import spec_of
from ptekiln.frontend.user_code import blamed_on_model, repeatable_randomness
from ptekiln.frontend.weights import apply_weights
from ptekiln.tensor_forms import Literal
from ptekiln.units import count
from ptekiln.weights_source import SEEDED, Provenance

log = logging.getLogger(__name__)


def capture(
    *,
    source: Path | str,
    weights: Path | str | None,
    model_input: Sequence[Path | Literal] = (),
    depends: Sequence[Path] = (),
    exported: Path,
    digests: Sequence[Path],
    provenance: Path,
    input_names: Path,
    input_specs: Path | None = None,
    preprocessing: Path | None = None,
    discovered: Path,
) -> str:
    """`input_specs` and `preprocessing` are what converting tensors depends on."""
    torch.set_num_threads(1)  # the thread count changes the order of float sums
    top, dependencies = Path.cwd(), Dependencies()
    try:
        loaded = _load(source, depends, dependencies)
        preprocessing_code = dependencies.code_digest() if loaded.preprocess else ""
        program, origin = _export(loaded, weights, model_input, dependencies)
    finally:  # a watch must know these even after a failure
        files.write_json(discovered, dependencies.fingerprints())
    _require_tensor_outputs(program)
    if broken := [name for name, tensor in program.state_dict.items() if tensor.isnan().any()]:
        raise KilnError(f"{count(len(broken), 'weight tensor')} with NaN: {', '.join(broken[:3])}", "use other weights")

    save_program(program, exported, source, top)
    graph = graph_digest(program, dependencies.code_digest() if own_operators(program) else "")
    others = (digest(program) for digest in (weights_digest, inputs_digest, names_digest))
    for path, digest in zip(digests, (graph, *others), strict=True):
        files.write(path, digest + "\n")
    files.write_json(provenance, asdict(origin))
    names = program.graph_signature.user_inputs
    files.write_json(input_names, names if len(names) > 1 else [])  # one input needs none, and can be renamed freely
    if input_specs:
        files.write_json(input_specs, [asdict(spec_of(tensor)) for tensor in program.example_inputs[0]])
    if preprocessing:
        files.write(preprocessing, preprocessing_code)
    parameters = sum(parameter.numel() for parameter in program.parameters())
    return f"{count(parameters, 'parameter')}, weights: {origin.source}" if parameters else "no parameters"


def _load(source: Path | str, depends: Sequence[Path], dependencies: Dependencies) -> LoadedModel:
    log.info("loading the model")
    with dependencies.watching_installed_packages(), dependencies.watching():
        loaded = load_model(source)
    for declared in [*depends, *loaded.depends]:
        for path in files.walk(declared):
            dependencies.add(path)
    return loaded


def _export(
    loaded: LoadedModel, weights: Path | str | None, model_input: Sequence[Path | Literal], dependencies: Dependencies
) -> tuple[ExportedProgram, Provenance]:
    given = loaded.model
    model = given.module() if isinstance(given, ExportedProgram) else given
    _switch_to_eval(model)
    if loaded.inputs is None and not isinstance(given, ExportedProgram):
        model.float()  # as model_input will be
    with dependencies.watching():  # ModelPreprocess may read a file
        call = example_call(loaded, model, model_input)

    origin, chosen = loaded.provenance, weights or loaded.weights
    if chosen == SEEDED and isinstance(given, ExportedProgram):
        raise KilnError(f"{loaded.name} is an exported program, which has no layers to seed", "leave out weights=")
    if chosen:
        if isinstance(chosen, Path) and not weights:
            dependencies.add(chosen)
        origin = apply_weights(model, call, chosen, may_fall_back=not weights)

    has_new_inputs = bool(model_input) or loaded.inputs is not None
    if isinstance(given, ExportedProgram) and not (chosen or has_new_inputs or given.range_constraints):
        program = given
    else:
        program = _trace(model, call, dependencies)
    flatten_call(program, call.tensors)
    return program, origin


def _trace(model: nn.Module, call: Call, dependencies: Dependencies) -> ExportedProgram:
    log.info("exporting")
    inputs = f"the example inputs are {', '.join(str(spec_of(tensor)) for tensor in call.tensors)}"
    with (
        blamed_on_model("torch.export cannot capture the model", inputs),
        repeatable_randomness(),
        dependencies.watching(),  # forward() may import a module or read a file, too
    ):
        return torch.export.export(model, call.args, call.kwargs, strict=False)


def _switch_to_eval(model: nn.Module) -> None:
    layers = {type(layer).__name__ for layer in model.modules() if layer.training and _depends_on_mode(layer)}
    if layers:
        log.warning(
            "the model is in train mode, which changes its %s; building it in eval mode\n  "
            "call .eval() on it, and compare with its outputs in that mode",
            " and ".join(sorted(layers)),
        )
    try:
        model.eval()
    except NotImplementedError:  # an exported graph has its mode built in
        if operators := _training_operators(model):
            raise KilnError(
                f"the model was exported in train mode, which changes its {' and '.join(operators)}",
                "call .eval() on it, and export it again",
            ) from None


def _depends_on_mode(layer: nn.Module) -> bool:
    if isinstance(layer, nn.RNNBase | nn.MultiheadAttention):
        return layer.dropout > 0
    if isinstance(layer, _DropoutNd):
        return layer.p > 0
    return isinstance(layer, nn.RReLU) or (isinstance(layer, _NormBase) and layer.track_running_stats)


def _training_operators(model: nn.Module) -> list[str]:
    found = set()
    for node in (node for part in model.modules() if isinstance(part, GraphModule) for node in part.graph.nodes):
        if isinstance(node.target, torch._ops.OpOverload):
            given = dict(zip((item.name for item in node.target._schema.arguments), node.args, strict=False))
            if (given.get("train") and given.get("p")) or (given.get("training") and given.get("running_mean")):
                found.add(node.target._opname)
    return sorted(found)


def _require_tensor_outputs(program: ExportedProgram) -> None:
    outputs = [spec.arg for spec in program.graph_signature.output_specs]
    if not outputs or not all(isinstance(output, TensorArgument) for output in outputs):
        raise KilnError("the model returns something other than tensors", "return a tensor, or a tuple or dict of them")
