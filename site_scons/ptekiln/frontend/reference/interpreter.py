"""Run a lowered program on the host: kernels in PyTorch, partitions by default in the TOSA reference model."""

import contextlib
import logging
import multiprocessing
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import torch

from ptekiln.base.cores import usable_cores
from ptekiln.frontend.reference.kernels import run_kernel
from ptekiln.frontend.reference.memory import Memory
from ptekiln.frontend.tensors import to_arrays
from ptekiln.program.graph import DelegateCall, Graph, KernelCall
from ptekiln.program.reference import Exchange, Reference
from ptekiln.program.tosa import RunPartition, run_tosa
from ptekiln.tensors.arrays import Array

log = logging.getLogger(__name__)

_WORTH_FORKING_SECONDS = 2


def run_calls(interpreter: "Interpreter", calls: Sequence[Sequence[Array]], *, independent: bool) -> list[list[Array]]:
    """Each call's outputs. The reference model uses one core, so calls that share no state are spread over all."""
    started = time.monotonic()
    outputs = [interpreter.run(calls[0])]
    processes = min(usable_cores(), len(calls) - 1)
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


def with_executorch_outputs(graph: Graph, calls: list[Reference], backend: RunPartition = run_tosa) -> list[Reference]:
    """ExecuTorch's `topk` leaves equal elements in PyTorch's order, and lite's in that of their places."""
    if not any(isinstance(call, KernelCall) and call.operator == "aten::topk.values" for call in graph.calls):
        return calls
    interpreter = Interpreter(graph, backend, stable_ties=False)
    return [replace(call, executorch_outputs=interpreter.run(call.inputs)) for call in calls]


_inherited: list["Interpreter"] = []  # in a process of the pool


def _run_inherited(inputs: Sequence[Array]) -> list[Array]:
    return _inherited[0].run(inputs)


class Interpreter:
    """Like the device, it keeps the program's state from one run to the next."""

    def __init__(self, graph: Graph, backend: RunPartition = run_tosa, *, stable_ties: bool = True) -> None:
        self._graph, self._backend, self._stable_ties = graph, backend, stable_ties
        self._memory = Memory(graph)
        self._exchanges: dict[int, Exchange] = {}

    @property
    def exchanges(self) -> list[Exchange]:
        return [self._exchanges[partition] for partition in sorted(self._exchanges)]

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        for tensor, array in zip(self._graph.inputs, inputs, strict=True):
            self._memory[tensor].copy_(torch.from_numpy(array))
        for call in self._graph.calls:
            if isinstance(call, DelegateCall):
                payload = self._graph.payloads[call.partition]
                self._exchanges[call.partition] = run_partition(self._backend, payload, call, self._memory)
            else:
                run_kernel(call, self._memory, stable_ties=self._stable_ties)
        return to_arrays([self._memory[tensor][0] for tensor in self._graph.outputs])


def run_partition(
    backend: RunPartition, payload: bytes, call: DelegateCall, memory: Memory, sample: int = 0
) -> Exchange:
    stored = [memory.in_memory_order(tensor)[sample] for tensor in call.tensors]
    arrays = to_arrays(stored)
    results = backend(payload, arrays)
    input_count = len(stored) - len(results)
    for tensor, result in zip(stored[input_count:], results, strict=True):
        tensor.numpy()[...] = result
    return Exchange(arrays[:input_count], results)
