"""The ImageNet trunk that the recipes start from, and its input."""

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional

MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Trunk(nn.Module):
    """The first stages of a torchvision ResNet, under its names."""

    def __init__(self, name: str, stages: int) -> None:
        super().__init__()
        resnet = torchvision.models.get_model(name)
        self.conv1, self.bn1 = resnet.conv1, resnet.bn1
        self.stages = [getattr(resnet, f"layer{number + 1}") for number in range(stages)]
        for number, stage in enumerate(self.stages):
            self.add_module(f"layer{number + 1}", stage)
        self.widths = [64 * resnet.layer1[0].expansion << number for number in range(stages)]

    def forward(self, pixels: Tensor) -> list[Tensor]:
        x = torch.relu_(functional.max_pool2d(self.bn1(self.conv1(pixels)), 3, 2, 1))
        maps = []
        for stage in self.stages:
            x = stage(x)
            maps.append(x)
        return maps


def normalised(images: Tensor) -> Tensor:
    """RGB bytes [N, H, W, 3] as the network's input [N, 3, H, W]."""
    mean, deviation = (255 * torch.tensor(values, device=images.device) for values in (MEAN, DEVIATION))
    return ((images - mean) / deviation).permute(0, 3, 1, 2)
