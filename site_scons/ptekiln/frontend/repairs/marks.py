"""The partitioner takes a quantized operator only if Arm's own quantizer has marked it."""

import torch
from executorch.backends.arm.common.annotation_meta import ArmAnnotationInfo
from torch.fx import GraphModule, Node

from ptekiln.frontend.graphs import is_conversion, is_layer, operator_name

_KEY = ArmAnnotationInfo.CUSTOM_META_KEY


def mark_quantized_operators(model: GraphModule) -> bool:
    """For a graph from another quantizer: mark each operator whose float inputs are all dequantized."""
    if any(_KEY in node.meta.get("custom", {}) for node in model.graph.nodes):
        return False
    marked: set[Node] = set()
    for node in model.graph.nodes:
        floats = list(filter(_is_float, node.all_input_nodes))
        is_fed = all(is_conversion(used) or (used in marked and is_layer(used)) for used in floats)
        if floats and is_fed and operator_name(node) and not is_conversion(node):
            node.meta["custom"] = node.meta.get("custom", {}) | {_KEY: dict(ArmAnnotationInfo(quantized=True))}
            marked.add(node)
    return bool(marked)


def _is_float(node: Node) -> bool:
    return isinstance(value := node.meta.get("val"), torch.Tensor) and value.is_floating_point()
