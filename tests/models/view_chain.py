"""Views of views, some of which change nothing."""

import torch
from torch import nn


class ViewChain(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(8, 8)

    def forward(self, x):
        y = self.linear(x[:, :, :, :].detach()).transpose(1, 2).reshape(1, 8, 24)
        a, b = y.chunk(2, dim=2)
        z = (a + b).unsqueeze(0).expand(2, -1, -1, -1).permute(0, 1, 2, 3)
        return z[1].squeeze().t().flatten()


torch.manual_seed(0)
ModelUnderTest = ViewChain().eval()
ModelInputs = (torch.randn(1, 3, 8, 8),)
