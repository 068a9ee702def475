"""Put the NPU simulator behind the guest's NPU registers and interrupt.

QEMU's board reads zero at those addresses and ignores writes. A watchpoint stops the CPU at each access; the
instruction is stepped as it is, and a load's result is then replaced with the simulator's.
"""

import capstone
from capstone import arm

from ptekiln import npu
from ptekiln.errors import KilnError
from ptekiln.execution.gdb_remote import PC, GdbRemote
from ptekiln.execution.qtest import Qtest
from ptekiln.firmware.board import Board

_REGISTER_NUMBERS = {arm.ARM_REG_R0 + n: n for n in range(13)} | {arm.ARM_REG_SP: 13, arm.ARM_REG_LR: 14}
_LONGEST_INSTRUCTION = 4


class NpuBridge:
    def __init__(self, device: npu.Device, board: Board, cpu: GdbRemote, machine: Qtest) -> None:
        self._device, self._board, self._cpu, self._machine = device, board, cpu, machine
        self._decoder = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)
        self._decoder.detail = True
        self._watch(on=True)

    def serve_access(self) -> None:
        is_load, register, address = self._decode(self._cpu.register(PC))
        offset, irq_before = address - self._board.npu_base, self._device.irq
        if not is_load:
            self._device.write(offset, self._cpu.register(register))
        self._watch(on=False)
        self._cpu.step()
        self._watch(on=True)
        if is_load:
            self._cpu.set_register(register, self._device.read(offset))
        if self._device.irq != irq_before:
            assert self._board.qemu
            self._machine.set_interrupt(self._board.qemu.nvic, self._board.npu_irq, self._device.irq)

    def _watch(self, *, on: bool) -> None:
        self._cpu.watch(self._board.npu_base, npu.REGISTER_BLOCK_SIZE, on=on)

    def _decode(self, pc: int) -> tuple[bool, int, int]:
        """QEMU names the watched range, not the address, so the instruction has to tell."""
        instruction = next(self._decoder.disasm(self._machine.read(pc, _LONGEST_INSTRUCTION), pc, count=1), None)
        if instruction is None or instruction.id not in (arm.ARM_INS_LDR, arm.ARM_INS_STR):
            raise KilnError(
                f"the instruction at {pc:#010x} touches the NPU's registers, and is not a 32-bit load or store",
                "access them through a volatile uint32_t",
            )
        data, memory = instruction.operands[0], instruction.operands[1]
        address = self._value(memory.mem.base) + memory.mem.disp
        if memory.mem.index:
            address += self._value(memory.mem.index) << memory.shift.value
        return instruction.id == arm.ARM_INS_LDR, _REGISTER_NUMBERS[data.reg], address % 2**32

    def _value(self, register: int) -> int:
        return self._cpu.register(_REGISTER_NUMBERS[register])
