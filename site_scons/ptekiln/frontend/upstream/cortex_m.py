"""ExecuTorch's Cortex-M backend. It is slow to import, so import this late."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch

# This comes first, or the operators' module fails in a circular import.
from executorch.backends.cortex_m.passes.cortex_m_pass_manager import CortexMPassManager  # isort: skip
from executorch.backends.arm._passes import (
    DecomposeGruPass,
    DecomposeLstmPass,
    DecomposeRnnPass,
    DecomposeScaledDotProductAttentionPass,
)
from executorch.backends.arm._passes.quant_args import QuantArgs
from executorch.backends.arm.quantizer.arm_quantizer_utils import PatternQuantizer
from executorch.backends.cortex_m.passes.aten_to_cortex_m_pass import AtenToCortexMPass
from executorch.backends.cortex_m.quantizer.quantizer import CortexMQuantizer
from executorch.backends.cortex_m.target_config import CortexMTargetConfig
from executorch.backends.transforms.utils import (
    create_constant_placeholder,
    delete_constant_placeholder,
    get_param_tensor,
    is_param_node,
)
from executorch.exir import EdgeProgramManager
from executorch.exir.dialects._ops import ops
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.fx import Node

__all__ = ["CortexMQuantizer", "PatternQuantizer", "QuantArgs"]

edge: Any = ops.edge
CLONE_DIM_ORDER, SOFTMAX = edge.dim_order_ops._clone_dim_order.default, edge.aten._softmax.default
# The one that is left out fails on a constant matrix, and a product finds its kernel without it.
PREPARATIONS = [
    one for one in CortexMPassManager.pass_list_transform_for_annotation if one.__name__ != "MatmulToBmmPass"
]
# For the operators that the backend would leave whole, and so in float.
DECOMPOSITIONS = {
    "aten::gru": DecomposeGruPass,
    "aten::lstm": DecomposeLstmPass,
    **dict.fromkeys(("aten::rnn_tanh", "aten::rnn_relu"), DecomposeRnnPass),
    "aten::scaled_dot_product_attention": DecomposeScaledDotProductAttentionPass,
}

_TYPICAL_CORES = {"plain": "cortex-m3", "dsp": "cortex-m4", "helium": "cortex-m55"}


def substitute_operators(manager: EdgeProgramManager, instructions: str) -> EdgeProgramManager:
    """Each node that has `input_qparams` and `output_qparams` becomes its `cortex_m::` operator."""
    _follow_outputs(manager.exported_program())
    config = CortexMTargetConfig.from_target_string(_TYPICAL_CORES[instructions])
    manager = manager.transform([AtenToCortexMPass(manager.exported_program(), config)])
    drop_unread(manager.exported_program(), lambda _: True)  # or the program would hold the weights twice
    return manager


def drop_unread(program: ExportedProgram, may_go: Callable[[Node], bool]) -> None:
    for node in list(program.graph.find_nodes(op="placeholder")):
        if not node.users and may_go(node) and stored_value(program, node) is not None:
            delete_constant_placeholder(program, node)
    program.graph_module.recompile()


def _follow_outputs(program: ExportedProgram) -> None:
    """The signature knows them by the names of nodes, which may have been replaced."""
    for spec, node in zip(program.graph_signature.output_specs, program.graph.output_node().args[0], strict=True):
        if isinstance(node, Node):
            spec.arg = replace(spec.arg, name=node.name)


def stored_value(program: ExportedProgram, node: Node) -> torch.Tensor | None:
    """Of a weight or a constant, and not of state."""
    signature = program.graph_signature
    is_state = signature.inputs_to_buffers.get(node.name) in signature.buffers_to_mutate.values()
    if node.op != "placeholder" or is_state or not is_param_node(program, node):
        return None
    value: torch.Tensor = get_param_tensor(program, node)
    return value.detach()


def store(program: ExportedProgram, name: str, value: torch.Tensor) -> Node:
    with program.graph.inserting_before(next(iter(program.graph.nodes))):
        node: Node = create_constant_placeholder(program, program.graph, name, InputKind.PARAMETER, value.contiguous())
    return node
