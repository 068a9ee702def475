"""Runs the U55's commands. Each operation runs whole and in turn: it reads all its inputs, then writes."""

import numpy as np

from ptekiln.npu.arithmetic import Tensor, divide
from ptekiln.npu.commands import Command, Interpreter
from ptekiln.npu.errors import NpuError, WeightError
from ptekiln.npu.feature_map import Shape
from ptekiln.npu.kernel import Kernel, Weights
from ptekiln.npu.memory import Bytes, Memory, Region, checked_view
from ptekiln.npu.u55 import elementwise, output
from ptekiln.npu.u55.fields import (
    Decomposition,
    Elementwise,
    ElementwiseMode,
    Ifm2Broadcast,
    KernelStride,
    Pool,
    PoolMode,
    RegionSelect,
)
from ptekiln.npu.u55.opcodes import Op, Reg
from ptekiln.npu.u55.registers import Registers, Role
from ptekiln.npu.u55.weights import Traversal, WeightOrder, load_weights
from ptekiln.npu.weight_codec import largest_stream

NAMES = {op.value: f"OP_{op.name}" for op in Op} | {reg.value: f"SET_{reg.name}" for reg in Reg}
SUB_KERNEL_SPANS = {Decomposition.SUB_KERNELS_8X8: 8}


class U55Interpreter(Interpreter):
    def __init__(self, memory: Memory, shared_ram_size: int, micro_block_depth: int) -> None:
        self._memory = memory
        self._shared_ram = Region("the NPU's shared RAM", bytearray(shared_ram_size), writable=True)
        self._micro_block_depth = micro_block_depth
        self._registers = Registers()

    def name_of(self, command: Command) -> str:
        return NAMES.get(command.code, f"code {command.code:#06x}")

    def perform(self, command: Command) -> None:
        if command.code in self._registers:
            self._registers[command.code] = command.value
            return
        match command.code:
            case Op.CONV:
                self._store(self._convolution())
            case Op.DEPTHWISE:
                self._store(self._depthwise_convolution())
            case Op.POOL:
                self._store(self._pool(Pool(command.value).mode))
            case Op.ELEMENTWISE:
                self._store(self._elementwise(Elementwise(command.value).mode))
            case Op.DMA_START:
                self._copy()
            case Op.DMA_WAIT | Op.KERNEL_WAIT | Op.PMU_MASK:
                pass  # Nothing is ever in flight, and nothing is counted.
            case _:
                raise NpuError("the simulator does not know this command")

    def _convolution(self) -> Tensor:
        registers = self._registers
        kernel, depth = registers.kernel, registers[Reg.IFM_DEPTH_M1] + 1
        part_kernel_first = KernelStride(registers[Reg.KERNEL_STRIDE]).part_kernel_first
        ifm = self._load("IFM", kernel.ifm_shape(depth))
        traversal = Traversal.PART_KERNEL_FIRST if part_kernel_first else Traversal.DEPTH_FIRST
        return output.rescale(kernel.convolve(ifm, self._weights(traversal, kernel, depth)), registers, self._memory)

    def _depthwise_convolution(self) -> Tensor:
        registers = self._registers
        kernel = registers.kernel
        ifm = self._load("IFM", kernel.ifm_shape(registers.ofm_shape.depth))
        weights = self._weights(Traversal.DEPTHWISE, kernel, ifm_depth=1)
        return output.rescale(kernel.convolve_depthwise(ifm, weights), registers, self._memory)

    def _pool(self, mode: PoolMode) -> Tensor:
        registers = self._registers
        kernel, depth = registers.kernel, registers.ofm_shape.depth
        if mode is PoolMode.REDUCE_SUM:
            if depth != 1:
                raise NpuError(f"a sum over the channels gives one channel, and the OFM has {depth:,}")
            depth = registers[Reg.IFM_DEPTH_M1] + 1
        ifm = self._load("IFM", kernel.ifm_shape(depth))
        match mode:
            case PoolMode.MAX:
                pooled = kernel.max(ifm)
            case PoolMode.REDUCE_SUM:
                pooled = kernel.sum(ifm.sum(axis=-1, keepdims=True))
            case PoolMode.AVERAGE:
                # Without padding every window has the same size, and OFM_SCALE does the division.
                pooled = kernel.sum(ifm)
                if kernel.is_padded:
                    pooled = divide(pooled, np.maximum(kernel.sum(np.ones_like(ifm[..., :1])), 1))
        return output.rescale(pooled, registers, self._memory)

    def _elementwise(self, mode: ElementwiseMode) -> Tensor:
        registers = self._registers
        shape = registers.ofm_shape
        operands = [self._load("IFM", shape)]
        if mode not in elementwise.UNARY:
            broadcast = Ifm2Broadcast(registers[Reg.IFM2_BROADCAST])
            if broadcast.scalar:
                scalar = registers.quantized(Reg.IFM2_SCALAR, registers.dtype("IFM2"))
                ifm2 = np.full((1, 1, 1), scalar - registers.zero_point("IFM2"), np.int64)
            else:
                repeated = (broadcast.height, broadcast.width, broadcast.depth)
                ifm2 = self._load("IFM2", Shape(*(1 if one else n for one, n in zip(repeated, shape, strict=True))))
            operands.insert(0 if broadcast.ifm2_is_a else 1, ifm2)
        return elementwise.compute(mode, operands, registers)

    def _copy(self) -> None:
        source = self._dma_end("the DMA source", Reg.DMA0_SRC_REGION, Reg.DMA0_SRC, write=False)
        self._dma_end("the DMA destination", Reg.DMA0_DST_REGION, Reg.DMA0_DST, write=True)[:] = source

    def _dma_end(self, what: str, region: Reg, address: Reg, *, write: bool) -> Bytes:
        select = RegionSelect(self._registers[region])
        start, size = self._registers[address], self._registers[Reg.DMA0_LEN]
        if select.strided:
            raise NpuError(f"{region.name} asks for a strided transfer, which the U55 does not have")
        if select.shared_ram:
            return checked_view(what, self._shared_ram, start, size, write=write)
        return self._memory.access(what, select.region, start, size, write=write)

    def _weights(self, traversal: Traversal, kernel: Kernel, ifm_depth: int) -> Weights:
        registers = self._registers
        sub_kernel_span = SUB_KERNEL_SPANS[KernelStride(registers[Reg.KERNEL_STRIDE]).decomposition]
        order = WeightOrder(
            traversal=traversal,
            kernel=(kernel.y.taps, kernel.x.taps),
            sub_kernel=(sub_kernel_span // kernel.y.dilation, sub_kernel_span // kernel.x.dilation),
            ifm_depth=ifm_depth,
            ifm_is_16_bit=registers.dtype("IFM").itemsize == 2,
            ofm_depth=registers.ofm_shape.depth,
            ofm_block_depth=registers[Reg.OFM_BLK_DEPTH_M1] + 1,
            micro_block_depth=self._micro_block_depth,
        )
        start, size = registers[Reg.WEIGHT_BASE], registers[Reg.WEIGHT_LENGTH]
        if size > largest_stream(order.stored_count):
            raise WeightError(f"WEIGHT_LENGTH is {size:,} bytes, far too many for {order.stored_count:,} weights")
        stream = self._memory.access("the weights", registers.region(Reg.WEIGHT_REGION), start, size)
        return load_weights(stream.tobytes(), order)

    def _load(self, role: Role, shape: Shape) -> Tensor:
        """An input, less its zero point."""
        feature_map = self._registers.feature_map(role, shape)
        if feature_map.dtype.itemsize > 4:
            raise NpuError(f"{feature_map.name} has 64-bit elements, which the U55 cannot read")
        tensor = feature_map.read(self._memory)
        tensor -= self._registers.zero_point(role)
        return tensor

    def _store(self, scaled: Tensor) -> None:
        ofm = self._registers.feature_map("OFM", self._registers.ofm_shape)
        ofm.write(self._memory, output.activate(scaled, self._registers, self._shared_ram))
