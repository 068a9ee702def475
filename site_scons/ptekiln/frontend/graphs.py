"""Read and edit FX graphs."""

import operator
from typing import Any

import torch
from torch.fx import GraphModule, Node

from ptekiln.frontend.upstream.torch_names import detect_fake_mode, schema_of

QUANTIZE = torch.ops.quantized_decomposed.quantize_per_tensor.default
DEQUANTIZE = torch.ops.quantized_decomposed.dequantize_per_tensor.default
_CONVERSIONS = ("quantized_decomposed::", "cortex_m::quantize_per_tensor", "cortex_m::dequantize_per_tensor")
DROPOUTS = tuple(
    f"aten::{kind}dropout{suffix}" for kind in ("", "feature_", "alpha_", "feature_alpha_") for suffix in ("", "_")
)


def calls(model: GraphModule, *targets: object) -> list[Node]:
    return [node for node in model.graph.nodes if node.op == "call_function" and node.target in targets]


def calls_named(model: GraphModule, *names: str) -> list[Node]:
    """For operators that another release may lack."""
    return [node for node in model.graph.nodes if operator_name(node) in names]


def operator_name(node: Node) -> str:
    """As in "aten::add", in any dialect. Empty for a node that calls no operator."""
    return str(schema.name) if (schema := schema_of(node.target)) else ""


def is_layer(node: Node) -> bool:
    """A convolution of any kind, or a linear layer."""
    return operator_name(node).startswith(("aten::conv", "aten::linear"))


def is_conversion(node: Node) -> bool:
    return operator_name(node).startswith(_CONVERSIONS)


def is_quantized(model: GraphModule) -> bool:
    return any(map(is_conversion, model.graph.nodes))


def module_of(node: Node) -> str:
    """The innermost module that called it, as in `named_modules()`. Empty for the model itself."""
    paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    return paths[-1] if paths else ""


def first_input(node: Node) -> Node:
    return node.all_input_nodes[0]


def arguments(node: Node) -> dict[str, Any]:
    """By name, with the defaults filled in."""
    parameters = schema_of(node.target).arguments
    given = dict(zip((parameter.name for parameter in parameters), node.args, strict=False)) | node.kwargs
    return {parameter.name: given.get(parameter.name, parameter.default_value) for parameter in parameters}


def insert_before(node: Node, target: Any, *args: Any, **kwargs: Any) -> Node:
    """The new node counts as coming from the same line of the model."""
    with node.graph.inserting_before(node):
        new = node.graph.call_function(target, args, kwargs)
    new.meta = {key: node.meta[key] for key in ("stack_trace", "nn_module_stack") if key in node.meta}
    if all("val" in used.meta for used in new.all_input_nodes):  # quantize and dequantize nodes have none
        new.meta["val"] = target(*torch.fx.map_arg(args, lambda used: used.meta["val"]), **kwargs)
    return new


def replace(node: Node, replacement: Node) -> None:
    node.replace_all_uses_with(replacement)
    node.graph.erase_node(node)


def stored(model: GraphModule, node: Node) -> Any:
    """What a `get_attr` node reads."""
    return operator.attrgetter(str(node.target))(model)


def overwrite(model: GraphModule, node: Node, values: torch.Tensor) -> None:
    """Give a `get_attr` node a new tensor. The old one may be the exported program's too, or tied to another."""
    owner, _, name = str(node.target).rpartition(".")
    old = stored(model, node)
    new = torch.empty_like(old).copy_(values).detach()
    setattr(model.get_submodule(owner), name, torch.nn.Parameter(new) if isinstance(old, torch.nn.Parameter) else new)


def store_before(model: GraphModule, node: Node, suffix: str, tensor: torch.Tensor) -> Node:
    """A new constant, named after the node."""
    model.register_buffer(name := f"{node.name}_{suffix}", tensor.detach())
    with model.graph.inserting_before(node):
        constant = model.graph.get_attr(name)
    if fake_mode := fake_mode_of(model):
        constant.meta["val"] = fake_mode.from_tensor(tensor.detach(), static_shapes=True)
    return constant


def fake_mode_of(model: GraphModule) -> Any:
    return detect_fake_mode([node.meta.get("val") for node in model.graph.find_nodes(op="placeholder")])


def stored_tensors(model: GraphModule) -> list[torch.Tensor]:
    """The weights and buffers that the graph reads. An observer's own are not among them."""
    found = (stored(model, node) for node in model.graph.nodes if node.op == "get_attr")
    return [value for value in found if isinstance(value, torch.Tensor)]
