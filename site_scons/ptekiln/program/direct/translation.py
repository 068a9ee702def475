"""From a program's calls to steps."""

import functools
import math

import numpy as np

from ptekiln.hardware.targets import Instructions
from ptekiln.program.direct.moves import MOVES, Translation
from ptekiln.program.direct.padding import folded_pads, padding_of
from ptekiln.program.direct.reader import Reader, tensor_of
from ptekiln.program.direct.steps import Buffer, Computation, Conversion, Copy, Levels, NeedsLiteError, NpuCall, Steps
from ptekiln.program.graph import DelegateCall, Graph, KernelCall, Tensor
from ptekiln.program.int8 import layers
from ptekiln.program.int8.cortex_m import OPERATORS, LayerCall, layer_of
from ptekiln.program.int8.specialize import specialize
from ptekiln.program.payload import SCRATCH_REGION, Payload, Port, is_npu_payload
from ptekiln.tensors.spec import TensorSpec

_UNUSED_PORT = -1
_NARROW = ("int8", "uint8", "int16")
_NAMESPACES = ("aten", "cortex_m", "dim_order_ops", "executorch_prim", "ptekiln", "quantized_decomposed")


def steps_of(graph: Graph, instructions: Instructions) -> Steps:
    """Raises NeedsLiteError for a program that does more than these steps can."""
    called = {call.operator for call in graph.calls if isinstance(call, KernelCall)}
    if others := sorted({_short_name(operator) for operator in called if not _translation(operator, instructions)}):
        raise NeedsLiteError(f"the CPU runs {', '.join(others)}")
    if not all(map(is_npu_payload, graph.payloads)):
        raise NeedsLiteError("nothing runs on an NPU")
    partitions, reader, origins = list(map(Payload.unpack, graph.payloads)), Reader(graph), list[int]()
    inputs = [reader.written(tensor) for tensor in graph.inputs]
    folded = folded_pads(graph)
    for number, call in enumerate(graph.calls):
        if number + 1 in folded:
            reader.forget(folded[number + 1].padded)
        elif number in folded:
            _call_layer(instructions, reader, folded[number].call)
        elif isinstance(call, DelegateCall):
            _call_npu(reader, call, partitions[call.partition])
        elif translate := _translation(call.operator, instructions):
            translate(reader, call)
        origins += [number] * (len(reader.steps) - len(origins))
    outputs = [reader.read(tensor) for tensor in graph.outputs]
    origins += [len(graph.calls) - 1] * (len(reader.steps) - len(origins))
    return Steps(reader.steps, inputs, outputs, list(reader.state.values()), partitions, origins)


def _translation(operator: str, instructions: Instructions) -> Translation | None:
    namespace, _, name = operator.partition(".")[0].partition("::")
    if namespace not in _NAMESPACES:
        return None
    if name in ("quantize_per_tensor", "dequantize_per_tensor"):
        return _convert
    if name in MOVES:
        return MOVES[name]
    return functools.partial(_compute, instructions) if operator in OPERATORS or name == "constant_pad_nd" else None


def _call_npu(reader: Reader, call: DelegateCall, payload: Payload) -> None:
    """With a copy for every port. Those that the memory plan makes needless are dropped there."""
    given, taken = call.tensors[: len(payload.inputs)], call.tensors[len(payload.inputs) :]
    if len(taken) != len(payload.outputs):
        raise NeedsLiteError("a partition is called with another number of tensors than it has")
    before = [
        Copy(reader.read(tensor), _port(port, tensor, payload))
        for port, tensor in zip(payload.inputs, given, strict=True)
        if port.offset != _UNUSED_PORT
    ]
    after = [
        Copy(_port(port, tensor, payload), reader.written(tensor))
        for port, tensor in zip(payload.outputs, taken, strict=True)
    ]
    inputs, outputs = [copy.target for copy in before], [copy.source for copy in after]
    reader.steps += [*before, NpuCall(call.partition, payload.scratch_size, inputs, outputs), *after]


def _port(port: Port, tensor: Tensor, payload: Payload) -> Buffer:
    is_inside = port.region == SCRATCH_REGION and 0 <= port.offset <= payload.scratch_size - port.size
    if not is_inside or port.size != tensor.spec.size:
        raise NeedsLiteError("a tensor of the NPU's does not lie in its scratch")
    return Buffer(port.size, port=port.offset)


def _compute(instructions: Instructions, reader: Reader, call: KernelCall) -> None:
    try:
        _call_layer(instructions, reader, layer_of(call) if call.operator in OPERATORS else padding_of(call))
    except layers.UnsupportedLayerError as error:
        raise NeedsLiteError(f"{_short_name(call.operator)} {error}") from None


def _call_layer(instructions: Instructions, reader: Reader, call: LayerCall) -> None:
    kernel = specialize(call.layer, instructions)
    sources, work = list(map(reader.read, call.inputs)), Buffer(kernel.work_size) if kernel.work_size else None
    reader.steps.append(Computation(kernel, sources, reader.written(call.output), work))


def _convert(reader: Reader, call: KernelCall) -> None:
    """The arguments begin with the input, the scale, the zero point and the limits."""
    source, target = tensor_of(call.arguments[0]), tensor_of(call.arguments[-1])
    quantizes = _short_name(call.operator) == "quantize_per_tensor"
    floats, integers = (source.spec, target.spec) if quantizes else (target.spec, source.spec)
    match call.arguments[1:5]:
        case (float(scale), int(zero_point), int(lowest), int(highest)) if scale > 0:
            limits = (lowest, highest) if quantizes else (0, 0)
            factor = float(np.float32(1 / scale if quantizes else scale))
        case _:
            raise NeedsLiteError(f"{_short_name(call.operator)} has an unusual scale")
    has_types = floats.dtype == "float32" and integers.dtype in (_NARROW if quantizes else (*_NARROW, "int32"))
    if not has_types or not math.isfinite(factor) or any(not -(2**15) <= n < 2**15 for n in (zero_point, *limits)):
        raise NeedsLiteError(f"{_short_name(call.operator)} has unusual types or limits")
    if (floats.shape, _long_axes(floats)) != (integers.shape, _long_axes(integers)):
        raise NeedsLiteError(f"the CPU runs {_short_name(call.operator)} to reorder a tensor")
    levels = Levels(integers.dtype, factor, zero_point, *limits)
    reader.steps.append(Conversion(reader.read(source), reader.written(target), floats.elements, levels, quantizes))


def _long_axes(spec: TensorSpec) -> list[int]:
    """In the order of memory. Where an axis of one element comes makes no difference."""
    return [axis for axis in spec.dim_order if spec.shape[axis] != 1]


def _short_name(operator: str) -> str:
    return operator.partition("::")[2].removesuffix(".out")
