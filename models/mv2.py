"""MobileNetV2 1.0 (Sandler et al., 2018) for ImageNet. Parameters are named as in timm's checkpoints.

The input is a 224x224 RGB image, normalized with ImageNet's mean and standard deviation.
"""

from collections import OrderedDict

import torch
from torch import nn

from ptekiln.images import imagenet_preprocessing

# Expansion, output channels, blocks, stride of the first block.
STAGES = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]


class Bottleneck(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, expansion: int, stride: int) -> None:
        wide = inputs * expansion
        depthwise = nn.Conv2d(wide, wide, 3, stride, padding=1, groups=wide, bias=False)
        project = nn.Conv2d(wide, outputs, 1, bias=False)
        layers: dict[str, nn.Module]
        if expansion == 1:
            layers = {"conv_dw": depthwise, "bn1": nn.BatchNorm2d(wide), "act1": nn.ReLU6()}
            layers |= {"conv_pw": project, "bn2": nn.BatchNorm2d(outputs)}
        else:
            expand = nn.Conv2d(inputs, wide, 1, bias=False)
            layers = {"conv_pw": expand, "bn1": nn.BatchNorm2d(wide), "act1": nn.ReLU6()}
            layers |= {"conv_dw": depthwise, "bn2": nn.BatchNorm2d(wide), "act2": nn.ReLU6()}
            layers |= {"conv_pwl": project, "bn3": nn.BatchNorm2d(outputs)}
        super().__init__(OrderedDict(layers))
        self.residual = stride == 1 and inputs == outputs

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = x
        for layer in self:
            y = layer(y)
        return x + y if self.residual else y


def mobilenet_v2() -> nn.Module:
    stages, channels = nn.Sequential(), 32
    for expansion, outputs, blocks, stride in STAGES:
        first = Bottleneck(channels, outputs, expansion, stride)
        stages.append(nn.Sequential(first, *(Bottleneck(outputs, outputs, expansion, 1) for _ in range(blocks - 1))))
        channels = outputs
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv_stem=nn.Conv2d(3, 32, 3, stride=2, padding=1, bias=False),
        bn1=nn.BatchNorm2d(32),
        act1=nn.ReLU6(),
        blocks=stages,
        conv_head=nn.Conv2d(channels, 1280, 1, bias=False),
        bn2=nn.BatchNorm2d(1280),
        act2=nn.ReLU6(),
        pool=nn.AdaptiveAvgPool2d(1),
        flatten=nn.Flatten(),
        classifier=nn.Linear(1280, 1000),
    )
    return nn.Sequential(layers)


ModelUnderTest = mobilenet_v2().eval()
ModelInputs = (torch.randn(1, 3, 224, 224),)
ModelWeights = "hf:timm/mobilenetv2_100.ra_in1k"
ModelPreprocess = imagenet_preprocessing
