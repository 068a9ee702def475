"""Subtract, add and multiply with broadcasting, on inputs whose scales lie far apart."""

import torch
from torch import nn


class Arithmetic(nn.Module):
    def forward(
        self, base: torch.Tensor, offset: torch.Tensor, tiny: torch.Tensor, huge: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        difference = base - offset
        total = difference + tiny
        return difference, total, total * huge


ModelUnderTest = Arithmetic().eval()
ModelInputs = (torch.randn(3, 1, 2), torch.randn(3, 5, 2), 1e-6 * torch.randn(3, 5, 1), 1e3 * torch.randn(3, 5, 2))
