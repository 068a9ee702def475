"""The sum of two vectors: the smallest model that exercises the whole flow."""

import torch
from torch import nn


class Add(nn.Module):
    def forward(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return x + y


ModelUnderTest = Add().eval()
ModelInputs = (torch.randn(8), torch.randn(8))
