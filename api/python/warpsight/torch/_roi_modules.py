"""Module forms of the RoI operators. Offset branches start at zero, so training begins from plain pooling."""

from itertools import pairwise

import torch
from torch import nn

from ._roi import Boxes, Size, as_pair, as_rois, deform_ps_roi_pool, deform_roi_pool, roi_rotate


def _perceptron(*sizes: int) -> nn.Sequential:
    """Linear layers with ReLU between them, of which the last starts at zero."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes[:-1]):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers, _zeroed(nn.Linear(sizes[-2], sizes[-1])))


def _zeroed(layer: nn.Module) -> nn.Module:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class DeformRoIPool(nn.Module):
    """Pools once, predicts each bin's offset from the result, and pools again. `modulated` also weighs the bins."""

    def __init__(
        self,
        output_size: Size,
        channels: int,
        hidden_channels: int = 1024,
        spatial_scale: float = 1.0,
        sampling_ratio: int = 0,
        gamma: float = 0.1,
        modulated: bool = False,
    ) -> None:
        super().__init__()
        self.output_size = as_pair(output_size)
        self.spatial_scale, self.sampling_ratio, self.gamma = spatial_scale, sampling_ratio, gamma
        bins = self.output_size[0] * self.output_size[1]
        self.offset_fc = _perceptron(channels * bins, hidden_channels, hidden_channels, 2 * bins)
        self.mask_fc = _perceptron(channels * bins, hidden_channels, bins) if modulated else None

    def forward(self, input: torch.Tensor, boxes: Boxes) -> torch.Tensor:
        rois = as_rois(input, boxes)
        settings = (self.output_size, self.spatial_scale, self.sampling_ratio, self.gamma)
        plain = deform_roi_pool(input, rois, None, *settings).flatten(1)
        result = deform_roi_pool(input, rois, self.offset_fc(plain).unflatten(1, (2, *self.output_size)), *settings)
        if self.mask_fc is not None:
            result = result * self.mask_fc(plain).sigmoid().unflatten(1, (1, *self.output_size))
        return result


class DeformPSRoIPool(nn.Module):
    """Deformable R-FCN's head: pools `scores`, with offsets that are pooled from a 1x1 convolution of `features`.

    `features` has `channels` channels, and is by default the scores. Each of `classes` gets its own offsets.
    """

    def __init__(
        self,
        output_size: Size,
        channels: int,
        classes: int = 1,
        spatial_scale: float = 1.0,
        sampling_ratio: int = 4,
        gamma: float = 0.1,
        group_size: int = 0,
    ) -> None:
        super().__init__()
        self.output_size, self.group_size = as_pair(output_size), group_size
        self.spatial_scale, self.sampling_ratio, self.gamma = spatial_scale, sampling_ratio, gamma
        groups = group_size**2 or self.output_size[0] * self.output_size[1]
        self.offset_conv = _zeroed(nn.Conv2d(channels, 2 * classes * groups, 1))

    def forward(self, scores: torch.Tensor, boxes: Boxes, features: torch.Tensor | None = None) -> torch.Tensor:
        rois = as_rois(scores, boxes)
        settings = (self.output_size, self.spatial_scale, self.sampling_ratio, self.gamma, self.group_size)
        offset = deform_ps_roi_pool(self.offset_conv(scores if features is None else features), rois, None, *settings)
        return deform_ps_roi_pool(scores, rois, offset, *settings)


class RoIRotate(nn.Module):
    """See `roi_rotate`."""

    def __init__(self, output_size: Size, spatial_scale: float = 1.0, clockwise: bool = False) -> None:
        super().__init__()
        self.output_size, self.spatial_scale, self.clockwise = as_pair(output_size), spatial_scale, clockwise

    def forward(self, input: torch.Tensor, boxes: Boxes) -> tuple[torch.Tensor, torch.Tensor]:
        return roi_rotate(input, boxes, self.output_size, self.spatial_scale, self.clockwise)

    def extra_repr(self) -> str:
        return f"output_size={self.output_size}, spatial_scale={self.spatial_scale}, clockwise={self.clockwise}"
