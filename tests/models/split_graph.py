"""Operators that no NPU has, between convolutions: three partitions, one with two results."""

import torch
from torch import nn


class SplitGraph(nn.Module):
    def __init__(self):
        super().__init__()
        self.convs = nn.ModuleList(nn.Conv2d(3, 3, 1) for _ in range(4))

    def forward(self, x):
        a, b = self.convs[0](x), self.convs[1](x)
        y = self.convs[2](torch.atan2(a, b))
        return self.convs[3](torch.fmod(y, 0.3)) + a


torch.manual_seed(0)
ModelUnderTest = SplitGraph().eval()
ModelInputs = (torch.randn(1, 3, 8, 8),)
