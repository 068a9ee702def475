"""The U65's operations are the U55's. With two cores, each has its own weights and scales for every second channel."""

from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum

import numpy as np

from ptekiln.npu.bitfields import Field, Word, plus_one
from ptekiln.npu.errors import NpuError, UnsupportedError
from ptekiln.npu.kernel import Weights
from ptekiln.npu.memory import Bytes, Memory
from ptekiln.npu.opcodes import Reg
from ptekiln.npu.scales import read_records
from ptekiln.npu.u55.interpreter import U55Interpreter
from ptekiln.npu.u55.opcodes import U55Reg
from ptekiln.npu.u65.opcodes import U65Reg
from ptekiln.npu.weight_order import Filter

Stream = tuple[IntEnum, IntEnum]
WEIGHT_STREAMS: list[Stream] = [(Reg.WEIGHT_BASE, Reg.WEIGHT_LENGTH), (U65Reg.WEIGHT1_BASE, U65Reg.WEIGHT1_LENGTH)]
SCALE_STREAMS: list[Stream] = [(Reg.SCALE_BASE, Reg.SCALE_LENGTH), (U65Reg.SCALE1_BASE, U65Reg.SCALE1_LENGTH)]


class ParallelMode(Word):
    cores = Field(0, 1, plus_one)


class U65Interpreter(U55Interpreter):
    own_registers = (U55Reg, U65Reg)

    def __init__(self, memory: Memory, shared_ram_size: int, micro_block_depth: int, cores: int) -> None:
        super().__init__(memory, shared_ram_size, micro_block_depth)
        self._cores = cores

    def _strided_transfer(self, end: Reg) -> NpuError:
        return UnsupportedError(f"{end.name} asks for a strided transfer, which the simulator lacks on the U65")

    def _weights(self, wanted: Filter) -> Weights:
        parts = []
        for core, channels in self._shares(wanted.ofm_depth):
            if not (block_depth := len(range(core, wanted.ofm_block_depth, channels.step))):
                raise NpuError("an OFM block of one channel cannot be shared between two cores")
            share = replace(wanted, ofm_depth=len(channels), ofm_block_depth=block_depth)
            parts.append(self._weights_at(share, *WEIGHT_STREAMS[core]))
        weights = np.empty((*parts[0].shape[:-1], wanted.ofm_depth), np.int16)
        for core, part in enumerate(parts):
            weights[..., core :: len(parts)] = part
        return weights

    def _scale_records(self, depth: int) -> Bytes:
        shares = dict(self._shares(depth))
        parts = [
            read_records(self._registers, self._memory, len(shares[core]), *SCALE_STREAMS[core]) for core in shares
        ]
        return np.concatenate(parts)[np.argsort(np.concatenate(list(shares.values())))]

    def _shares(self, depth: int) -> Iterator[tuple[int, range]]:
        """Each core that has work to do, with its OFM channels."""
        cores = ParallelMode(self._registers[U65Reg.PARALLEL_MODE]).cores
        if cores > self._cores:
            raise NpuError("PARALLEL_MODE asks for two cores, and this NPU has one")
        return ((core, range(core, depth, cores)) for core in range(min(cores, depth)))
