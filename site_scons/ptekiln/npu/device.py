"""The NPU as a CPU sees it: a block of 32-bit registers and an interrupt line."""

from collections.abc import Sequence
from enum import IntEnum, IntFlag

from ptekiln.npu.errors import AccessError, NpuError, WeightError
from ptekiln.npu.families import find_npu
from ptekiln.npu.guest import Bus, GuestMemory, Window
from ptekiln.npu.memory import Memory
from ptekiln.target import Target

REGISTER_BLOCK_SIZE = 0x1000
REGION_COUNT = 8


class Offset(IntEnum):
    ID = 0x00
    STATUS = 0x04
    CMD = 0x08
    RESET = 0x0C
    QBASE = 0x10
    QBASE_HIGH = 0x14
    QREAD = 0x18
    QCONFIG = 0x1C
    QSIZE = 0x20
    PROT = 0x24
    CONFIG = 0x28
    REGIONCFG = 0x3C
    AXI_LIMIT0 = 0x40
    AXI_LIMIT1 = 0x44
    AXI_LIMIT2 = 0x48
    AXI_LIMIT3 = 0x4C
    BASEP0 = 0x80


class Status(IntFlag):
    RUNNING = 0x01
    IRQ_RAISED = 0x02
    BUS_FAULT = 0x04
    IN_RESET = 0x08
    PARSE_ERROR = 0x10
    END_REACHED = 0x20
    WEIGHT_FAULT = 0x80


class Cmd(IntFlag):
    START = 0x01
    CLEAR_IRQ = 0x02
    CLOCK_Q_ENABLE = 0x04
    POWER_Q_ENABLE = 0x08


class Protection(IntFlag):
    PRIVILEGED = 0x01
    NON_SECURE = 0x02


BASE_POINTERS = range(Offset.BASEP0, Offset.BASEP0 + 8 * REGION_COUNT, 8)
# The registers that hold what is written to them, and do nothing else.
SETTINGS = frozenset(
    [
        *(Offset.QBASE, Offset.QBASE_HIGH, Offset.QCONFIG, Offset.QSIZE, Offset.REGIONCFG),
        *(Offset.AXI_LIMIT0, Offset.AXI_LIMIT1, Offset.AXI_LIMIT2, Offset.AXI_LIMIT3),
        *range(BASE_POINTERS.start, BASE_POINTERS.stop, 4),
    ]
)
POWER_BITS = Cmd.CLOCK_Q_ENABLE | Cmd.POWER_Q_ENABLE
FAULTS: dict[type[NpuError], Status] = {
    AccessError: Status.BUS_FAULT,
    WeightError: Status.WEIGHT_FAULT,
    NpuError: Status.PARSE_ERROR,
}


class Device:
    """Writing CMD.START runs the whole stream before `write` returns, so STATUS never shows a running NPU.

    Registers that are not modelled, such as the performance counters, read as zero and ignore writes.
    """

    def __init__(self, target: Target, bus: Bus, windows: Sequence[Window]) -> None:
        self.invocations = 0
        self.error: NpuError | None = None
        """Why the latest run failed. It outlives a reset, which is a driver's usual answer to a fault."""
        self._npu = find_npu(target)
        self._bus = bus
        self._windows = tuple(windows)
        self._reset(protection=0)

    @property
    def irq(self) -> bool:
        return bool(self._registers[Offset.STATUS] & Status.IRQ_RAISED)

    def read(self, offset: int) -> int:
        return int(self._registers.get(offset, 0))

    def write(self, offset: int, value: int) -> None:
        if offset in SETTINGS:
            self._registers[offset] = value
        elif offset == Offset.RESET:
            self._reset(protection=value & (Protection.PRIVILEGED | Protection.NON_SECURE))
        elif offset == Offset.CMD:
            self._registers[Offset.CMD] = value & POWER_BITS
            if value & Cmd.CLEAR_IRQ:
                self._registers[Offset.STATUS] &= ~Status.IRQ_RAISED
            if value & Cmd.START:
                self._run()

    def _reset(self, protection: int) -> None:
        self._registers: dict[int, int] = {
            Offset.ID: self._npu.id.value,
            Offset.CONFIG: self._npu.config.value,
            Offset.STATUS: 0,
            Offset.CMD: POWER_BITS,
            Offset.RESET: protection,
            Offset.PROT: protection,
        }

    def _run(self) -> None:
        self.invocations += 1
        guest = GuestMemory(self._bus, self._windows)
        regions = {index: guest.region_at(self._address(offset)) for index, offset in enumerate(BASE_POINTERS)}
        interpreter = self._npu.interpreter(Memory(regions))
        try:
            interpreter.run(self._fetch_stream(guest))
            self.error = None
        except NpuError as error:
            self.error = error
        guest.write_back()
        outcome = FAULTS[type(self.error)] if self.error else Status.END_REACHED
        self._registers[Offset.STATUS] = outcome | Status.IRQ_RAISED
        self._registers[Offset.QREAD] = interpreter.bytes_done

    def _fetch_stream(self, guest: GuestMemory) -> bytes:
        queue, size = guest.region_at(self._address(Offset.QBASE)), self.read(Offset.QSIZE)
        if size > queue.size:
            raise AccessError(
                f"the NPU cannot fetch its {size:,} bytes of commands: QBASE ({queue.name}) has {queue.size:,} bytes"
            )
        return queue.view(0, size, write=False).tobytes()

    def _address(self, offset: int) -> int:
        return self.read(offset + 4) << 32 | self.read(offset)
