"""A keyword spotter's shape, untrained: 49 frames of 10 coefficients in, four scores out."""

import torch
from torch import nn

ModelUnderTest = nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 4))
ModelUnderTest.eval()
ModelInputs = ((torch.arange(490) % 21 - 10).reshape(1, 1, 49, 10) / 10,)  # as main fills it
