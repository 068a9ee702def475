"""One fully connected layer, on a batch of eight."""

import torch
from torch import nn

ModelUnderTest = nn.Linear(61, 37).eval()
ModelInputs = (torch.randn(8, 61),)
