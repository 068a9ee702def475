"""Control flow, which puts graphs inside the graph."""

import torch
from torch import nn


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)

    def forward(self, x):
        y = self.linear(x)
        return torch.cond(y.sum() > 0, lambda y: y.relu() + 1, lambda y: y * 2, (y,))


torch.manual_seed(0)
ModelUnderTest = Branches().eval()
ModelInputs = (torch.randn(2, 4),)
