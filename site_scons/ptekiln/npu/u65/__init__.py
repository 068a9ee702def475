"""What the Ethos-U65 adds to the U55: a second core."""

from dataclasses import dataclass

from ptekiln.npu.identity import Config, Id
from ptekiln.npu.memory import Memory
from ptekiln.npu.u55 import VARIANTS as U55_VARIANTS
from ptekiln.npu.u65.interpreter import U65Interpreter

CORE = U55_VARIANTS[-1]
"""Each core is an Ethos-U55 with 256 MACs."""


@dataclass(frozen=True)
class EthosU65:
    cores: int
    wiring = CORE.wiring

    @property
    def id(self) -> Id:
        return CORE.id

    @property
    def config(self) -> Config:
        macs, shared_ram_kib = self.cores * CORE.macs, self.cores * CORE.shared_ram_kib
        return Config.of(product=1, log2_macs=macs.bit_length() - 1, shared_ram_kib=shared_ram_kib)

    def interpreter(self, memory: Memory) -> U65Interpreter:
        return U65Interpreter(memory, CORE.shared_ram_kib * 1024, CORE.micro_block_depth, self.cores)


VARIANTS = (EthosU65(cores=1), EthosU65(cores=2))
