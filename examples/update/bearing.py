"""Tells a worn bearing from a sound one by 32 bins of its vibration's spectrum."""

import torch
from torch import nn

BINS = 32

ModelUnderTest = nn.Sequential(nn.Linear(BINS, 16), nn.ReLU(), nn.Linear(16, 2)).eval()
ModelInputs = (torch.rand(1, BINS),)
