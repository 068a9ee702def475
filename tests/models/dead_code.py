"""Results that nothing uses, a random one among them."""

import torch
from torch import nn


class DeadCode(nn.Module):
    def __init__(self):
        super().__init__()
        self.used = nn.Linear(4, 4)
        self.unused = nn.Linear(4, 4)

    def forward(self, x):
        self.unused(x + torch.rand_like(x)).view(8).tanh()
        return self.used(x).sort().values


torch.manual_seed(0)
ModelUnderTest = DeadCode().eval()
ModelInputs = (torch.randn(2, 4),)
