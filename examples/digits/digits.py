"""A classifier for 8x8 handwritten digits, with pixels from 0 (paper) to 1 (ink)."""

import numpy as np
import torch
from PIL import Image
from torch import nn

ModelUnderTest = nn.Sequential(
    nn.Conv2d(1, 16, 3, padding=1),
    nn.ReLU(),
    nn.Conv2d(16, 32, 3, stride=2, padding=1),
    nn.ReLU(),
    nn.Flatten(),
    nn.Linear(32 * 4 * 4, 10),
).eval()
ModelInputs = (torch.rand(1, 1, 8, 8),)
ModelWeights = "data/weights.pt"


def ModelPreprocess(image: Image.Image) -> np.ndarray:
    """A picture of one dark digit that fills a light square."""
    return 1 - np.asarray(image.convert("L").resize((8, 8), Image.Resampling.BOX))[np.newaxis] / 255
