"""Vela's custom operator as a call of the Ethos-U delegate."""

from ptekiln.program import graph
from ptekiln.program.graph import DelegateCall
from ptekiln.program.payload import SCRATCH_REGION, Payload, Port
from ptekiln.tensors.spec import ELEMENT_TYPES
from ptekiln.tflite.builder import Builder, require
from ptekiln.tflite.model import ETHOS_U, Model, Operator, Tensor
from ptekiln.tflite.operators.operands import operand

_COMMANDS, _WEIGHTS, _SCRATCH, _FAST_SCRATCH, _FIRST_INPUT = range(5)
_PORT_AXES = 6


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


def fast_scratch_size(model: Model, *, has_cache: bool | None) -> int:
    """In a memory mode with no cache, Vela gives the scratch a second time. That tells the mode, if it is not known."""
    calls = (operator for operator in model.operators if operator.kind == ETHOS_U)
    sizes = ((operand(call, _SCRATCH).elements, operand(call, _FAST_SCRATCH).elements) for call in calls)
    return max((fast for scratch, fast in sizes if (fast != scratch if has_cache is None else has_cache)), default=0)


def _bytes(tensor: Tensor) -> bytes:
    return b"" if tensor.data is None else tensor.data.tobytes()


def _port(tensor: Tensor) -> Port:
    require(tensor.offset >= 0, f"gives {tensor.title} no place in the NPU's scratch")
    shape = (1,) * (_PORT_AXES - len(tensor.shape)) + tensor.shape
    return Port(shape, ELEMENT_TYPES[tensor.dtype].size, tensor.offset, SCRATCH_REGION)
