"""Is anyone speaking? A second model, untrained too, that shares the first one's scratch."""

import torch
from torch import nn

ModelUnderTest = nn.Sequential(nn.Linear(10, 16), nn.ReLU(), nn.Linear(16, 1), nn.Sigmoid()).eval()
ModelInputs = (torch.linspace(-1, 1, 10).reshape(1, 10),)
