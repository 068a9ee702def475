"""The registers that the U65 adds to the U55's."""

from enum import IntEnum

from ptekiln.npu.commands import HAS_PAYLOAD


class U65Reg(IntEnum):
    PARALLEL_MODE = 0x123
    DMA0_SIZE0 = 0x132
    DMA0_SIZE1 = 0x133

    DMA0_SKIP0 = HAS_PAYLOAD | 0x33
    DMA0_SKIP1 = HAS_PAYLOAD | 0x34
    WEIGHT1_BASE = HAS_PAYLOAD | 0x90
    WEIGHT1_LENGTH = HAS_PAYLOAD | 0x91
    SCALE1_BASE = HAS_PAYLOAD | 0x92
    SCALE1_LENGTH = HAS_PAYLOAD | 0x93
