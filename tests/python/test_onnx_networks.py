"""Small networks of each family, as PyTorch exports them, against ONNX Runtime."""

import numpy as np
import pytest
import torch
import torchvision
from onnx_support import assert_emulated_matches_peer, assert_matches_peer, exported, floats, layers
from support import DEVICES
from torch import nn
from torch.nn import functional


def block(inputs, outputs, size=3, stride=1, activation=nn.SiLU, **options):
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False, **options)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation())


class Mobile(nn.Sequential):
    def __init__(self):
        excite = torchvision.ops.SqueezeExcitation(24, 8, scale_activation=nn.Hardsigmoid)
        super().__init__(
            block(3, 8, 3, 2, nn.Hardswish),
            block(8, 24, 1, 1, nn.ReLU6),
            block(24, 24, 5, 2, nn.GELU, groups=24),
            excite,
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(24, 10),
        )


class Yolo(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.inner, self.down = block(12, 16), block(8, 8), block(24, 16, 3, 2)
        self.heads = nn.ModuleList([nn.Conv2d(40, 18, 1), nn.Conv2d(32, 18, 1)])

    def forward(self, x):
        x = self.stem(torch.cat([x[..., ::2, ::2], x[..., 1::2, ::2], x[..., ::2, 1::2], x[..., 1::2, 1::2]], 1))
        left, right = x.chunk(2, 1)
        fine = torch.cat([left, right, right + self.inner(right)], 1)
        coarse = self.down(fine)
        maps = [
            torch.cat([fine, functional.interpolate(coarse, scale_factor=2.0)], 1),
            torch.cat([coarse, functional.max_pool2d(coarse, 5, 1, 2)], 1),
        ]
        return torch.cat(
            [self.decode(head(map), 2 << i) for i, (head, map) in enumerate(zip(self.heads, maps, strict=True))], 1
        )

    @staticmethod
    def decode(raw, stride):
        batch, _, height, width = raw.shape
        centre, size, scores = raw.view(batch, 2, 9, height, width).permute(0, 1, 3, 4, 2).sigmoid().split([2, 2, 5], 4)
        rows, columns = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
        centre = (centre * 2 - 0.5 + torch.stack([columns, rows], 2).float()) * stride
        return torch.cat([centre, (size * 2) ** 2 * 30, scores], 4).view(batch, -1, 9)


class Shuffle(nn.Sequential):
    def __init__(self):
        unit = torchvision.models.shufflenetv2.InvertedResidual
        super().__init__(block(3, 12, 3, 2, nn.LeakyReLU), unit(12, 24, 2), unit(24, 24, 1), nn.PixelShuffle(2))


class TextDetector(nn.Sequential):
    def __init__(self):
        super().__init__(
            nn.ReflectionPad2d(1),
            block(3, 8, 3, 2, nn.PReLU),
            nn.InstanceNorm2d(8, affine=True),
            nn.ZeroPad2d((0, 1, 0, 1)),
            block(8, 8, 3, 2, nn.Mish),
            nn.ConvTranspose2d(8, 6, 4, 2, 1, groups=2),
            nn.BatchNorm2d(6),
            nn.ReLU(),
            nn.ConvTranspose2d(6, 1, 2, 2),
            nn.Sigmoid(),
        )


class Segmenter(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.pooled = block(3, 8, 3, 2, nn.ReLU), block(8, 4, 1)
        self.branches = nn.ModuleList(nn.Conv2d(8, 5, 3, padding=rate, dilation=rate) for rate in (1, 12))
        self.classes = nn.Conv2d(14, 3, 1)

    def forward(self, x):
        features = self.stem(x)
        pooled = self.pooled(features.mean((2, 3), keepdim=True))
        parts = [branch(features) for branch in self.branches]
        parts.append(functional.interpolate(pooled, features.shape[2:], mode="bilinear"))
        return functional.interpolate(self.classes(torch.cat(parts, 1)), x.shape[2:], mode="bilinear").softmax(1)


class Recogniser(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(block(3, 8, 3, 2, nn.ReLU), nn.MaxPool2d((8, 2)))
        self.sequence = nn.LSTM(8, 6, num_layers=2, bidirectional=True)
        self.attention = nn.TransformerEncoderLayer(12, 3, 16, activation="gelu")
        self.classes = nn.Linear(12, 11)

    def forward(self, x):
        steps = self.sequence(self.features(x).squeeze(2).permute(2, 0, 1))[0]
        query = self.attention.norm1(steps).unflatten(2, (3, 4)).permute(1, 2, 0, 3)
        mixed = ((query @ query.transpose(2, 3)).softmax(3) @ query).permute(2, 0, 1, 3).flatten(2)
        return self.classes(steps + mixed).log_softmax(2)


FAMILIES = [Mobile, Yolo, Shuffle, TextDetector, Segmenter, Recogniser]


def export(family, opset=17):
    torch.manual_seed(1)
    network = family()
    for norm in network.modules():
        if isinstance(norm, nn.BatchNorm2d):
            for values in (norm.weight.data, norm.bias.data, norm.running_mean, norm.running_var):
                values.uniform_(0.5, 1.5)
    open_axes = (0, 3) if family is Recogniser else (0, 2, 3)
    return exported(network, torch.zeros(1, 3, 16, 24), open_axes, opset_version=opset)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("opset", [13, 20])
@pytest.mark.parametrize("family", FAMILIES)
def test_networks_match_at_several_sizes(tmp_path, family, opset, device):
    sizes = [(1, 16, 24), (3, 16, 68), (1, 16 if family is Recogniser else 44, 8), (1, 16, 24)]
    feeds = [{"x": floats(batch, 3, height, width)} for batch, height, width in sizes]
    assert_matches_peer(export(family, opset), tmp_path, *feeds, device=device)


@pytest.mark.parametrize("precision", ["f16", "bf16"])
@pytest.mark.parametrize("family", FAMILIES)
def test_networks_run_in_16_bits(tmp_path, family, precision):
    tolerance = {"f16": 1e-2, "bf16": 5e-2}[precision]
    assert_matches_peer(export(family), tmp_path, {"x": floats(2, 3, 16, 32)}, precision=precision, tolerance=tolerance)


@pytest.mark.parametrize(("precision", "tolerance"), [("f32", 1e-4), ("f16", 1e-2)])
@pytest.mark.parametrize("family", FAMILIES)
def test_networks_match_on_the_emulated_cuda_path(tmp_path, family, precision, tolerance):
    assert_emulated_matches_peer(export(family), tmp_path, {"x": floats(2, 3, 16, 12)}, precision, tolerance)


def test_boxes_are_decoded_in_f32_whatever_the_precision(tmp_path):
    import warpsight

    path = assert_matches_peer(export(Yolo), tmp_path, feed := {"x": floats(1, 3, 8, 8192)})
    exact, half = (next(iter(warpsight.Model(path, precision=name).run(feed).values())) for name in ("f32", "f16"))
    assert np.abs(half - exact)[..., :2].max() < 0.1  # At 8,000, f16 has steps of 4.


@pytest.mark.parametrize("opset", [11, 17])
def test_a_mobile_block_is_fused_into_convolutions_and_one_squeeze_excite(tmp_path, opset):
    fused = layers(assert_matches_peer(export(Mobile, opset), tmp_path, {"x": floats(1, 3, 20, 20)}))
    assert [(layer["op"], layer["attributes"].get("activation")) for layer in fused[:4]] == [
        ("conv", "hard_swish"),
        ("conv", "relu6"),
        ("conv", "gelu"),
        ("squeeze_excite", "relu"),
    ]
    assert "formula" not in [layer["op"] for layer in fused]


def test_a_shuffle_unit_needs_no_concatenation_or_transposition(tmp_path):
    unit = torchvision.models.shufflenetv2.InvertedResidual(8, 16, 2)
    model = exported(nn.Sequential(unit, nn.Conv2d(16, 4, 1)), torch.zeros(1, 8, 10, 10))
    fused = layers(assert_matches_peer(model, tmp_path, {"x": floats(1, 8, 10, 10)}))
    assert sum("into" in layer["attributes"] for layer in fused) == 2
    moves = [layer for layer in fused if layer["op"] != "conv" and not layer["attributes"].get("in_place")]
    assert [layer["op"] for layer in moves] == ["reshape"]
