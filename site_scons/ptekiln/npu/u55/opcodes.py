"""The registers that the U55 adds to the common ones."""

from enum import IntEnum

from ptekiln.npu.commands import HAS_PAYLOAD


class U55Reg(IntEnum):
    IFM_IB_END = 0x10D
    AB_START = 0x12D
    IFM2_SCALAR = 0x181
    IFM2_IB_START = 0x18D

    OPA_SCALE = HAS_PAYLOAD | 0x25
    OPB_SCALE = HAS_PAYLOAD | 0x26
