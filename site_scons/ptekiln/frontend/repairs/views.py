"""Views that the backend mishandles, written with the ones that it knows best."""

import itertools
from typing import cast

import torch
from torch.fx import GraphModule

from ptekiln.frontend.graphs import arguments, calls, first_input, insert_before, replace

aten = torch.ops.aten

_ALIASES = (
    *(aten.mT.default, aten.mH.default, aten.adjoint.default, aten.numpy_T.default, aten.matrix_H.default),
    *(aten.swapaxes.default, aten.swapdims.default),
    *(aten.movedim.int, aten.movedim.intlist, aten.moveaxis.int, aten.moveaxis.intlist),
)


def spell_as_permute(model: GraphModule) -> bool:
    """The quantizer does not know these, and leaves them in float."""
    found = calls(model, *_ALIASES)
    for node in found:
        # With a different size along each axis, the result's shape tells where the axes went.
        probe = torch.empty(list(range(first_input(node).meta["val"].dim())), device="meta")
        order = list(node.target(probe, *node.args[1:], **node.kwargs).shape)  # type: ignore[operator]
        replace(node, insert_before(node, aten.permute.default, first_input(node), order))
    return bool(found)


def split_into_slices(model: GraphModule) -> bool:
    """If a partition ends at a split, it gives integers for the parts that the program reads as floats."""
    found = calls(model, aten.split.Tensor, aten.split.sizes, aten.split_with_sizes.default, aten.chunk.default)
    for node in found:
        axis = arguments(node)["dim"]
        bounds = [0, *itertools.accumulate(part.shape[axis] for part in node.meta["val"])]
        for item in list(node.users):
            start, end = list(itertools.pairwise(bounds))[cast(int, item.args[1])]
            replace(item, insert_before(node, aten.slice.Tensor, first_input(node), axis, start, end))
        model.graph.erase_node(node)
    return bool(found)
