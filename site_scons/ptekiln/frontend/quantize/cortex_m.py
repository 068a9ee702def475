"""The Cortex-M backend's quantizer, set up as the options say."""

import itertools
from dataclasses import replace
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torchao.quantization.pt2e.quantizer import Quantizer

from ptekiln.frontend import origins
from ptekiln.frontend.graphs import calls_named, first_input, operator_name
from ptekiln.frontend.quantize.observers import RangeObserver
from ptekiln.frontend.quantize.quantizer import Nodes, Scheme
from ptekiln.frontend.upstream import cortex_m
from ptekiln.options.precision import IN_FLOAT

_SMALLEST_SCALE = 2**-16  # as in Arm's quantizer
_CLAMPS = ("relu", "relu_", "hardtanh", "hardtanh_", "clamp", "clamp_")
_CLAMPING = ("conv1d.padding", "conv2d.padding", "addmm", "add.Tensor", "add_.Tensor", "sub.Tensor", "sub_.Tensor")
_CURVES = ("abs", "elu", "exp", "hardsigmoid", "hardswish", "leaky_relu", "neg", "reciprocal", "softplus", "mish")
_OTHERS = ("mul.Tensor", "mul_.Tensor", "mm", "matmul", "mean.dim", "sum.dim_IntList", "softmax.int", "rsub.Scalar")


class CortexMQuantizer(Quantizer):  # type: ignore[misc]
    """With `scheme.formats`, the model's nodes must have been marked by `origins.mark`."""

    def __init__(self, scheme: Scheme) -> None:
        super().__init__()
        self._stock, self._formats = cortex_m.CortexMQuantizer(use_explicit_layout=True), scheme.formats
        convolutions, others, moves = self._stock.quantizers
        per_channel, per_tensor = (_observed(one.quantization_config, scheme) for one in (convolutions, others))
        convolutions.quantization_config = per_channel if scheme.per_channel else per_tensor
        others.quantization_config = per_tensor
        moves.targets = [*moves.targets, torch.ops.aten.upsample_nearest2d.vec]
        matcher = others.pattern_matcher
        matcher.support_dict = _patterns(matcher.support_dict)
        convolutions.node_finder = Nodes(lambda node: _is_convolution(node) or _follows_convolution(node))
        self._in_float = cortex_m.PatternQuantizer(None, Nodes(self._stays_in_float), matcher)

    def transform_for_annotation(self, model: GraphModule) -> GraphModule:
        feeders = origins.feeders(model)
        for name, decomposition in cortex_m.DECOMPOSITIONS.items():
            if calls_named(model, name):
                model = decomposition()(model).graph_module
        for node in calls_named(model, "aten::_safe_softmax"):  # whose care for rows of -inf means nothing in int8
            node.target = torch.ops.aten.softmax.int
        for preparation in cortex_m.PREPARATIONS:
            model = preparation().call(model).graph_module
        origins.restore(model, feeders)
        return model

    def annotate(self, model: GraphModule) -> GraphModule:
        for quantizer in (self._in_float, *self._stock.quantizers):
            quantizer.annotate(model)
        return model

    def validate(self, model: GraphModule) -> None:
        """Whatever it has not annotated runs in float."""

    def _stays_in_float(self, node: Node) -> bool:
        return node.op == "call_function" and self._formats.get(origins.nearest_origin(node) or "") == IN_FLOAT


def _patterns(stock: dict[tuple[Any, ...], Any]) -> dict[tuple[Any, ...], Any]:
    """The backend's, and what else `lower/int8` finds a kernel for. A hard sigmoid is a table there, and not fused."""

    def operator(name: str) -> Any:
        packet, _, overload = name.partition(".")
        return getattr(getattr(torch.ops.aten, packet), overload or "default")

    in_place = (f"{name}_" for name in _CURVES if hasattr(torch.ops.aten, f"{name}_"))
    alone = [(name,) for name in (*_CLAMPS, *_CLAMPING, *_CURVES, *in_place, *_OTHERS)]
    unchecked = (tuple(map(operator, names)) for names in (*alone, *itertools.product(_CLAMPING, _CLAMPS)))
    kept = {pattern: check for pattern, check in stock.items() if "hardsigmoid" not in str(pattern[1:])}
    transposed = (pattern for pattern in kept if pattern[0] is torch.ops.aten.conv_transpose2d.input)
    return kept | dict.fromkeys([*unchecked, *transposed])


def _is_convolution(node: Node) -> bool:
    return operator_name(node).startswith("aten::conv")


def _follows_convolution(node: Node) -> bool:
    return operator_name(node).removeprefix("aten::") in _CLAMPS and _is_convolution(first_input(node))


def _observed(config: Any, scheme: Scheme) -> Any:
    observer = RangeObserver.with_args(method=scheme.observer, eps=_SMALLEST_SCALE)
    activation = replace(config.input_activation, observer_or_fake_quant_ctr=observer, quant_min=-128, quant_max=127)
    weight = replace(config.weight, quant_min=-127, quant_max=127)
    return replace(config, input_activation=activation, output_activation=activation, weight=weight)
