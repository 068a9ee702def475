"""What is particular to the Ethos-U85: its registers, its operations, its weight order and its output stage."""

from dataclasses import dataclass

from ptekiln.npu.identity import Config, Id
from ptekiln.npu.memory import Memory
from ptekiln.npu.u85.interpreter import U85Interpreter
from ptekiln.npu.wiring import U85_WIRING


@dataclass(frozen=True)
class EthosU85:
    macs: int
    weight_decoders: int
    sram_ports: int
    ext_ports: int
    wiring = U85_WIRING

    @property
    def id(self) -> Id:
        """The word that Vela writes into a payload."""
        return Id.of(architecture_major=2, product_major=7)

    @property
    def config(self) -> Config:
        return Config.of(
            product=2,
            stream_version=1,
            log2_macs=self.macs.bit_length() - 1,
            log2_sram_ports=self.sram_ports.bit_length() - 1,
            log2_ext_ports=self.ext_ports.bit_length() - 1,
            log2_weight_decoders=self.weight_decoders.bit_length() - 1,
        )

    def interpreter(self, memory: Memory) -> U85Interpreter:
        return U85Interpreter(memory, self.macs, self.weight_decoders)


VARIANTS = (
    EthosU85(macs=128, weight_decoders=1, sram_ports=2, ext_ports=1),
    EthosU85(macs=256, weight_decoders=1, sram_ports=2, ext_ports=1),
    EthosU85(macs=512, weight_decoders=2, sram_ports=2, ext_ports=1),
    EthosU85(macs=1024, weight_decoders=4, sram_ports=2, ext_ports=2),
    EthosU85(macs=2048, weight_decoders=4, sram_ports=4, ext_ports=2),
)
