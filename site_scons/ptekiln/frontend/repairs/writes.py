"""Writes in place. Quantizing puts copies between operators, so a write misses the tensor it was meant for."""

import operator

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node

from ptekiln.frontend.constants import constant_nodes
from ptekiln.frontend.graphs import calls, first_input, insert_before, operator_name, replace
from ptekiln.frontend.upstream.torch_names import OpOverload, schema_of

aten = torch.ops.aten


def has_indirect_write(program: ExportedProgram) -> bool:
    """Whether a write matters other than through its own result: to a view made earlier, or to the next call."""
    stored = {spec.arg.name for spec in program.graph_signature.input_specs if spec.target}
    aliases: dict[Node, list[Node]] = {}  # the nodes so far that share each one's memory, its owner first
    outdated: set[Node] = set()
    for node in program.graph.nodes:
        if not outdated.isdisjoint(node.all_input_nodes):
            return True
        aliases[node] = aliases[first_input(node)] if _shares_memory(node) else []
        if _writes(node) and aliases[node]:
            if aliases[node][0].name in stored and not _is_plain_update(node, aliases[node]):
                return True
            outdated.update(aliases[node])
        aliases[node].append(node)
    # A block under torch.no_grad() is a graph of its own, and we do not follow tensors into it.
    blocks = [block for block in program.graph_module.children() if isinstance(block, GraphModule)]
    return any(_writes(node) for block in blocks for node in block.graph.nodes)


def without_writes(program: ExportedProgram) -> GraphModule:
    """The only writes left are the last operators, which copy each new state into its buffer."""
    model: GraphModule = program.run_decompositions({}).module(check_guards=False)
    for node in calls(model, aten.copy.default):  # neither quantized nor delegated, and usually not needed
        old, new = (argument.meta["val"] for argument in node.args[:2])  # type: ignore[union-attr]
        if (old.shape, old.dtype) == (new.shape, new.dtype):
            replace(node, node.all_input_nodes[-1])
    for node in calls(model, aten.copy_.default):
        if first_input(node).op == "placeholder":  # the firmware does not hand an input back
            replace(node, node.all_input_nodes[-1])
    model.graph.eliminate_dead_code()
    model.recompile()
    return model


def copy_written_inputs(model: GraphModule) -> bool:
    """ExecuTorch would return such an input as one more output, before the model's own."""
    owners: dict[Node, Node] = {}
    for node in model.graph.nodes:
        owners[node] = owners[first_input(node)] if _shares_memory(node) else node
    written = {owners[first_input(node)] for node in owners if _writes(node) and node.all_input_nodes}
    found = [node for node in model.graph.find_nodes(op="placeholder") if node in written]
    for node in found:
        users = [user for user in model.graph.nodes if user in node.users]
        copy = insert_before(users[0], aten.clone.default, node)
        node.replace_all_uses_with(copy, users.__contains__)
    return bool(found)


def aim_updates_at_buffers(model: GraphModule) -> bool:
    """The quantizer casts an int64 buffer to int32 for all its users, even for the one that updates it."""
    found = [node for node in calls(model, aten.copy_.default) if _is_cast_buffer(first_input(node))]
    for node in found:
        node.update_arg(0, first_input(first_input(node)))
    return bool(found)


def show_joined_state(model: GraphModule) -> bool:
    """The quantizer overlooks state inside a list, and folds `torch.cat([self.a, self.b])` into a constant."""
    state = {write.args[0] for write in calls(model, aten.copy_.default)}
    joins = calls(model, aten.cat.default, aten.concat.default, aten.concatenate.default, aten.stack.default)
    fixed = constant_nodes(model) if joins and state else set()
    found = [node for node in joins if state and node not in fixed and set(node.all_input_nodes) <= state | fixed]
    for node in found:
        buffer = next(used for used in node.all_input_nodes if used in state)
        node.replace_input_with(buffer, insert_before(node, aten.alias.default, buffer))
    return bool(found)


def drop_detaches(model: GraphModule) -> bool:
    """The quantizer fails on a view of a `torch.tensor(...)`, and leaves a detach of new state on the CPU."""
    of_constants = [
        node for node in calls(model, aten.detach_.default) if first_input(node).target is aten.lift_fresh_copy.default
    ]
    found = [node for node in of_constants if any(map(_shares_memory, node.users))]
    found += [
        node
        for node in calls(model, aten.detach.default)
        if {user.target for user in node.users} == {aten.copy_.default}
    ]
    for node in found:
        replace(node, first_input(node))
    return bool(found)


def _is_cast_buffer(node: Node) -> bool:
    return operator_name(node) == "dim_order_ops::_to_dim_order_copy" and first_input(node).op == "get_attr"


def _is_plain_update(write: Node, aliases: list[Node]) -> bool:
    return write.target is aten.copy_.default and write.args[0] is aliases[0]


def _writes(node: Node) -> bool:
    return isinstance(node.target, OpOverload) and schema_of(node.target).is_mutable


def _shares_memory(node: Node) -> bool:
    if isinstance(node.target, OpOverload):
        return any(result.alias_info for result in schema_of(node.target).returns)
    return node.target is operator.getitem and _shares_memory(first_input(node))
