"""A ResNet whose last stage is dilated instead of strided, and may be deformable."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torchvision.models.resnet import Bottleneck

from warpsight.torch import DeformConv2d

from ..resnet import Trunk

STRIDE = 16
_DILATION = 2, 2
_NARROW_BLOCKS, _NARROW_WIDTH = 3, 128


@dataclass(frozen=True)
class Form:
    """The defaults are the paper's."""

    resnet: str
    narrow: bool = False  # Three new, narrow bottleneck blocks stand for layer4.
    proposal_width: int = 512
    head_width: int = 1024  # Of the hidden layers of every head.
    pooled_width: int = 256  # Of the map that Faster R-CNN pools.


FORMS = {"small": Form("resnet18", True, 128, 256, 64)} | {
    f"resnet{depth}": Form(f"resnet{depth}") for depth in (18, 34, 50, 101, 152)
}


class _OffsetsFromNeighbours(DeformConv2d):
    """DeepLab's offset branch, which is not dilated."""

    def forward(self, input: Tensor, offset: Tensor | None = None, mask: Tensor | None = None) -> Tensor:
        assert self.offset_weight is not None
        return super().forward(input, nn.functional.conv2d(input, self.offset_weight, self.offset_bias, padding=1))


class DilatedTrunk(Trunk):
    def __init__(self, form: Form) -> None:
        super().__init__(form.resnet, 3 if form.narrow else 4)
        if form.narrow:
            width = self.widths[-1]
            base_width = 64 * _NARROW_WIDTH * Bottleneck.expansion // width
            self.layer4 = nn.Sequential(
                *(
                    Bottleneck(width, width // Bottleneck.expansion, base_width=base_width)
                    for _ in range(_NARROW_BLOCKS)
                )
            )
            for block in self.layer4:  # A new stage starts near the identity.
                nn.init.constant_(block.get_parameter("bn3.weight"), 0.25)
            self.stages.append(self.layer4)
            self.widths.append(width)
        for conv in self.layer4.modules():
            if isinstance(conv, nn.Conv2d):
                conv.stride = 1, 1
                if conv.kernel_size == (3, 3):
                    conv.padding = conv.dilation = _DILATION

    def deform(self, offset_groups: int, dilated_offsets: bool) -> None:
        """Gives conv2 of each block of layer4 offsets, which start at zero."""
        kind = DeformConv2d if dilated_offsets else _OffsetsFromNeighbours
        for block in self.layer4:
            weight = block.get_parameter("conv2.weight")
            outputs, inputs = weight.shape[:2]
            conv = kind(inputs, outputs, 3, 1, _DILATION, _DILATION, bias=False, offset_groups=offset_groups)
            with torch.no_grad():
                conv.weight.copy_(weight)
            block.conv2 = conv
