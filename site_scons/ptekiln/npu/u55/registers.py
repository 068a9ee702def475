"""The U55's register file, read as the feature maps and kernels that it describes."""

from typing import Any, Literal

import numpy as np

from ptekiln.npu.bitfields import sign_extend
from ptekiln.npu.feature_map import FeatureMap, Shape, Tiling
from ptekiln.npu.kernel import Axis, Kernel
from ptekiln.npu.u55.fields import ADDRESS_BITS, IfmPrecision, IfmUpscale, KernelStride, OfmPrecision, RegionSelect
from ptekiln.npu.u55.opcodes import Reg

Role = Literal["IFM", "IFM2", "OFM"]


class Registers:
    """Values last between operations and Vela omits the writes that change nothing, so unused ones are stale."""

    def __init__(self) -> None:
        self._values: dict[int, int] = dict.fromkeys(Reg, 0)

    def __contains__(self, code: int) -> bool:
        return code in self._values

    def __getitem__(self, register: Reg) -> int:
        return self._values[register]

    def __setitem__(self, code: int, value: int) -> None:
        self._values[code] = value

    def region(self, register: Reg) -> int:
        return RegionSelect(self[register]).region

    def quantized(self, register: Reg, dtype: np.dtype[Any]) -> int:
        """A 16-bit zero point, limit or scalar, which is signed if its tensor is."""
        return sign_extend(self[register], 16) if dtype.kind == "i" else self[register]

    def precision(self, role: Role) -> IfmPrecision | OfmPrecision:
        value = self[Reg[f"{role}_PRECISION"]]
        return OfmPrecision(value) if role == "OFM" else IfmPrecision(value)

    def dtype(self, role: Role) -> np.dtype[Any]:
        precision = self.precision(role)
        return np.dtype(f"<{'i' if precision.signed else 'u'}{precision.element_size}")

    def zero_point(self, role: Role) -> int:
        return self.quantized(Reg[f"{role}_ZERO_POINT"], self.dtype(role))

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
            layout=self.precision(role).layout,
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
