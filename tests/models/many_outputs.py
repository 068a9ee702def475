"""Returns an input, one result twice, a view of it and a constant."""

import torch
from torch import nn


class ManyOutputs(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 6)

    def forward(self, x):
        y = self.linear(x)
        return {"y": y, "again": y, "view": y.view(3, 4), "input": x, "constant": torch.ones(2)}


torch.manual_seed(0)
ModelUnderTest = ManyOutputs().eval()
ModelInputs = (torch.randn(2, 4),)
