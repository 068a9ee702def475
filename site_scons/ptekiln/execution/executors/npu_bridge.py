"""Put the NPU simulator behind the guest's NPU registers and interrupt.

QEMU's board reads zero at those addresses and ignores writes. A watchpoint stops the CPU at each access; the
instruction is stepped as it is, and a load's results are then replaced with the simulator's.
"""

from ptekiln import npu
from ptekiln.base.errors import KilnError
from ptekiln.execution.executors.gdb_remote import PC, GdbRemote
from ptekiln.execution.executors.qtest import Qtest
from ptekiln.execution.executors.transfers import Decoder, Transfer
from ptekiln.hardware.board import Board

_LONGEST_INSTRUCTION = 4


class NpuBridge:
    def __init__(self, device: npu.Device, board: Board, cpu: GdbRemote, machine: Qtest) -> None:
        assert board.npu_base is not None
        self._device, self._board, self._cpu, self._machine = device, board, cpu, machine
        self._decoder, self._bases = Decoder(self._value), board.aliases(board.npu_base)
        for base in self._bases:
            self._cpu.watch(base, npu.REGISTER_BLOCK_SIZE, on=True)

    def serve_access(self) -> None:
        pc, irq_before = self._cpu.register(PC), self._device.irq
        access = self._decoder.decode(self._machine.read(pc, _LONGEST_INSTRUCTION), pc)
        inside = [
            (transfer, base)
            for transfer in (access.transfers if access else ())
            for base in self._bases
            if 0 <= transfer.address - base < npu.REGISTER_BLOCK_SIZE
        ]
        if not (access and inside):
            raise KilnError(
                f"the instruction at {pc:#010x} touches the NPU's registers, and is no contiguous load or store",
                "access them through a volatile pointer",
            )
        base = inside[0][1]
        for transfer, _ in [] if access.is_load else inside:
            data = self._value(transfer.register).to_bytes(8, "little")[: transfer.size]
            self._device.write_bytes(transfer.address - base, data)
        self._cpu.watch(base, npu.REGISTER_BLOCK_SIZE, on=False)
        while self._cpu.register(PC) == pc:  # a timer that fires can end a step before its instruction has run
            self._cpu.step()
        self._cpu.watch(base, npu.REGISTER_BLOCK_SIZE, on=True)
        for transfer, _ in inside if access.is_load else []:
            self._deliver(transfer, self._device.read_bytes(transfer.address - base, transfer.size))
        if self._device.irq != irq_before:
            assert self._board.qemu
            self._machine.set_interrupt(self._board.qemu.nvic, self._board.npu_irq, self._device.irq)

    def _value(self, name: str) -> int:
        if name.startswith("s") and name != "sp":  # GDB knows only the doubles that they are halves of
            return self._value(f"d{int(name[1:]) // 2}") >> 32 * (int(name[1:]) % 2) & 0xFFFFFFFF
        return self._cpu.register(self._cpu.register_numbers[name])

    def _deliver(self, transfer: Transfer, data: bytes) -> None:
        name, value = transfer.register, int.from_bytes(data, "little", signed=transfer.is_signed)
        if name.startswith("s") and name != "sp":
            name, shift = f"d{int(name[1:]) // 2}", 32 * (int(name[1:]) % 2)
            value = self._value(name) & ~(0xFFFFFFFF << shift) | value << shift
        size = 8 if name.startswith("d") else 4
        self._cpu.set_register(self._cpu.register_numbers[name], value % 2 ** (8 * size), size)
