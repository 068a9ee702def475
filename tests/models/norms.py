"""Normalizations, a grouped convolution and dropout."""

import torch
from torch import nn


class Norms(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(4, 8, 3, groups=2, dilation=2),
            nn.GroupNorm(2, 8),
            nn.PReLU(),
            nn.BatchNorm2d(8),
            nn.Dropout(),
            nn.LayerNorm(4),
            nn.GELU(),
        )

    def forward(self, x):
        return self.layers(x)


torch.manual_seed(0)
ModelUnderTest = Norms().eval()
ModelInputs = (torch.randn(1, 4, 8, 8),)
