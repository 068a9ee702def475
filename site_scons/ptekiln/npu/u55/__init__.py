"""What is particular to the Ethos-U55: its instruction set, its weight order and its output stage."""

from dataclasses import dataclass

from ptekiln.npu.identity import Config, Id
from ptekiln.npu.memory import Memory
from ptekiln.npu.u55.interpreter import U55Interpreter
from ptekiln.npu.wiring import U55_WIRING


@dataclass(frozen=True)
class EthosU55:
    macs: int
    shared_ram_kib: int
    micro_block_depth: int
    """How many OFM channels the MAC array computes at once."""
    wiring = U55_WIRING

    @property
    def id(self) -> Id:
        """The word that Vela writes into a payload. Silicon differs in its revision."""
        return Id.of(architecture_major=1, architecture_patch=6, product_major=6, version_status=1)

    @property
    def config(self) -> Config:
        return Config.of(product=0, log2_macs=self.macs.bit_length() - 1, shared_ram_kib=self.shared_ram_kib)

    def interpreter(self, memory: Memory) -> U55Interpreter:
        return U55Interpreter(memory, self.shared_ram_kib * 1024, self.micro_block_depth)


VARIANTS = (
    EthosU55(macs=32, shared_ram_kib=16, micro_block_depth=4),
    EthosU55(macs=64, shared_ram_kib=16, micro_block_depth=8),
    EthosU55(macs=128, shared_ram_kib=24, micro_block_depth=8),
    EthosU55(macs=256, shared_ram_kib=48, micro_block_depth=8),
)
