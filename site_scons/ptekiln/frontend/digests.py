"""Digests of an exported program that ignore how its source is written. Its archive holds source lines and paths."""

import hashlib
from collections.abc import Iterable

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node


def graph_digest(program: ExportedProgram, operators_code: str = "") -> str:
    """The graph only names the operators that the model defines, so `operators_code` stands for what they do."""
    signature = program.graph_signature
    lines = [str(program.call_spec), str([spec.kind for spec in [*signature.input_specs, *signature.output_specs]])]
    for module in program.graph_module.modules():
        if isinstance(module, GraphModule):
            names = {node: _name(node, position) for position, node in enumerate(module.graph.nodes)}
            for node, name in names.items():
                arguments = torch.fx.map_arg((node.args, node.kwargs), lambda used: f"%{names[used]}")  # noqa: B023
                lines.append(f"{name} = {node.op} {'' if node.op == 'placeholder' else node.target} {arguments}")
    return hashlib.sha256("\n".join([*lines, operators_code]).encode()).hexdigest()


def weights_digest(program: ExportedProgram) -> str:
    stored = {**program.state_dict, **program.constants}
    return _of_tensors(stored[spec.target] for spec in program.graph_signature.input_specs if spec.target in stored)


def inputs_digest(program: ExportedProgram) -> str:
    return _of_tensors(program.example_inputs[0])


def names_digest(program: ExportedProgram) -> str:
    """What `graph_digest` leaves out. Float TOSA keeps these names."""
    return hashlib.sha256(str([spec.arg.name for spec in program.graph_signature.input_specs]).encode()).hexdigest()


def _name(node: Node, position: int) -> str:
    """A float tensor reaches an integer NPU only through a quantize, so what the user calls it reaches no output."""
    value = node.meta.get("val")
    is_anonymous = node.op == "placeholder" and isinstance(value, torch.Tensor) and value.is_floating_point()
    return str(position) if is_anonymous else node.name


def _of_tensors(tensors: Iterable[torch.Tensor]) -> str:
    digest, first_use = hashlib.sha256(), dict[int, int]()
    for position, tensor in enumerate(tensors):
        shared_with = first_use.setdefault(tensor.untyped_storage().data_ptr(), position)  # tied weights
        digest.update(f"{tensor.dtype}{tensor.shape}{tensor.stride()}{shared_with}".encode())
        digest.update(tensor.detach().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
