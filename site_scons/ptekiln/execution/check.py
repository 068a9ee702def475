"""CHECK: on the example inputs, each command stream gives exactly what the TOSA reference model gave."""

import logging
from dataclasses import asdict
from pathlib import Path

import numpy as np

from ptekiln import files, npu
from ptekiln.arrays import dequantized, noise
from ptekiln.errors import KilnError
from ptekiln.execution.compare import accuracy, first_difference
from ptekiln.execution.levels import check_levels
from ptekiln.program import pte
from ptekiln.program.payload import SCRATCH_REGION, WEIGHTS_REGION, Payload
from ptekiln.program.reference import Exchange, load_references
from ptekiln.target import Target
from ptekiln.units import count

log = logging.getLogger(__name__)


def check(*, program: Path, reference: Path, target: Target, result: Path) -> str:
    calls = load_references(reference)
    graph = pte.read(program.read_bytes())
    specs = [tensor.spec for tensor in graph.outputs]
    check_levels(calls, specs)
    expected = calls[0]
    payloads = graph.payloads
    for index, (payload, exchange) in enumerate(zip(payloads, expected.exchanges, strict=True)):
        log.info("simulating partition %d of %d", index + 1, len(payloads))
        _check_partition(index, Payload.unpack(payload), exchange, target)
    values = sum(output.size for exchange in expected.exchanges for output in exchange.outputs)
    figures = asdict(accuracy(list(map(dequantized, expected.lowered_outputs, specs)), expected.float_outputs))
    files.write_json(result, {"values_compared": values, "accuracy": figures})
    if not payloads:
        return "no command stream to simulate"
    return f"simulator equals TOSA reference on {count(values, 'value')}"


def _check_partition(index: int, payload: Payload, exchange: Exchange, target: Target) -> None:
    scratch = bytearray(noise(payload.scratch_size))
    for port, array in zip(payload.inputs, exchange.inputs, strict=True):
        if port.offset >= 0:
            scratch[port.span] = array.tobytes()
    regions = {
        WEIGHTS_REGION: npu.Region("weights", bytearray(payload.weights), writable=False),
        SCRATCH_REGION: npu.Region("scratch", scratch, writable=True),
    }
    advice = "the fault is in Vela or in the simulator: try another target size or vela_flags; check=0 skips this stage"
    try:
        npu.execute(target, payload.commands, regions)
    except npu.NpuError as error:
        raise KilnError(f"the simulator cannot run partition {index}: {error}", advice) from None
    for number, (port, wanted) in enumerate(zip(payload.outputs, exchange.outputs, strict=True)):
        actual = np.frombuffer(scratch[port.span], wanted.dtype).reshape(wanted.shape)
        if difference := first_difference(actual, wanted):
            what = f"output {number} of partition {index}"
            raise KilnError(f"the command stream and the TOSA reference disagree on {what}", difference, advice)
