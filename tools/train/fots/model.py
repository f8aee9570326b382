"""FOTS (Liu et al., CVPR 2018) in PyTorch. The names of the parameters are those that `warpsight convert` reads."""

import math
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from warpsight.torch import roi_rotate

from ..resnet import Trunk

STRIDE = 4
MAX_DISTANCE = 640.0
WORD_ROWS, MAX_WORD_COLUMNS = 8, 256
END_MARGIN = 0.15  # Of a word's height, added at each end before it is read.
PRINTABLE_ASCII = "".join(map(chr, range(33, 127)))


@dataclass(frozen=True)
class Form:
    trunk: str
    merge_widths: tuple[int, ...]  # From coarse to fine. The trunk has one stage more.
    reader_widths: tuple[int, int, int]
    hidden: int


FORMS = {
    "paper": Form("resnet50", (128, 64, 32), (64, 128, 256), 256),
    "rt": Form("resnet34", (128, 64, 32), (64, 128, 256), 256),
    "small": Form("resnet18", (128, 64), (64, 128, 192), 128),
}


class ConvUnit(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
        self.bn = nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu_(self.bn(self.conv(x)))


class Merge(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.reduce, self.mix = ConvUnit(inputs, outputs, 1), ConvUnit(outputs, outputs, 3)

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        enlarged = functional.interpolate(coarse, scale_factor=2, mode="bilinear", align_corners=False)
        merged: Tensor = self.mix(self.reduce(torch.cat([enlarged, skip], 1)))
        return merged


def _rounded_up(count: int, step: int) -> int:
    return -(-count // step) * step


class Reader(nn.Module):
    """The recognition branch. Words lie side by side in one strip, a zero column apart, so little work is padding."""

    def __init__(self, channels: int, form: Form, labels: int) -> None:
        super().__init__()
        widths = [channels] + [width for width in form.reader_widths for _ in range(2)]
        self.convs = nn.ModuleList(ConvUnit(inputs, outputs, 3) for inputs, outputs in pairwise(widths))
        self.rightward, self.leftward = nn.LSTM(widths[-1], form.hidden), nn.LSTM(widths[-1], form.hidden)
        self.dropout = nn.Dropout(0.2)
        self.classify = nn.Linear(form.hidden, labels)

    def columns(self, crops: Tensor, widths: Tensor) -> Tensor:
        """[sum of widths, C]: what the convolutions make of crops [K, C, 8, W], word after word."""
        word = torch.repeat_interleave(widths)
        serial = torch.arange(len(word), device=widths.device)
        column = serial - (widths.cumsum(0) - widths)[word]
        place = serial + word
        # Few distinct lengths, because the libraries below prepare a kernel for each shape.
        length = _rounded_up(len(word) + len(widths), 256 if self.training else 1)
        strip = crops.new_zeros(length, WORD_ROWS, crops.shape[1])
        strip = strip.index_copy(0, place, crops.permute(0, 3, 2, 1)[word, column])
        x = strip.permute(2, 1, 0)[None].contiguous(memory_format=torch.channels_last)
        filled = crops.new_zeros(length).index_fill(0, place, 1)
        for number, unit in enumerate(self.convs):
            x = unit(x)
            x = (functional.max_pool2d(x, (2, 1)) if number % 2 else x) * filled
        return x[0, :, 0].T.index_select(0, place)

    def logits(self, columns: Tensor, widths: Tensor) -> Tensor:
        """[T, K, labels]. Frames past a word's width mean nothing."""
        frames = _rounded_up(int(widths.max()), 8)
        step = torch.arange(frames, device=widths.device)[:, None]
        first, last = widths.cumsum(0) - widths, widths - 1
        onward, back = torch.minimum(step, last), (last - step).clamp(min=0)
        rightward, _ = self.rightward(functional.embedding(first + onward, columns))
        leftward, _ = self.leftward(functional.embedding(first + back, columns))
        words = torch.arange(len(widths), device=widths.device)
        leftward = functional.embedding(back * len(widths) + words, leftward.flatten(0, 1))
        scores: Tensor = self.classify(self.dropout(rightward + leftward))
        return scores

    def forward(self, crops: Tensor, widths: Tensor) -> Tensor:
        return self.logits(self.columns(crops, widths), widths)


class Fots(nn.Module):
    def __init__(self, form: str = "small", alphabet: str = PRINTABLE_ASCII) -> None:
        super().__init__()
        self.form, self.alphabet = form, alphabet
        sizes = FORMS[form]
        self.trunk = Trunk(sizes.trunk, len(sizes.merge_widths) + 1)
        *skips, deepest = self.trunk.widths
        self.merges = nn.ModuleList(
            Merge(coarse + skip, outputs)
            for (coarse, outputs), skip in zip(pairwise((deepest, *sizes.merge_widths)), skips[::-1], strict=True)
        )
        channels = sizes.merge_widths[-1]
        self.shared = ConvUnit(channels, channels, 3)
        self.detect = nn.Conv2d(channels, 6, 1)
        self.reader = Reader(channels, sizes, len(alphabet) + 1)
        nn.init.normal_(self.detect.weight, std=0.01)
        self.detect.bias = nn.Parameter(torch.tensor([-2.0, -4.0, -4.0, -3.0, -3.0, 0.0]))  # A typical word.

    def metadata(self) -> dict[str, str]:
        return {"net": "fots", "form": self.form, "alphabet": self.alphabet}

    def features(self, pixels: Tensor) -> Tensor:
        """The shared map of normalised pixels [N, 3, H, W], whose sides are multiples of 32."""
        *skips, x = self.trunk(pixels)
        for merge, skip in zip(self.merges, skips[::-1], strict=True):
            x = merge(x, skip)
        shared: Tensor = self.shared(x)
        return shared

    def geometry(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Text logits [N, H, W], distances to the top, bottom, left and right [N, H, W, 4], and angles [N, H, W]."""
        with torch.autocast(features.device.type, enabled=False):  # bf16 would move a long word's ends by pixels.
            cells = features.permute(0, 2, 3, 1).to(self.detect.weight.dtype)
            raw = functional.linear(cells, self.detect.weight.flatten(1), self.detect.bias)
        return raw[..., 0], MAX_DISTANCE * raw[..., 1:5].sigmoid(), (raw[..., 5].sigmoid() - 0.5) * (math.pi / 2)


def word_crops(features: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """RoIRotate of boxes (image, cx, cy, w, h, clockwise angle), with their margins: crops and widths."""
    padded = boxes.clone()
    padded[:, 3] += 2 * END_MARGIN * boxes[:, 4]
    widest = int((WORD_ROWS * padded[:, 3] / padded[:, 4]).max().clamp(max=MAX_WORD_COLUMNS).ceil())
    return roi_rotate(features, padded, (WORD_ROWS, widest), 1 / STRIDE, clockwise=True)
