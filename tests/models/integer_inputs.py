"""Integer and boolean inputs, and scalars that are equal but promote differently."""

import torch
from torch import nn


class IntegerInputs(nn.Module):
    def forward(self, x, i, j, mask):
        return i + 1, i + 1.0, i * j, torch.where(mask, x, x * 2), mask + True, mask + 1


torch.manual_seed(0)
ModelUnderTest = IntegerInputs().eval()
ModelInputs = (
    torch.randn(2, 4),
    torch.arange(8, dtype=torch.int32).view(2, 4),
    torch.arange(4),
    torch.rand(2, 4) > 0.5,
)
