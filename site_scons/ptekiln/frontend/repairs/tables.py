"""An average pool anywhere after tanh, sigmoid or the like.

Until such a function becomes a table, all that follows counts as float. The backend rewrites pools before that.
"""

import contextlib
from collections.abc import Iterator
from typing import Any
from unittest import mock

from executorch.backends.arm._passes import InsertTableOpsPass, RewriteAvgPool2dPass
from executorch.backends.arm._passes.arm_pass_manager import ArmPassManager
from executorch.backends.arm._passes.insert_table_ops import TableOps
from torch.fx import Graph, Node

from ptekiln.frontend.graphs import operator_name

_TABLES = {function._schema.name for function in (*TableOps.unary_table_ops, *TableOps.special_table_ops)}


def has_pooled_table(graph: Graph) -> bool:
    after_table: set[Node] = set()
    for node in graph.nodes:
        follows = not after_table.isdisjoint(node.all_input_nodes)
        if follows and "avg_pool" in operator_name(node):
            return True
        if follows or operator_name(node).removesuffix("_") in _TABLES:
            after_table.add(node)
    return False


@contextlib.contextmanager
def tables_before_pools() -> Iterator[None]:
    add_pass = ArmPassManager.add_pass

    def add_in_order(manager: Any, step: Any) -> None:
        add_pass(manager, step)
        if isinstance(step, InsertTableOpsPass) and step in (steps := manager.passes):
            pools = next(index for index, other in enumerate(steps) if isinstance(other, RewriteAvgPool2dPass))
            steps.insert(pools, steps.pop())

    with mock.patch.object(ArmPassManager, "add_pass", add_in_order):
        yield
