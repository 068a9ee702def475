"""Where the families' memory-mapped registers differ: how a port is chosen, and which faults have a bit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntFlag

from ptekiln.npu.bitfields import Field, Word
from ptekiln.npu.errors import AccessError, BranchError, NpuError, WeightError

AXI_LIMITS = MEM_ATTRS = (0x40, 0x44, 0x48, 0x4C)
AXI_SRAM, AXI_EXT = 0x50, 0x54


class Status(IntFlag):
    RUNNING = 0x01
    IRQ_RAISED = 0x02
    BUS_FAULT = 0x04
    IN_RESET = 0x08
    PARSE_ERROR = 0x10
    END_REACHED = 0x20
    WEIGHT_FAULT = 0x80
    BRANCH_FAULT = 0x200


class MemAttr(Word):
    port = Field(2, 1, int)


@dataclass(frozen=True)
class Wiring:
    port_names: tuple[str, str]
    port_settings: tuple[int, ...]
    """The offsets of the registers that set up the ports."""
    port: Callable[[int, Callable[[int], int]], int]
    """The port for two bits of QCONFIG or REGIONCFG, given a way to read the registers."""
    faults: Mapping[type[NpuError], Status]
    """Any other error is a parse error."""


U55_WIRING = Wiring(
    port_names=("AXI0", "AXI1"),
    port_settings=AXI_LIMITS,
    port=lambda selector, _read: selector // 2,
    faults={AccessError: Status.BUS_FAULT, WeightError: Status.WEIGHT_FAULT},
)
U85_WIRING = Wiring(
    port_names=("the SRAM port", "the EXT port"),
    port_settings=(*MEM_ATTRS, AXI_SRAM, AXI_EXT),
    port=lambda selector, read: MemAttr(read(MEM_ATTRS[selector])).port,
    faults={AccessError: Status.BUS_FAULT, BranchError: Status.BRANCH_FAULT},
)
