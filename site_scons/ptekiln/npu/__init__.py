"""A functional simulator of the Ethos-U NPU: it computes what a command stream computes, and counts no cycles.

`execute` runs a stream on byte arrays. `Device` runs it on a guest's memory, behind the NPU's registers.
"""

from ptekiln.npu.device import REGISTER_BLOCK_SIZE, Device
from ptekiln.npu.driver import execute
from ptekiln.npu.errors import NpuError, UnsupportedError
from ptekiln.npu.guest import Bus, Window
from ptekiln.npu.memory import Region

__all__ = ["REGISTER_BLOCK_SIZE", "Bus", "Device", "NpuError", "Region", "UnsupportedError", "Window", "execute"]
