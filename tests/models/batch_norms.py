"""Batch norms to fold: after a convolution used twice, after one with a second reader, and one that is dead."""

import torch
from torch import nn


class BatchNorms(nn.Module):
    def __init__(self):
        super().__init__()
        self.twice = nn.Conv2d(2, 2, 1, bias=False)
        self.once = nn.Conv2d(2, 2, 1)
        self.norms = nn.ModuleList(nn.BatchNorm2d(2) for _ in range(4))
        for norm in self.norms:
            nn.init.uniform_(norm.running_var, 0.5, 2)

    def forward(self, x):
        x = self.norms[1](self.twice(self.norms[0](self.twice(x)).relu()))
        y = self.once(x)
        self.norms[2](y)
        return self.norms[3](y), y


torch.manual_seed(0)
ModelUnderTest = BatchNorms().eval()
ModelInputs = (torch.randn(1, 2, 4, 4),)
