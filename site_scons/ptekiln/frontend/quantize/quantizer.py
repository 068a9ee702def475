"""Arm's quantizer, set up as the options say."""

import functools
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from executorch.backends.arm.common.arm_compile_spec import ArmCompileSpec
from executorch.backends.arm.quantizer import get_symmetric_a16w8_quantization_config, get_symmetric_quantization_config
from executorch.backends.arm.quantizer.arm_quantizer_utils import NodeFinder, has_float_output
from executorch.backends.arm.quantizer.quantization_config import TOSAQuantizationConfig
from torch.fx import GraphModule, Node
from torchao.quantization.pt2e.quantizer import Quantizer, SharedQuantizationSpec
from torchao.quantization.pt2e.quantizer.quantizer import Q_ANNOTATION_KEY

from ptekiln.frontend import origins
from ptekiln.frontend.quantize.observers import RangeObserver
from ptekiln.frontend.upstream import arm
from ptekiln.options.precision import FORMATS, IN_FLOAT, OBSERVERS

_FOUR_BITS = {"quant_min": -7, "quant_max": 7}


@dataclass(frozen=True)
class Scheme:
    number_format: str = "int8"
    per_channel: bool = True
    observer: str = OBSERVERS[0]
    formats: Mapping[str, str] = field(default_factory=dict)  # of the captured nodes that `precision` names


def make_quantizer(spec: ArmCompileSpec, scheme: Scheme) -> Quantizer:
    """With `scheme.formats`, the model's nodes must have been marked by `origins.mark`."""
    quantizer = arm.create_quantizer(spec).set_global(_config(scheme.number_format, scheme))
    if not scheme.formats:
        return quantizer
    return _MixedQuantizer(quantizer, scheme, {name: _config(name, scheme) for name in FORMATS})


def _config(number_format: str, scheme: Scheme) -> Any:
    if number_format == IN_FLOAT:
        return None
    stock = get_symmetric_a16w8_quantization_config if number_format == "a16w8" else get_symmetric_quantization_config
    config = stock(is_per_channel=scheme.per_channel)
    if number_format == "a8w4":
        config = _FourBitConfig(**vars(config) | {"weight": replace(config.weight, **_FOUR_BITS)})
    smallest_scale = float(config.input_activation.observer_or_fake_quant_ctr().eps)
    observer = RangeObserver.with_args(method=scheme.observer, eps=smallest_scale)
    activation = replace(config.input_activation, observer_or_fake_quant_ctr=observer)
    return replace(config, input_activation=activation, output_activation=activation)


class _FourBitConfig(TOSAQuantizationConfig):  # type: ignore[misc]
    def get_weight_qspec(self, node: Node | None = None) -> Any:
        """ExecuTorch finds a transposed convolution's channels only if its weights have 8 bits."""
        eight_bits = TOSAQuantizationConfig(**vars(self) | {"weight": replace(self.weight, quant_min=-127)})
        return replace(eight_bits.get_weight_qspec(node), **_FOUR_BITS)


class Nodes(NodeFinder):  # type: ignore[misc]
    def __init__(self, is_wanted: Callable[[Node], bool]) -> None:
        self._is_wanted = is_wanted

    def find_nodes(self, model: GraphModule) -> Iterator[Node]:
        return filter(self._is_wanted, model.graph.nodes)


class _MixedQuantizer(Quantizer):  # type: ignore[misc]
    """Gives each operator the format of the captured node that it comes from."""

    def __init__(self, quantizer: Any, scheme: Scheme, configs: Mapping[str, Any]) -> None:
        super().__init__()
        self._quantizer, self._formats, self._wide = quantizer, scheme.formats, configs["a16w8"].input_activation
        with warnings.catch_warnings(action="ignore"):  # that node finders are experimental
            for name, config in configs.items():
                quantizer.set_node_finder(config, Nodes(functools.partial(self._has_format, name)))
            # With no format of their own, the model's inputs and outputs take that of the operator next to them.
            quantizer.set_node_finder(None, Nodes(_is_end))

    def transform_for_annotation(self, model: GraphModule) -> GraphModule:
        feeders = origins.feeders(model)
        transformed: GraphModule = self._quantizer.transform_for_annotation(model)
        origins.restore(transformed, feeders)
        return transformed

    def annotate(self, model: GraphModule) -> GraphModule:
        self._quantizer.annotate(model)
        for node in model.graph.nodes:
            self._widen_shared_scale(node)
        return model

    def validate(self, model: GraphModule) -> None:
        self._quantizer.validate(model)

    def _has_format(self, name: str, node: Node) -> bool:
        return node.op == "call_function" and self._formats.get(origins.nearest_origin(node) or "") == name

    def _widen_shared_scale(self, node: Node) -> None:
        """A concatenation or a view takes the format of its first input, even if it is named, or another is wider."""
        shared = _output_spec(node)
        if not isinstance(shared, SharedQuantizationSpec):
            return
        others = [_output_spec(used) for used in node.all_input_nodes[1:]]
        if self._has_format("a16w8", node) or any(_dtype(spec) == torch.int16 for spec in others):
            source, reader = shared.edge_or_node
            reader.meta[Q_ANNOTATION_KEY].input_qspec_map[source] = self._wide


def _is_end(node: Node) -> bool:
    return node.op == "output" or (node.op == "placeholder" and has_float_output(node))


def _output_spec(node: Node) -> Any:
    return node.meta[Q_ANNOTATION_KEY].output_qspec if Q_ANNOTATION_KEY in node.meta else None


def _dtype(spec: Any) -> torch.dtype | None:
    while isinstance(spec, SharedQuantizationSpec):
        source, reader = spec.edge_or_node
        spec = reader.meta[Q_ANNOTATION_KEY].input_qspec_map[source]
    return spec.dtype if spec else None
