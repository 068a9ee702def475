"""Writes to intermediate results, directly and through a view."""

import torch
import torch.nn.functional as F
from torch import nn


class InPlace(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 1)

    def forward(self, x):
        y = self.conv(x).relu_()
        y += 1
        z = y * 2
        z[:, :2].mul_(0.5)
        return F.hardtanh(z, inplace=True)


torch.manual_seed(0)
ModelUnderTest = InPlace().eval()
ModelInputs = (torch.randn(1, 3, 8, 8),)
