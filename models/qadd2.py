"""Two inputs and three outputs, two of which also feed the third."""

import torch
from torch import nn


class Sums(nn.Module):
    def forward(self, x: torch.Tensor, y: torch.Tensor) -> tuple[torch.Tensor, ...]:
        twice_x, twice_y = x + x, y + y
        return twice_x, twice_y, twice_x + twice_y


ModelUnderTest = Sums().eval()
ModelInputs = (torch.randn(13, 7, 3), torch.randn(13, 7, 3))
