"""Tensors made inside forward, and tensors of rank 0."""

import torch
from torch import nn


class MadeConstants(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.tensor(1.5))

    def forward(self, x):
        ramp = torch.arange(4, dtype=torch.float32) / 4
        y = x @ torch.eye(4) + ramp + torch.full((4,), 2.0) + torch.linspace(0, 1, 4)
        return y * self.gain + torch.zeros_like(x), (x * torch.tensor([1.0, 2.0, 3.0, 4.0])).sum()


torch.manual_seed(0)
ModelUnderTest = MadeConstants().eval()
ModelInputs = (torch.randn(2, 4),)
