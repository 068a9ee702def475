"""Run a lowered program on the host: kernels in PyTorch, partitions by default in the TOSA reference model."""

import contextlib
import logging
import multiprocessing
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import executorch.exir.passes.dim_order_ops_registry  # noqa: F401  (registers dim_order_ops::)
import torch
from executorch.exir.tensor import get_scalar_type, stride_from_dim_order
from torch.ao.quantization.fx import _decomposed  # noqa: F401  (registers quantized_decomposed::)

from ptekiln.arrays import Array, from_memory
from ptekiln.errors import KilnError, summarize
from ptekiln.frontend.tensors import to_arrays
from ptekiln.program.graph import DelegateCall, Graph, KernelCall, Tensor, Value
from ptekiln.program.reference import Exchange
from ptekiln.program.tosa import RunPartition, run_tosa

log = logging.getLogger(__name__)

_WORTH_FORKING_SECONDS = 2


def run_calls(interpreter: "Interpreter", calls: Sequence[Sequence[Array]], *, independent: bool) -> list[list[Array]]:
    """Each call's outputs. The reference model uses one core, so calls that share no state are spread over all."""
    started = time.monotonic()
    outputs = [interpreter.run(calls[0])]
    processes = min(len(os.sched_getaffinity(0)), len(calls) - 1)
    is_slow = (time.monotonic() - started) * (len(calls) - 1) > _WORTH_FORKING_SECONDS
    with contextlib.ExitStack() as stack:
        results: Iterator[list[Array]] = map(interpreter.run, calls[1:])
        if independent and is_slow and processes > 1:
            pool = ProcessPoolExecutor(
                processes, multiprocessing.get_context("fork"), _inherited.append, (interpreter,)
            )
            stack.callback(pool.shutdown, cancel_futures=True)
            results = pool.map(_run_inherited, calls[1:])
        for result in results:
            outputs.append(result)
            log.info("sample %d of %d", len(outputs), len(calls))
    return outputs


_inherited: list["Interpreter"] = []  # in a process of the pool


def _run_inherited(inputs: Sequence[Array]) -> list[Array]:
    return _inherited[0].run(inputs)


class Interpreter:
    """Like the device, it keeps the program's state from one run to the next."""

    def __init__(self, graph: Graph, backend: RunPartition = run_tosa) -> None:
        self._graph, self._backend = graph, backend
        # Tensors share these as the program plans them: a view has no instruction, only an offset.
        self._buffers = [torch.zeros(size, dtype=torch.uint8) for size in graph.buffer_sizes]
        self._exchanges: dict[int, Exchange] = {}
        for tensor in graph.state:
            self._tensor(tensor).copy_(torch.from_numpy(from_memory(tensor.initial or b"", tensor.spec)))

    @property
    def exchanges(self) -> list[Exchange]:
        return [self._exchanges[partition] for partition in sorted(self._exchanges)]

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        for tensor, array in zip(self._graph.inputs, inputs, strict=True):
            self._tensor(tensor).copy_(torch.from_numpy(array))
        for call in self._graph.calls:
            if isinstance(call, DelegateCall):
                self._run_partition(call)
                continue
            try:
                self._run_kernel(call)
            except (RuntimeError, AttributeError, TypeError) as error:
                raise KilnError(f"cannot evaluate {call.operator} on the host: {summarize(error)}") from error
        return to_arrays([self._tensor(tensor) for tensor in self._graph.outputs])

    def _run_kernel(self, call: KernelCall) -> None:
        namespace, _, name = call.operator.partition("::")
        name, _, overload = name.partition(".")
        arguments = call.arguments
        if namespace == "cortex_m":  # another spelling of quantize and dequantize, without the optional out_dtype
            namespace, arguments = "quantized_decomposed", arguments[:-2]
        overloads = getattr(getattr(torch.ops, namespace), name)
        # PyTorch has only the functional form of these, and it is the one that the quantized graph ran.
        functional = namespace == "quantized_decomposed"
        operator = getattr(overloads, "default" if functional else overload or "default")
        positional, keywords = [], {}
        for parameter, value in zip(operator._schema.arguments, arguments, strict=False):
            argument = self._argument(value, str(parameter.real_type))
            if parameter.kwarg_only:
                keywords[parameter.name] = argument
            else:
                positional.append(argument)
        result = operator(*positional, **keywords)
        if functional:
            self._argument(call.arguments[-1], "Tensor").copy_(result)

    def _run_partition(self, call: DelegateCall) -> None:
        stored = [self._tensor(tensor).permute(tensor.spec.dim_order) for tensor in call.tensors]
        arrays = to_arrays(stored)
        results = self._backend(self._graph.payloads[call.partition], arrays)
        input_count = len(stored) - len(results)
        for tensor, result in zip(stored[input_count:], results, strict=True):
            tensor.numpy()[...] = result
        self._exchanges[call.partition] = Exchange(arrays[:input_count], results)

    def _argument(self, value: Value, declared_type: str) -> Any:
        match value:
            case Tensor():
                return self._tensor(value)
            case tuple():
                return [self._argument(item, "") for item in value]
            case int() if "ScalarType" in declared_type:
                return get_scalar_type(value)
            case int() if "MemoryFormat" in declared_type or "Layout" in declared_type:
                return None  # the result's own strides say it
        return value

    def _tensor(self, tensor: Tensor) -> torch.Tensor:
        spec = tensor.spec
        if tensor.buffer is None:
            return torch.from_numpy(from_memory(tensor.constant or bytes(spec.size), spec))
        elements = self._buffers[tensor.buffer][tensor.offset : tensor.offset + spec.size].view(
            getattr(torch, spec.dtype)
        )
        return elements.as_strided(spec.shape, stride_from_dim_order(list(spec.shape), list(spec.dim_order)))
