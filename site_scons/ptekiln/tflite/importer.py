"""A model's operators as a program, or a refusal that names each operator which has no kernel."""

import struct
from dataclasses import replace
from typing import NamedTuple

from ptekiln.base.errors import KilnError
from ptekiln.base.units import MIB, count, format_size
from ptekiln.program import graph
from ptekiln.program.graph import Graph, KernelCall
from ptekiln.program.int8.cortex_m import OPERATORS, layer_of
from ptekiln.program.int8.layers import UnsupportedLayerError
from ptekiln.tensors.spec import ELEMENT_TYPES
from ptekiln.tflite.builder import Builder, UnsupportedError, require
from ptekiln.tflite.ethos_u import call_npu
from ptekiln.tflite.model import ETHOS_U, Model, Operator, Tensor
from ptekiln.tflite.operators import TRANSLATIONS
from ptekiln.tflite.operators.copies import RESHAPES

_CONVERT = (
    "convert it with full integer quantization: a representative dataset, and TFLITE_BUILTINS_INT8 as its only ops"
)
_LAYERS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV", "UNIDIRECTIONAL_SEQUENCE_LSTM")
# The inputs other than the output's shape.
_OPERANDS = dict.fromkeys((*RESHAPES, "BROADCAST_TO"), slice(1)) | {"TRANSPOSE_CONV": slice(1, None)}
_MOST_NAMED = 8
_MOST_PLANNED = 3072 * MIB  # of all tensors together, so that any plan of them has offsets of 32 bits


class Imported(NamedTuple):
    graph: Graph  # whose memory is not planned yet
    origins: list[Operator]  # for each call
    results: list[tuple[int, Tensor, graph.Tensor]]  # each tensor of the file, after how many calls, and as which value


def require_quantized(model: Model, name: str) -> None:
    """Floats may come in and go out. What computes on them has no kernel here."""
    for layer in (operator for operator in model.operators if operator.kind in _LAYERS):
        if layer.outputs[0].dtype.startswith("float"):
            is_hybrid = any(tensor and tensor.dtype == "int8" for tensor in layer.inputs)
            kind = "has only its weights quantized (dynamic range)" if is_hybrid else "is a float model"
            raise KilnError(f"{name} {kind}: {layer.title} computes in {layer.outputs[0].dtype}", _CONVERT)
    if odd := next((end for end in (*model.inputs, *model.outputs) if end.dtype not in ELEMENT_TYPES), None):
        raise KilnError(f"{name} takes or gives {odd.dtype}, in {odd.title}", "give it integers or floats there")


def import_model(model: Model, name: str) -> Imported:
    build, origins, results, refusals = Builder(), list[Operator](), [], []
    for tensor in model.inputs:
        build.bind(tensor, build.new(tensor.shape, tensor.dtype))
    for operator in _needed(model):
        try:
            _translate(build, operator, model.outputs)
        except (UnsupportedError, UnsupportedLayerError) as error:
            refusals.append(f"{operator.title} {error}")
            for tensor in operator.outputs:  # so that its readers are judged on their own
                build.bind(tensor, build.new(tensor.shape, tensor.dtype))
        origins += [operator] * (len(build.calls) - len(origins))
        results += [(len(build.calls), one, build.value(one)) for one in operator.outputs if not one.is_variable]
    if refusals:
        more = [f"and {len(refusals) - _MOST_NAMED} more"] if len(refusals) > _MOST_NAMED else []
        advice = "docs/tflite.md lists those that can; write these with others, or move them out of the model"
        problem = f"{name} has {count(len(refusals), 'operator')} that cannot run here"
        raise KilnError(problem, *refusals[:_MOST_NAMED], *more, advice)
    if build.planned_size > _MOST_PLANNED:
        problem = f"{name} has tensors of {format_size(build.planned_size)} in all"
        raise KilnError(problem, f"they may have {format_size(_MOST_PLANNED)}")
    try:
        inputs, outputs = (tuple(_end(build, one) for one in side) for side in (model.inputs, model.outputs))
    except UnsupportedError as error:
        raise KilnError(f"{name} is damaged: it {error}", "copy or convert it again") from None
    program = Graph(inputs, outputs, tuple(build.calls), tuple(build.payloads), (), tuple(build.state))
    return Imported(program, origins, results)


def _translate(build: Builder, operator: Operator, ends: tuple[Tensor, ...]) -> None:
    translation, first = call_npu if operator.kind == ETHOS_U else TRANSLATIONS.get(operator.kind), len(build.calls)
    require(translation, "has no kernel")
    assert translation
    tensors = [tensor for tensor in (*operator.inputs, *operator.outputs) if tensor]
    if odd := next((tensor for tensor in tensors if tensor.dtype not in ELEMENT_TYPES), None):
        raise UnsupportedError(f"has a tensor of {odd.dtype}")
    require(all(tensor.elements for tensor in operator.outputs), "has an empty output")
    try:
        values = translation(build, operator)
        changes_nothing = len(build.calls) == first
        for tensor, value in zip(operator.outputs, values, strict=True):
            # An output needs a value of its own, since it has a place and a scale of its own.
            build.bind(tensor, build.copied(value) if changes_nothing and tensor in ends else value)
    except (LookupError, ValueError, TypeError, ArithmeticError, struct.error):
        raise UnsupportedError("has options or shapes that do not fit together") from None
    for call in build.calls[first:]:
        if isinstance(call, KernelCall) and call.operator in OPERATORS:
            layer_of(call)


def _needed(model: Model) -> list[Operator]:
    """Those that an output depends on. Keras leaves some that only work out a shape, which the file has too."""
    wanted, needed = set(model.outputs), []
    for operator in reversed(model.operators):
        if not wanted.isdisjoint(operator.outputs):
            needed.append(operator)
            wanted.update(filter(None, operator.inputs[_OPERANDS.get(operator.kind, slice(None))]))
    return needed[::-1]


def _end(build: Builder, tensor: Tensor) -> graph.Tensor:
    require(tensor.elements, f"has the empty {tensor.title} at an end")
    value = build.value(tensor)
    require(value.constant is None, f"has the constant {tensor.title} as an output")
    return replace(value, spec=replace(value.spec, quantization=tensor.spec.quantization))
