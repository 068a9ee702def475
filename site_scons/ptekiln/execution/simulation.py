"""One partition on the NPU simulator, as the firmware's delegate would run it."""

from collections.abc import Sequence

import numpy as np

from ptekiln import npu
from ptekiln.arrays import Array, noise
from ptekiln.program.payload import FAST_SCRATCH_REGION, SCRATCH_REGION, WEIGHTS_REGION, Payload
from ptekiln.target import Target


def npu_regions(weights: bytes, scratch: bytearray, fast_scratch: bytearray) -> dict[int, npu.Region]:
    return {
        WEIGHTS_REGION: npu.Region("weights", bytearray(weights), writable=False),
        SCRATCH_REGION: npu.Region("scratch", scratch, writable=True),
        FAST_SCRATCH_REGION: npu.Region("fast scratch", fast_scratch, writable=True),
    }


def simulate(target: Target, fast_scratch_size: int, data: bytes, tensors: Sequence[Array]) -> list[Array]:
    """`tensors` are a delegate call's: the inputs, then arrays like the outputs that it returns."""
    payload = Payload.unpack(data)
    inputs, outputs = tensors[: len(payload.inputs)], tensors[len(payload.inputs) :]
    scratch = bytearray(noise(payload.scratch_size))
    for port, array in zip(payload.inputs, inputs, strict=True):
        if port.offset >= 0:
            scratch[port.span] = array.tobytes()
    npu.execute(target, payload.commands, npu_regions(payload.weights, scratch, bytearray(noise(fast_scratch_size))))
    pairs = zip(payload.outputs, outputs, strict=True)
    return [np.frombuffer(scratch[port.span], like.dtype).reshape(like.shape) for port, like in pairs]
