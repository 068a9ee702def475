"""Softmax over the last axis. The suite builds it in float, so that it runs on the CPU."""

import torch
from torch import nn

ModelUnderTest = nn.Softmax(dim=-1).eval()
ModelInputs = (torch.randn(2, 10),)
