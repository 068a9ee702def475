"""Channels-last convolutions whose strides depend on the backend that torch would choose."""

import torch
from torch import nn


class ChannelsLastKernels(nn.Module):
    def __init__(self):
        super().__init__()
        self.dilated = nn.Conv2d(4, 4, 3, dilation=2)
        self.transposed = nn.ConvTranspose2d(4, 4, 2, stride=2)
        self.depthwise = nn.Conv2d(4, 4, 3, groups=4)
        self.volume = nn.Conv3d(2, 2, 2)

    def forward(self, image, video):
        return self.dilated(image).flatten(1), self.transposed(image), self.depthwise(image), self.volume(video).relu()


torch.manual_seed(0)
ModelUnderTest = ChannelsLastKernels().eval()
ModelInputs = (
    torch.randn(2, 4, 8, 8).to(memory_format=torch.channels_last),
    torch.randn(2, 2, 4, 4, 4).to(memory_format=torch.channels_last_3d),
)
