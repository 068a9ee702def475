"""Tied weights, a layer used twice, equal buffers and a tensor that is neither."""

import torch
from torch import nn


class SharedConstants(nn.Module):
    def __init__(self):
        super().__init__()
        self.a = nn.Linear(6, 6)
        self.b = nn.Linear(6, 6)
        self.b.weight = self.a.weight
        self.register_buffer("one", torch.ones(6))
        self.register_buffer("same", torch.ones(6), persistent=False)
        self.plain = torch.randn(6)
        self.unused = nn.Parameter(torch.randn(3))

    def forward(self, x):
        return self.a(self.b(self.a(x) + self.one)) * self.same + self.plain - torch.tensor(0.5)


torch.manual_seed(0)
ModelUnderTest = SharedConstants().eval()
ModelInputs = (torch.randn(2, 6),)
