"""Spellings of a permutation that the quantizer does not know. They leave the NPU, or get floats among integers."""

import torch
from torch.fx import GraphModule

from ptekiln.frontend.graphs import calls, first_input, insert_before, replace

aten = torch.ops.aten

_ALIASES = (
    *(aten.mT.default, aten.mH.default, aten.adjoint.default, aten.numpy_T.default, aten.matrix_H.default),
    *(aten.swapaxes.default, aten.swapdims.default),
    *(aten.movedim.int, aten.movedim.intlist, aten.moveaxis.int, aten.moveaxis.intlist),
)


def spell_as_permute(model: GraphModule) -> bool:
    found = calls(model, *_ALIASES)
    for node in found:
        # With a different size along each axis, the result's shape tells where the axes went.
        probe = torch.empty(list(range(first_input(node).meta["val"].dim())), device="meta")
        order = list(node.target(probe, *node.args[1:], **node.kwargs).shape)  # type: ignore[operator]
        replace(node, insert_before(node, aten.permute.default, first_input(node), order))
    return bool(found)
