"""Assembles command streams by hand, for what Vela does not emit."""

import struct

from npu.programs import TARGET
from ptekiln.npu import Region, execute
from ptekiln.npu.commands import HAS_PAYLOAD
from ptekiln.npu.families import find_npu
from ptekiln.npu.fields import RegionSelect
from ptekiln.npu.opcodes import Op, Reg
from ptekiln.npu.u55.fields import OfmPrecision, PoolMode
from ptekiln.npu.u55.opcodes import U55Reg
from ptekiln.npu.u65.opcodes import U65Reg
from ptekiln.npu.u85.opcodes import U85Reg

SHARED_RAM = RegionSelect.of(internal=True).value
REGISTERS = {**Reg.__members__, **U55Reg.__members__, **U65Reg.__members__, **U85Reg.__members__}
POOL = (Op.POOL, PoolMode.MAX)
# Registers for a 1x1 pool that copies a row of four bytes within the scratch, from 0 to 16.
ROW_COPY = {
    Reg.IFM_REGION: 1,
    Reg.IFM_WIDTH0_M1: 3,
    Reg.IFM_STRIDE_X: 1,
    Reg.OFM_REGION: 1,
    Reg.OFM_WIDTH0_M1: 3,
    Reg.OFM_STRIDE_X: 1,
    Reg.OFM_BASE0: 16,
    Reg.OFM_WIDTH_M1: 3,
    Reg.OFM_PRECISION: OfmPrecision.of(global_scale=True).value,
    Reg.OFM_SCALE: 1,
    Reg.ACTIVATION_MAX: 255,
}


def assemble(*commands):
    """Each command is a code, or a code and its value."""
    stream = b""
    for command in commands:
        code, value = command if isinstance(command, tuple) else (command, 0)
        if code & HAS_PAYLOAD:
            stream += struct.pack("<HHI", code, value >> 32 & 0xFFFF, value & 0xFFFF_FFFF)
        else:
            stream += struct.pack("<HH", code, value)
    return stream


def dma(source, destination, size, **settings):
    """The commands that copy between two (region, offset) pairs."""
    return [
        *((REGISTERS[f"DMA0_{name}"], value) for name, value in settings.items()),
        *((Reg.DMA0_SRC_REGION, source[0]), (Reg.DMA0_SRC, source[1])),
        *((Reg.DMA0_DST_REGION, destination[0]), (Reg.DMA0_DST, destination[1])),
        (Reg.DMA0_LEN, size),
        Op.DMA_START,
    ]


def as_payload(stream, target=TARGET):
    npu = find_npu(target)
    return struct.pack("<4sIIIHH", b"COP1", 1, npu.config.value, npu.id.value, 2, len(stream) // 4) + stream


def run_stream(stream, constants=bytes(32), target=TARGET):
    regions = {0: Region("weights", bytearray(constants), False), 1: Region("scratch", bytearray(range(64)), True)}
    execute(target, as_payload(stream, target), regions)
    return regions[1].data


def run_operation(operation=POOL, before=(), constants=bytes(32), target=TARGET, **changes):
    """Run one operation with some of ROW_COPY's registers changed, and return the scratch."""
    registers = ROW_COPY | {REGISTERS[name]: value for name, value in changes.items()}
    return run_stream(assemble(*before, *registers.items(), operation, Op.STOP), constants, target)
