"""Write programs of single kernel calls directly, as ExecuTorch's emitter would.

Exporting cannot choose an overload or a dim order, and takes a hundred times as long.
"""

import executorch.backends.cortex_m.passes.cortex_m_pass_manager
import executorch.exir.passes.dim_order_ops_registry
import executorch.kernels.quantized  # noqa: F401  (the three register their operators)
import torch
from executorch.exir import schema
from executorch.exir._serialize._flatbuffer_program import _program_to_flatbuffer
from executorch.exir.tensor import scalar_type_enum
from torch.utils._pytree import tree_leaves, tree_map_only

from ptekiln.base.units import align
from ptekiln.firmware.kernels import KERNELS
from ptekiln.program.int8.cortex_m import OPERATORS as INT8_OPERATORS

_GAP = 32  # between tensors, which the sanitizer watches
_VIEW = "executorch_prim::et_view.default"


def _packet(operator):
    namespace, _, name = KERNELS[operator].name.partition("::")
    return getattr(getattr(torch.ops, namespace), name)


def parameters(operator):
    if operator == _VIEW:
        return parameters("aten::view_copy.out")
    return getattr(_packet(operator), KERNELS[operator].overload or "default")._schema.arguments


def evaluate(operator, arguments, keywords):
    """PyTorch's results, from the functional form."""
    function = torch.ops.aten.view_copy if operator == _VIEW else _packet(operator)
    if operator.startswith("cortex_m::") and operator not in INT8_OPERATORS:
        function = getattr(torch.ops.quantized_decomposed, function.__name__)
    results = tree_leaves(function(*tree_map_only(torch.Tensor, torch.clone, arguments), **keywords))
    if operator in ("cortex_m::softmax.out", "cortex_m::pad.out"):  # whose references lose a program's dim order
        return [torch.empty_like(function(arguments[0].to("meta"), *arguments[1:]), device="cpu").copy_(results[0])]
    return results


def stored_in(order, tensor):
    return torch.empty_permuted(tensor.shape, order, dtype=tensor.dtype).copy_(tensor)


def memory(tensor, order):
    return stored_in(order, tensor).untyped_storage().tolist()


class Program:
    """`choose_order` gives the dim order of each tensor from its rank. Those of the int8 operators keep their own."""

    def __init__(self, operator, choose_order):
        self.operator, self.choose_order = operator, choose_order
        self.values, self.instructions, self.arena_size = [], [], _GAP
        self.inputs, self.outputs = {}, {}  # by value number: the tensor and its dim order

    def add_call(self, arguments, keywords, results):
        numbers, written, unwritten = [], [], list(results)
        for position, parameter in enumerate(parameters(self.operator)):
            if not parameter.is_out:
                given = arguments[position] if position < len(arguments) else parameter.default_value
                numbers.append(self._value(keywords.get(parameter.name, given), str(parameter.type)))
            elif "List" in str(parameter.type):
                written = [self._tensor(result, self.outputs) for result in results]
                numbers.append(self._add(schema.TensorList(written)))
            else:
                written.append(self._tensor(unwritten.pop(0), self.outputs))
                numbers.append(written[-1])
        if self.operator == "aten::copy_":
            self.outputs[numbers[0]] = results[0], self.inputs[numbers[0]][1]
            numbers.append(numbers[0])
        elif self.operator != _VIEW:
            is_single = written == numbers[-1:]
            numbers.append(written[0] if is_single else self._add(schema.TensorList(written)))
        self.instructions.append(schema.Instruction(schema.KernelCall(0, numbers)))

    def serialize(self):
        kernel = KERNELS[self.operator]
        plan = schema.ExecutionPlan(
            name="forward",
            container_meta_type=schema.ContainerMetadata("", ""),
            values=self.values,
            inputs=list(self.inputs),
            outputs=list(self.outputs),
            chains=[schema.Chain([], [], self.instructions, None)],
            operators=[schema.Operator(kernel.name, kernel.overload)],
            delegates=[],
            non_const_buffer_sizes=[0, self.arena_size],
        )
        return _program_to_flatbuffer(schema.Program(0, [plan], [], [], [], schema.SubsegmentOffsets(0, [0]))).data

    def input_bytes(self):
        return b"".join(bytes(memory(*entry)) for entry in self.inputs.values())

    def read_outputs(self, data):
        for like, order in self.outputs.values():
            tensor = stored_in(order, like)
            tensor.untyped_storage().copy_(torch.tensor(list(data[: like.nbytes]), dtype=torch.uint8).untyped_storage())
            data = data[like.nbytes :]
            yield tensor

    def _add(self, value):
        self.values.append(schema.EValue(value))
        return len(self.values) - 1

    def _tensor(self, tensor, side):
        order = list(tensor.dim_order()) if self.operator in INT8_OPERATORS else self.choose_order(tensor.dim())
        place = schema.AllocationDetails(1, self.arena_size, 0)
        self.arena_size += align(tensor.nbytes, 16) + _GAP
        dtype, static = scalar_type_enum(tensor.dtype), schema.TensorShapeDynamism.STATIC
        number = self._add(schema.Tensor(dtype, 0, list(tensor.shape), order, False, 0, 0, place, static))
        side[number] = tensor, order
        return number

    def _value(self, value, declared):
        match value:
            case torch.Tensor():
                return self._tensor(value, self.inputs)
            case torch.dtype():
                return self._add(schema.Int(int(scalar_type_enum(value))))
            case list() if "Tensor" in declared:
                items = [-1 if item is None else self._tensor(item, self.inputs) for item in value]
                return self._add((schema.OptionalTensorList if "Optional" in declared else schema.TensorList)(items))
            case list() if "float" in declared:
                return self._add(schema.DoubleList(value))
            case list():
                return self._add(schema.IntList([self._add(schema.Int(item)) for item in value]))
            case None:
                return self._add(schema.Null())
        kinds = {bool: schema.Bool, int: schema.Int, float: schema.Double, str: schema.String}
        return self._add(kinds[type(value)](value))
