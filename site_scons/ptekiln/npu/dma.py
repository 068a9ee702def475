"""The DMA engine: it copies rows of DMA0_LEN bytes, between regions or into the NPU's own RAM."""

from numpy.lib.stride_tricks import sliding_window_view

from ptekiln.npu.arithmetic import Tensor
from ptekiln.npu.feature_map import Shape
from ptekiln.npu.fields import RegionSelect
from ptekiln.npu.memory import Bytes, Memory, Region, checked_view
from ptekiln.npu.opcodes import Reg
from ptekiln.npu.registers import Registers

ENDS = {
    "source": (Reg.DMA0_SRC_REGION, Reg.DMA0_SRC),
    "destination": (Reg.DMA0_DST_REGION, Reg.DMA0_DST),
}


class Dma:
    def __init__(self, registers: Registers, memory: Memory, internal_ram: Region) -> None:
        self._registers = registers
        self._memory = memory
        self._internal_ram = internal_ram

    def copy(self) -> None:
        size = self._registers[Reg.DMA0_LEN]
        source = self._span("source", 0, size)
        self._span("destination", 0, size)[:] = source

    def copy_rows(self, sources: Tensor, destinations: Tensor) -> None:
        """Each array gives the rows' offsets from that end's address."""
        Shape(1, sources.size, self._registers[Reg.DMA0_LEN]).check_size("the transfer")
        data = self._rows("source", sources)[sources - sources.min()]
        self._rows("destination", destinations)[destinations - destinations.min()] = data

    def _rows(self, end: str, offsets: Tensor) -> Bytes:
        """A row at every byte from the first offset to the last."""
        length, first, last = self._registers[Reg.DMA0_LEN], int(offsets.min()), int(offsets.max())
        return sliding_window_view(self._span(end, first, last - first + length), length, writeable=True)

    def _span(self, end: str, offset: int, size: int) -> Bytes:
        select, address = (self._registers[register] for register in ENDS[end])
        what, start, write = f"the DMA {end}", address + offset, end == "destination"
        if RegionSelect(select).internal:
            return checked_view(what, self._internal_ram, start, size, write=write)
        return self._memory.access(what, RegionSelect(select).region, start, size, write=write)
