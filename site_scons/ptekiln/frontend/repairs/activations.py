"""ReLU and its relatives."""

import torch
from torch.fx import GraphModule, Node

from ptekiln.frontend.graphs import (
    DEQUANTIZE,
    QUANTIZE,
    arguments,
    calls,
    first_input,
    insert_before,
    is_layer,
    replace,
)

aten = torch.ops.aten

_HARDTANHS = (aten.hardtanh.default, aten.hardtanh_.default)


def spell_relu6_as_hardtanh(model: GraphModule) -> bool:
    """The quantizer knows `nn.ReLU6`, which is a hardtanh, and leaves `F.relu6` in float."""
    found = calls(model, aten.relu6.default, aten.relu6_.default)
    for node in found:
        hardtanh = aten.hardtanh_.default if node.target is aten.relu6_.default else aten.hardtanh.default
        replace(node, insert_before(node, hardtanh, first_input(node), 0.0, 6.0))
    return bool(found)


def spell_out_bounds(model: GraphModule) -> bool:
    """Export leaves out a hardtanh's bound if it is the integer -1 or 1, and the partitioner crashes without it."""
    found = [node for node in calls(model, *_HARDTANHS) if len(node.args) < len(arguments(node))]
    for node in found:
        values, *bounds = arguments(node).values()
        node.args, node.kwargs = (values, *map(float, bounds)), {}
    return bool(found)


def unfuse_activations(model: GraphModule) -> bool:
    """Quantize between a layer and an activation that saturation cannot stand in for.

    The backend drops a fused activation, and relies on the output's range to start at zero. It does not where that
    range is shared, as with the other inputs of a concatenation. An activation on its own becomes a CLAMP.
    """
    activations = calls(model, aten.relu.default, aten.relu_.default, *_HARDTANHS)
    found = [(node, quantize) for node in activations if (quantize := _too_wide_quantize(node))]
    for node, quantize in found:
        parameters = quantize.args[1:]
        levels = insert_before(node, QUANTIZE, first_input(node), *parameters)
        node.update_arg(0, insert_before(node, DEQUANTIZE, levels, *parameters))
    return bool(found)


def _too_wide_quantize(activation: Node) -> Node | None:
    quantize = next((user for user in activation.users if user.target is QUANTIZE), None)
    if not quantize or not is_layer(first_input(activation)):
        return None
    grid, bounds = arguments(quantize), arguments(activation)
    lowest = round(bounds.get("min_val", 0) / grid["scale"]) + grid["zero_point"]
    highest = bounds.get("max_val", torch.inf) / grid["scale"] + grid["zero_point"]
    return quantize if lowest > grid["quant_min"] or highest < grid["quant_max"] - 0.5 else None
