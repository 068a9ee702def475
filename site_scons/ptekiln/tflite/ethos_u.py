"""Vela's custom operator as a call of the Ethos-U delegate."""

from collections import defaultdict
from collections.abc import Iterator

from ptekiln.npu.commands import decode
from ptekiln.npu.driver import parse_payload
from ptekiln.npu.fields import RegionSelect
from ptekiln.npu.opcodes import Op, Reg
from ptekiln.npu.u85.fields import OfmPrecision, Storage
from ptekiln.npu.u85.opcodes import U85Op
from ptekiln.program import graph
from ptekiln.program.graph import DelegateCall
from ptekiln.program.payload import FAST_SCRATCH_REGION, SCRATCH_REGION, Payload, Port
from ptekiln.tensors.spec import ELEMENT_TYPES
from ptekiln.tflite.builder import Builder, require
from ptekiln.tflite.model import ETHOS_U, Model, Operator, Tensor
from ptekiln.tflite.operators.operands import operand

_COMMANDS, _WEIGHTS, _SCRATCH, _FAST_SCRATCH, _FIRST_INPUT = range(5)
_PORT_AXES = 6
_COMPUTATIONS = (Op.CONV, Op.DEPTHWISE, Op.POOL, Op.ELEMENTWISE, U85Op.RESIZE)


def call_npu(build: Builder, operator: Operator) -> list[graph.Tensor]:
    """State lies in the scratch, where the NPU updates it. The file names it again for each step of an LSTM."""
    inputs = list(dict.fromkeys(operand(operator, index) for index in range(_FIRST_INPUT, len(operator.inputs))))
    state = {tensor.offset: tensor for tensor in inputs if tensor.is_variable}
    made = {
        one: build.new(one.shape, one.dtype)
        for one in operator.outputs
        if not (one.is_variable and one.offset in state)
    }
    outputs = {**made, **{tensor: build.value(tensor) for tensor in state.values()}}
    ports = tuple(map(_port, inputs)), tuple(map(_port, outputs))
    scratch_size = max([operand(operator, _SCRATCH).elements, *(port.span.stop for side in ports for port in side)])
    commands, weights = (_bytes(operand(operator, index)) for index in (_COMMANDS, _WEIGHTS))
    require(commands.startswith(b"COP1"), "has no command stream")
    build.calls.append(DelegateCall(len(build.payloads), (*map(build.value, inputs), *outputs.values())))
    build.payloads.append(Payload(commands, weights, scratch_size, *ports).pack())
    return [outputs[one if one in made else state[one.offset]] for one in operator.outputs]


def stream_size(operator: Operator) -> int:
    return operand(operator, _COMMANDS).elements


def fast_scratch_size(model: Model) -> int:
    """With no cache, Vela gives the scratch a second time. A cache may be as large, so there the commands tell."""
    sizes = [0]
    for call in (operator for operator in model.operators if operator.kind == ETHOS_U):
        scratch, fast = (operand(call, index).elements for index in (_SCRATCH, _FAST_SCRATCH))
        if fast != scratch or FAST_SCRATCH_REGION in _written_regions(_bytes(operand(call, _COMMANDS))):
            sizes.append(fast)
    return max(sizes)


def _written_regions(commands: bytes) -> Iterator[int]:
    payload, registers = parse_payload(commands), defaultdict[int, int](int)
    has_chains = payload.config.target_name.startswith("ethos-u85")  # whose buffers take the place of a region
    for command in decode(payload.stream):
        registers[command.code] = command.value
        if command.code == Op.DMA_START:
            if not (destination := RegionSelect(registers[Reg.DMA0_DST_REGION])).internal:
                yield destination.region
        elif command.code in _COMPUTATIONS:
            storage = OfmPrecision(registers[Reg.OFM_PRECISION]).storage
            if not has_chains or storage not in (Storage.CHAINED, Storage.NONE):
                yield RegionSelect(registers[Reg.OFM_REGION]).region


def _bytes(tensor: Tensor) -> bytes:
    return b"" if tensor.data is None else tensor.data.tobytes()


def _port(tensor: Tensor) -> Port:
    require(tensor.offset >= 0, f"gives {tensor.title} no place in the NPU's scratch")
    shape = (1,) * (_PORT_AXES - len(tensor.shape)) + tensor.shape
    return Port(shape, ELEMENT_TYPES[tensor.dtype].size, tensor.offset, SCRATCH_REGION)
