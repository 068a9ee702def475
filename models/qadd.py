"""A tensor added to itself, so that one buffer feeds both operands."""

import torch
from torch import nn


class Twice(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + x


ModelUnderTest = Twice().eval()
ModelInputs = (torch.rand(13, 3),)
