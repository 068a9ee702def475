"""A classifier that takes a camera's bytes, and normalizes them itself."""

import torch
from torch import nn


class Camera(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.register_buffer("std", torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))
        self.features = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.ReLU(), nn.Conv2d(8, 8, 3, 2, 1), nn.ReLU())
        self.head = nn.Linear(8, 2)

    def forward(self, frame):
        return self.head(self.features((frame.float() / 255 - self.mean) / self.std).mean((2, 3)))


torch.manual_seed(0)
ModelUnderTest = Camera().eval()
ModelInputs = (torch.randint(0, 256, (1, 3, 96, 96), dtype=torch.uint8),)
