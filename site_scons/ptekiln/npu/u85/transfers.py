"""The U85's DMA transfers: planes of rows, where a list of indices may choose the rows at either end."""

import numpy as np

from ptekiln.npu.arithmetic import Tensor
from ptekiln.npu.bitfields import sign_extend
from ptekiln.npu.dma import Dma
from ptekiln.npu.errors import NpuError, UnsupportedError
from ptekiln.npu.feature_map import Shape
from ptekiln.npu.fields import ADDRESS_BITS, RegionSelect, StrideMode
from ptekiln.npu.memory import Memory
from ptekiln.npu.opcodes import Reg
from ptekiln.npu.registers import Registers
from ptekiln.npu.u85.opcodes import U85Reg

INDEX = np.dtype("<i4")


def transfer(dma: Dma, registers: Registers, memory: Memory) -> None:
    source, destination = (RegionSelect(registers[end]) for end in (Reg.DMA0_SRC_REGION, Reg.DMA0_DST_REGION))
    mode = source.stride_mode  # It holds for both ends.
    if mode is StrideMode.ONE_ROW and not (source.indexed or destination.indexed):
        dma.copy()
        return
    rows = registers[U85Reg.DMA0_SIZE0] if mode >= StrideMode.ROWS else 1
    planes = registers[U85Reg.DMA0_SIZE1] if mode >= StrideMode.PLANES else 1
    if not rows * planes * registers[Reg.DMA0_LEN]:
        raise NpuError(f"it transfers nothing: {planes:,} planes of {rows:,} rows of {registers[Reg.DMA0_LEN]:,} bytes")
    Shape(planes, rows, 1).check_size("the transfer")

    def offsets(end: RegionSelect, *strides: U85Reg) -> Tensor:
        row_stride, plane_stride = (sign_extend(registers[stride], ADDRESS_BITS) for stride in strides)
        row = _indices(registers, memory, planes, rows) if end.indexed else np.arange(rows)
        return np.arange(planes)[:, None] * plane_stride + row * row_stride

    dma.copy_rows(
        offsets(source, U85Reg.DMA0_SRC_STRIDE0, U85Reg.DMA0_SRC_STRIDE1),
        offsets(destination, U85Reg.DMA0_DST_STRIDE0, U85Reg.DMA0_DST_STRIDE1),
    )


def _indices(registers: Registers, memory: Memory, planes: int, rows: int) -> Tensor:
    plane_size = rows * INDEX.itemsize
    plane_stride = plane_size + (registers[U85Reg.DMA0_IDX_SKIP1] if planes > 1 else 0)
    region, size = registers.region(U85Reg.DMA0_IDX_REGION), (planes - 1) * plane_stride + plane_size
    data = memory.access("the DMA's indices", region, registers[U85Reg.DMA0_IDX], size)
    indices = np.ndarray((planes, rows), INDEX, data, strides=(plane_stride, INDEX.itemsize)).astype(np.int64)
    last = registers[U85Reg.DMA0_IDX_MAX]
    if (outside := indices[(indices < 0) | (indices > last)]).size:
        raise UnsupportedError(
            f"it has an index of {outside[0]:,}, outside 0 to {last:,}, and the simulator does not know what the"
            " hardware does with it"
        )
    return indices
