"""The register file, read as the feature maps and kernels that it describes."""

import itertools
from enum import IntEnum
from typing import Any, Literal

import numpy as np

from ptekiln.npu.bitfields import sign_extend
from ptekiln.npu.errors import NpuError
from ptekiln.npu.feature_map import FeatureMap, Shape, Tiling
from ptekiln.npu.fields import ADDRESS_BITS, IfmUpscale, InputFormat, KernelStride, OutputFormat, RegionSelect
from ptekiln.npu.kernel import Axis, Kernel
from ptekiln.npu.opcodes import Reg

Role = Literal["IFM", "IFM2", "OFM"]


class Registers:
    """Values last between operations and Vela omits the writes that change nothing, so unused ones are stale."""

    def __init__(self, *own: type[IntEnum]) -> None:
        """`own` lists the registers that a family adds to the common ones."""
        self.names = {register.value: register.name for register in itertools.chain(Reg, *own)}
        self._values = dict.fromkeys(self.names, 0)

    def __contains__(self, code: int) -> bool:
        return code in self._values

    def __getitem__(self, register: IntEnum) -> int:
        return self._values[register]

    def __setitem__(self, code: int, value: int) -> None:
        self._values[code] = value

    def region(self, register: IntEnum) -> int:
        return RegionSelect(self[register]).region

    def quantized(self, register: IntEnum, dtype: np.dtype[Any]) -> int:
        """A 16-bit zero point, limit or scalar, which is signed if its tensor is."""
        return sign_extend(self[register], 16) if dtype.kind == "i" else self[register]

    def _format(self, role: Role) -> InputFormat | OutputFormat:
        value = self[Reg[f"{role}_PRECISION"]]
        return OutputFormat(value) if role == "OFM" else InputFormat(value)

    def dtype(self, role: Role) -> np.dtype[Any]:
        stored = self._format(role)
        return np.dtype(f"<{'i' if stored.signed else 'u'}{stored.element_size}")

    def zero_point(self, role: Role) -> int:
        return self.quantized(Reg[f"{role}_ZERO_POINT"], self.dtype(role))

    def limits(self, dtype: np.dtype[Any]) -> tuple[int, int]:
        """The range that an output of up to 16 bits is clamped to."""
        low = max(np.iinfo(dtype).min, self.quantized(Reg.ACTIVATION_MIN, dtype))
        high = min(np.iinfo(dtype).max, self.quantized(Reg.ACTIVATION_MAX, dtype))
        if low > high:
            raise NpuError(f"it clamps its {dtype} output to an empty range, from {low} to {high}")
        return low, high

    @property
    def ofm_shape(self) -> Shape:
        shape = Shape(self[Reg.OFM_HEIGHT_M1] + 1, self[Reg.OFM_WIDTH_M1] + 1, self[Reg.OFM_DEPTH_M1] + 1)
        shape.check_size("the OFM")
        return shape

    def feature_map(self, role: Role, shape: Shape) -> FeatureMap:
        def value(name: str) -> int:
            return self[Reg[f"{role}_{name}"]]

        return FeatureMap(
            name=f"the {role}",
            shape=shape,
            dtype=self.dtype(role),
            layout=self._format(role).layout,
            region=self.region(Reg[f"{role}_REGION"]),
            tiling=Tiling(
                bases=(value("BASE0"), value("BASE1"), value("BASE2"), value("BASE3")),
                left_width=value("WIDTH0_M1") + 1,
                top_left_height=value("HEIGHT0_M1") + 1,
                top_right_height=value("HEIGHT1_M1") + 1,
            ),
            stride_y=sign_extend(value("STRIDE_Y"), ADDRESS_BITS),
            stride_x=sign_extend(value("STRIDE_X"), ADDRESS_BITS),
            stride_brick=sign_extend(value("STRIDE_C"), ADDRESS_BITS),
        )

    @property
    def kernel(self) -> Kernel:
        stride, ofm = KernelStride(self[Reg.KERNEL_STRIDE]), self.ofm_shape
        return Kernel(
            y=Axis(
                outputs=ofm.height,
                span=self[Reg.KERNEL_HEIGHT_M1] + 1,
                stride=stride.y,
                dilation=stride.dilation_y,
                pad_before=self[Reg.IFM_PAD_TOP],
                pad_after=self[Reg.IFM_PAD_BOTTOM],
            ),
            x=Axis(
                outputs=ofm.width,
                span=self[Reg.KERNEL_WIDTH_M1] + 1,
                stride=stride.x,
                dilation=stride.dilation_x,
                pad_before=self[Reg.IFM_PAD_LEFT],
                pad_after=self[Reg.IFM_PAD_RIGHT],
            ),
            upscale=IfmUpscale(self[Reg.IFM_UPSCALE]).mode,
        )
