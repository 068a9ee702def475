"""Writes to its own input."""

import torch
from torch import nn


class MutatedInput(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)

    def forward(self, x):
        x.add_(1)
        return self.linear(x)


torch.manual_seed(0)
ModelUnderTest = MutatedInput().eval()
ModelInputs = (torch.randn(2, 4),)
