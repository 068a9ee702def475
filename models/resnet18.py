"""ResNet-18 (He et al., 2015) for ImageNet. Parameters are named as in timm's and torchvision's checkpoints.

The input is a 224x224 RGB image, normalized with ImageNet's mean and standard deviation.
"""

from collections import OrderedDict

import torch
from torch import nn

from ptekiln.images import imagenet_preprocessing


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride != 1:
            self.downsample.extend([nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = torch.relu(self.bn1(self.conv1(x)))
        return torch.relu(self.bn2(self.conv2(y)) + self.downsample(x))


def stage(inputs: int, outputs: int, stride: int) -> nn.Module:
    return nn.Sequential(Block(inputs, outputs, stride), Block(outputs, outputs, 1))


def resnet18() -> nn.Module:
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv1=nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False),
        bn1=nn.BatchNorm2d(64),
        act1=nn.ReLU(),
        maxpool=nn.MaxPool2d(3, stride=2, padding=1),
        layer1=stage(64, 64, stride=1),
        layer2=stage(64, 128, stride=2),
        layer3=stage(128, 256, stride=2),
        layer4=stage(256, 512, stride=2),
        pool=nn.AdaptiveAvgPool2d(1),
        flatten=nn.Flatten(),
        fc=nn.Linear(512, 1000),
    )
    return nn.Sequential(layers)


ModelUnderTest = resnet18().eval()
ModelInputs = (torch.randn(1, 3, 224, 224),)
ModelWeights = "hf:timm/resnet18.a1_in1k"
ModelPreprocess = imagenet_preprocessing
