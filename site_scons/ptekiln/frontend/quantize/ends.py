"""Change what the program's inputs and outputs look like in memory: `io` and `layout`."""

import copy
import logging
from collections.abc import Sequence
from typing import Any

import torch
from executorch.exir.passes.quantize_io_pass import get_config_method_name
from executorch.exir.tensor import scalar_type_enum
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node

from ptekiln.base.errors import KilnError
from ptekiln.frontend.graphs import DEQUANTIZE, QUANTIZE, first_input, insert_before, replace
from ptekiln.tensors.arrays import Array

log = logging.getLogger(__name__)

_TO_UNSIGNED = 128
_clone = torch.ops.aten.clone.default


def export(
    model: GraphModule, examples: Sequence[torch.Tensor], outputs: Sequence[Array], io: str, layout: str
) -> tuple[ExportedProgram, dict[str, Any]]:
    """Returns the program, and its constant methods. `model` is left as it is."""
    methods: dict[str, Any] = {}
    if (io, layout) != ("float", "nchw"):
        model = GraphModule(model, copy.deepcopy(model.graph))
    if layout == "nhwc":
        examples = _make_channels_last(model, examples, outputs)
    if io == "uint8":
        _make_unsigned(model)
    if io != "float":
        examples, methods = _make_integer(model, examples, io)
    return torch.export.export(model, tuple(examples), strict=False), methods


def _make_channels_last(
    model: GraphModule, examples: Sequence[torch.Tensor], outputs: Sequence[Array]
) -> tuple[torch.Tensor, ...]:
    """Returns the new example inputs.

    Between the ends, the graph keeps its layout. The backend cancels each change of layout against the transpose that
    its own convolutions need.
    """
    inputs = list(examples)
    for index, (node, example) in enumerate(zip(_placeholders(model), examples, strict=True)):
        if example.dim() == 4 and not example.is_contiguous(memory_format=torch.channels_last):
            inputs[index] = example.contiguous(memory_format=torch.channels_last)
            _restore_layout(node)
    end = model.graph.output_node()
    results = _results(end)
    for index, (result, output) in enumerate(zip(results, outputs, strict=True)):
        if output.ndim == 4 and 1 not in (output.shape[1], output.shape[2] * output.shape[3]):
            results[index] = _as_channels_last(result, end)
    end.args = (tuple(results),)
    model.graph.eliminate_dead_code()
    model.recompile()
    return tuple(inputs)


def _make_unsigned(model: GraphModule) -> None:
    """The same levels, counted from 0. Inputs that are pixels are unsigned already."""
    for index, placeholder in enumerate(_placeholders(model)):
        signed = [user for user in placeholder.users if user.target is QUANTIZE and user.args[-1] != torch.uint8]
        if signed:
            log.warning(
                "io=uint8: input %d is not pixels from 0 to 1 or from 0 to 255, so it does not take a camera's bytes\n"
                "  quantize it with the header's scale and zero point, or move its normalization into the model",
                index,
            )
        for user in (user for user in signed if user.args[-1] == torch.int8):
            user.replace_input_with(placeholder, _through_bytes(placeholder, user, user))
    end = model.graph.output_node()
    results = [
        _through_bytes(result, result, end) if result.target is DEQUANTIZE and result.args[-1] == torch.int8 else result
        for result in _results(end)
    ]
    end.args = (tuple(results),)


def _through_bytes(values: Node, conversion: Node, reader: Node) -> Node:
    scale, zero_point = conversion.args[1:3]
    assert isinstance(zero_point, int)
    grid = scale, zero_point + _TO_UNSIGNED, 0, 255, torch.uint8
    with reader.graph.inserting_before(reader):
        return reader.graph.call_function(DEQUANTIZE, (reader.graph.call_function(QUANTIZE, (values, *grid)), *grid))


def _make_integer(
    model: GraphModule, examples: Sequence[torch.Tensor], io: str
) -> tuple[tuple[torch.Tensor, ...], dict[str, Any]]:
    """Returns the new example inputs, and constant methods that give each end's quantization by ExecuTorch's names."""
    inputs = list(examples)
    methods: dict[str, Any] = {}
    for index, (node, example) in enumerate(zip(_placeholders(model), examples, strict=True)):
        if example.is_floating_point() and node.users:
            grid = _take_integers(node, index, io)
            inputs[index] = torch.empty_like(example, dtype=grid[-1]).copy_(QUANTIZE(example, *grid))
            methods |= _describe("input", index, grid)
    end = model.graph.output_node()
    results = _results(end)
    for index, result in enumerate(results):
        if result.target is DEQUANTIZE:
            results[index] = first_input(result)
            methods |= _describe("output", index, result.args[1:])
        elif result.meta["val"].is_floating_point():
            raise _stays_in_float(io, f"output {index} comes from {result.target}")
    end.args = (tuple(results),)
    model.graph.eliminate_dead_code()
    model.recompile()
    return tuple(inputs), methods


def _restore_layout(source: Node) -> None:
    """After the input's quantize, if it has one: the NPU takes only integers, and moves only signed ones."""
    for reader in list(source.users):
        if reader.target is QUANTIZE or (reader.target is DEQUANTIZE and reader.args[-1] == torch.uint8):
            _restore_layout(reader)
        else:
            dense = insert_before(reader, _clone, source, memory_format=torch.contiguous_format)
            reader.replace_input_with(source, dense)


def _as_channels_last(result: Node, end: Node) -> Node:
    """Before the output's dequantize, if it has one."""
    if result.target is not DEQUANTIZE:
        return insert_before(end, _clone, result, memory_format=torch.channels_last)
    return insert_before(end, DEQUANTIZE, _as_channels_last(first_input(result), end), *result.args[1:])


def _take_integers(placeholder: Node, index: int, io: str) -> Sequence[Any]:
    """Returns the input's quantization. A reader that wants another, or floats, gets a dequantize."""
    users = list(placeholder.users)
    grids: list[Sequence[Any]] = [user.args[1:] for user in users if user.target is QUANTIZE]
    if not grids:
        raise _stays_in_float(io, f"input {index} goes to {users[0].target}")
    widest = max(grids, key=lambda grid: (grid[-1].itemsize, grid[0]))
    placeholder.meta.pop("val", None)
    for user in users:
        if user.target is QUANTIZE and user.args[1:] == widest:
            replace(user, placeholder)
        else:
            user.replace_input_with(placeholder, insert_before(user, DEQUANTIZE, placeholder, *widest))
    return widest


def _describe(side: str, index: int, grid: Sequence[Any]) -> dict[str, Any]:
    values = (*grid[:-1], int(scalar_type_enum(grid[-1])))
    keys = ("scale", "zp", "quant_min", "quant_max", "dtype")
    return {get_config_method_name(None, side, index, key): value for key, value in zip(keys, values, strict=True)}


def _stays_in_float(io: str, which: str) -> KilnError:
    return KilnError(
        f"io={io} needs the first and last operators to be quantized, and {which}, which stays in float",
        "move that step out of the model, or use io=float",
    )


def _placeholders(model: GraphModule) -> list[Node]:
    return list(model.graph.find_nodes(op="placeholder"))


def _results(end: Node) -> list[Node]:
    return list(end.args[0])  # type: ignore[arg-type]
