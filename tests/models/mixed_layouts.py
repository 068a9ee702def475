"""One operator on equal shapes with different strides, in and out of a partition."""

import torch
from torch import nn


class MixedLayouts(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 3, 1)

    def forward(self, x, y):
        a, b = torch.atan2(x, x), torch.atan2(y, y)
        c = self.conv(b).contiguous(memory_format=torch.channels_last)
        return self.conv(a), torch.fmod(c, 0.3), a.contiguous() + b, a


torch.manual_seed(0)
ModelUnderTest = MixedLayouts().eval()
ModelInputs = (
    torch.randn(1, 3, 8, 8).to(memory_format=torch.channels_last),
    torch.randn(1, 3, 8, 8),
)
