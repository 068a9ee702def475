"""The smallest ordinary network."""

import torch
from torch import nn


class TwoLayerCnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Conv2d(3, 8, 3)
        self.second = nn.Conv2d(8, 4, 3)

    def forward(self, x):
        return self.second(self.first(x).relu())


torch.manual_seed(0)
ModelUnderTest = TwoLayerCnn().eval()
ModelInputs = (torch.randn(1, 3, 8, 8),)
