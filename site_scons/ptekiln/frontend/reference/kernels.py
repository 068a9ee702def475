"""Run a program's CPU operators in PyTorch, and the `cortex_m::` ones in our integer reference."""

from collections.abc import Sequence
from typing import Any, cast

import executorch.exir.passes.dim_order_ops_registry  # noqa: F401  (registers dim_order_ops::)
import torch
from executorch.exir.tensor import get_scalar_type

from ptekiln.base.errors import KilnError, summarize
from ptekiln.frontend.reference.memory import Memory
from ptekiln.frontend.ties import stable
from ptekiln.frontend.upstream.torch_names import schema_of
from ptekiln.program.graph import KernelCall, Tensor, Value
from ptekiln.program.int8 import reference
from ptekiln.program.int8.cortex_m import OPERATORS, layer_of
from ptekiln.program.int8.layers import UnsupportedLayerError

_EMPTY = ("empty", "_empty_dim_order")
_PER_TENSOR = ("quantize_per_tensor.out", "dequantize_per_tensor.out")


def run_kernel(call: KernelCall, memory: Memory, *, stable_ties: bool = True) -> None:
    """Most operators take one sample at a time, so that float results do not depend on the size of a batch."""
    try:
        _run(call, memory, stable_ties)
    except (RuntimeError, AttributeError, TypeError, IndexError, UnsupportedLayerError) as error:
        raise KilnError(f"cannot evaluate {call.operator} on the host: {summarize(error)}") from error


def _run(call: KernelCall, memory: Memory, stable_ties: bool) -> None:
    namespace, _, name = call.operator.partition("::")
    name, _, overload = name.partition(".")
    arguments = call.arguments
    if name in _EMPTY:  # PyTorch refuses its own arguments here, and lite gives zeros
        memory[cast(Tensor, arguments[-1])].zero_()
        return
    if call.operator in OPERATORS:
        layer, inputs, output = layer_of(call)
        given = [memory.in_memory_order(tensor).numpy() for tensor in inputs]
        result = reference.run(layer, [x.reshape(-1, *s) for x, s in zip(given, layer.input_shapes, strict=True)])
        memory.in_memory_order(output).numpy()[...] = result.reshape(memory.in_memory_order(output).shape)
        return
    if namespace == "cortex_m":  # another spelling of quantize and dequantize, without the optional out_dtype
        namespace, arguments = "quantized_decomposed", arguments[:-2]
    overloads = getattr(getattr(torch.ops, namespace), name)
    # PyTorch has only the functional form of these, and it is the one that the quantized graph ran.
    functional = namespace == "quantized_decomposed"
    operator = getattr(overloads, "default" if functional else overload or "default")

    parameters = schema_of(operator).arguments[: len(arguments)]
    at_once = functional and _is_the_same_at_once(f"{name}.{overload}", arguments[: len(parameters)])
    columns = [
        _for_each_call(value, str(parameter.real_type), memory, at_once)
        for parameter, value in zip(parameters, arguments, strict=False)
    ]
    keywords = [parameter.name for parameter in parameters if parameter.kwarg_only]
    positional = len(parameters) - len(keywords)
    compute = stable(operator) if stable_ties else operator
    results = [
        compute(*given[:positional], **dict(zip(keywords, given[positional:], strict=True)))
        for given in zip(*columns, strict=True)
    ]
    if functional:
        for out, result in zip(_for_each_call(call.arguments[-1], "Tensor", memory, at_once), results, strict=True):
            out.copy_(result)


def _is_the_same_at_once(name: str, inputs: Sequence[Value]) -> bool:
    """Whether one call can quantize or dequantize for all samples: elements by themselves, or weights."""
    return name in _PER_TENSOR or all(value.constant is not None for value in inputs if isinstance(value, Tensor))


def _for_each_call(value: Value, declared_type: str, memory: Memory, at_once: bool) -> Sequence[Any]:
    calls = 1 if at_once else memory.samples
    match value:
        case Tensor(constant=bytes()):
            return [memory[value][0]] * calls
        case Tensor():
            return [memory[value]] if at_once else memory[value].unbind()
        case (_, *_):
            return list(zip(*(_for_each_call(item, "", memory, at_once) for item in value), strict=True))
        case int() if "ScalarType" in declared_type:
            return [get_scalar_type(value)] * calls
        case int() if "MemoryFormat" in declared_type or "Layout" in declared_type:
            return [None] * calls  # the result's own strides say it
    return [value] * calls
