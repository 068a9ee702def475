"""Weights, not inputs, in channels-last order."""

import torch
from torch import nn


class ChannelsLastWeights(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last)
        self.register_buffer("offset", torch.randn(1, 4, 6, 6).to(memory_format=torch.channels_last))

    def forward(self, x):
        return torch.fmod(self.conv(x) + self.offset, 0.3) * self.offset


torch.manual_seed(0)
ModelUnderTest = ChannelsLastWeights().eval()
ModelInputs = (torch.randn(1, 3, 8, 8),)
