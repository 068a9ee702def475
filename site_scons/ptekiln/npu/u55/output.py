"""The U55's output stage: from accumulators to the values that are stored."""

from typing import Any

import numpy as np

from ptekiln.npu.arithmetic import Rounding, Tensor, shift_right
from ptekiln.npu.errors import NpuError
from ptekiln.npu.memory import Bytes, Memory, Region, checked_view
from ptekiln.npu.u55.fields import SHIFT_MASK, Activation, ActivationFunction, ClipRange, OfmPrecision, Scale
from ptekiln.npu.u55.opcodes import Reg
from ptekiln.npu.u55.registers import Registers

SCALE_FIELDS = {"bias_low": "<u4", "bias_high": "i1", "multiplier": "<u4", "shift": "u1"}
SCALE_RECORD = np.dtype(list(SCALE_FIELDS.items()))

TABLE_AREA_SIZE = 2048
"""Tables lie at the end of the shared RAM."""
TABLE_SLOT_SIZE = 256
SEGMENT_BITS = 7
"""A 16-bit table has a base and a slope for every 128 values."""

CLIP_TYPES: dict[ClipRange, np.dtype[Any]] = {
    ClipRange.UINT8: np.dtype("u1"),
    ClipRange.INT8: np.dtype("i1"),
    ClipRange.INT16: np.dtype("<i2"),
}


def rescale(accumulators: Tensor, registers: Registers, memory: Memory) -> Tensor:
    """Apply OFM_SCALE, or each channel's own bias and scale."""
    precision = OfmPrecision(registers[Reg.OFM_PRECISION])
    if precision.global_scale:
        scale = Scale(registers[Reg.OFM_SCALE])
        return shift_right(accumulators * scale.multiplier, scale.shift, precision.rounding)

    depth, length = accumulators.shape[-1], registers[Reg.SCALE_LENGTH]
    if (size := depth * SCALE_RECORD.itemsize) > length:
        raise NpuError(f"an OFM of depth {depth:,} needs {size:,} bytes of scales, and SCALE_LENGTH is {length:,}")
    data = memory.access("the scales", registers.region(Reg.SCALE_REGION), registers[Reg.SCALE_BASE], size)
    records = data.view(SCALE_RECORD)
    bias_low, bias_high, multiplier, shift = (records[name].astype(np.int64) for name in SCALE_FIELDS)
    scaled = accumulators + (bias_high << 32 | bias_low)
    scaled *= multiplier
    return shift_right(scaled, shift & SHIFT_MASK, precision.rounding)


def activate(values: Tensor, registers: Registers, shared_ram: Region) -> Tensor:
    """Add the zero point, clamp, and look the result up if there is a table."""
    activation = Activation(registers[Reg.ACTIVATION])
    ofm_type = registers.dtype("OFM")
    clip_type = CLIP_TYPES.get(activation.clip_range, ofm_type)
    low, high = np.iinfo(clip_type).min, min(np.iinfo(clip_type).max, np.iinfo(np.int64).max)
    if clip_type.itemsize <= 2:  # The limits have 16 bits, and do not apply to wider values.
        low = max(low, registers.quantized(Reg.ACTIVATION_MIN, clip_type))
        high = min(high, registers.quantized(Reg.ACTIVATION_MAX, clip_type))
        if low > high:
            raise NpuError(f"it clamps its {clip_type} output to an empty range, from {low} to {high}")
    values = values + registers.zero_point("OFM")
    values.clip(low, high, out=values)
    if activation.function is ActivationFunction.CLAMP:
        return values
    slot = activation.function - ActivationFunction.TABLE_0
    start = shared_ram.size - TABLE_AREA_SIZE + slot * TABLE_SLOT_SIZE
    index = values - np.iinfo(clip_type).min
    match clip_type.itemsize, ofm_type.itemsize:
        case 1, 1 | 4:
            table = checked_view("the table", shared_ram, start, 256 * ofm_type.itemsize)
            return np.asarray(table.view(ofm_type)[index], np.int64)
        case 2, 2:
            return _interpolate(checked_view("the table", shared_ram, start, TABLE_AREA_SIZE), index)
    raise NpuError(f"there is no kind of table from {clip_type} to {ofm_type}")


def _interpolate(table: Bytes, index: Tensor) -> Tensor:
    base, slope = table.view("<i2").reshape(-1, 2).astype(np.int64).T
    segment, fraction = np.divmod(index, 1 << SEGMENT_BITS)
    return shift_right((base[segment] << SEGMENT_BITS) + slope[segment] * fraction, SEGMENT_BITS, Rounding.NATURAL)
