"""Operators that the partitioner keeps whole when quantized, both where they are and where they are not."""

import torch
import torch.nn.functional as F
from torch import nn


class KeptOperators(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(8, 8)

    def forward(self, x):
        y = F.silu(self.linear(F.pad(x, (1, 1))))
        z = F.pad(torch.fmod(y, 0.3), (1, 1, 1, 1), mode="reflect")
        return F.hardswish(y), F.hardsigmoid(torch.atan2(z, z)), F.selu(y), F.interpolate(y, scale_factor=2.0)


torch.manual_seed(0)
ModelUnderTest = KeptOperators().eval()
ModelInputs = (torch.randn(1, 3, 8, 6),)
