"""The arguments that the shortcuts understand. Any other kind sends a call to the stock code."""

import torch
from torch.fx.immutable_collections import immutable_list

# Compared by exact type: torch gives subclasses, such as named tuples and enumerations, a treatment of their own.
SCALARS = frozenset({bool, int, float, str, type(None), torch.dtype, torch.device, torch.layout, torch.memory_format})
SEQUENCES = frozenset({tuple, list, immutable_list})


class UnusualError(Exception):
    """A shortcut's precondition does not hold."""
