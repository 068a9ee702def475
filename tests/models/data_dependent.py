"""A result whose size depends on the data."""

import torch
from torch import nn


class DataDependent(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)

    def forward(self, x):
        y = self.linear(x)
        return y[y > 0].sum()


torch.manual_seed(0)
ModelUnderTest = DataDependent().eval()
ModelInputs = (torch.randn(2, 4),)
