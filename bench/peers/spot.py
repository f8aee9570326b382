import sys
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from warpsight.torch import nms_locality_aware

from . import Case, Contender, onnx_runtime
from .ctc import collapsed_best_paths
from .folding import with_folded_norms

sys.path.append(str(Path(__file__).resolve().parents[2] / "tools"))
from train.fots.model import STRIDE, WORD_ROWS, Fots, word_crops
from train.resnet import normalised


def word_boxes(logits: Tensor, distances: Tensor, angles: Tensor, threshold: float) -> Tensor:
    """Rows for `word_crops`. PyTorch has no locality-aware NMS or RoIRotate, so it borrows ours."""
    scores = logits.sigmoid()
    is_text = scores > threshold
    top, bottom, left, right = distances[is_text].T
    turn = torch.polar(torch.ones_like(top), angles[is_text])
    offsets = torch.complex(torch.stack([-left, right, right, -left]), torch.stack([-top, -top, bottom, bottom]))
    cells = torch.view_as_complex(STRIDE * is_text.nonzero().flip(1).float().contiguous())
    quads = torch.view_as_real((cells + offsets * turn).T.contiguous()).flatten(1)
    corners = torch.view_as_complex(nms_locality_aware(quads, scores[is_text], 0.2)[0].reshape(-1, 4, 2))
    centre, along, across = corners.mean(1), corners[:, 1] - corners[:, 0], corners[:, 3] - corners[:, 0]
    return torch.stack([0 * centre.real, centre.real, centre.imag, along.abs(), across.abs(), along.angle()], 1)


class Detector(nn.Module):
    def __init__(self, model: Fots) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        features = self.model.features(image)
        return self.model.detect(features), features


class BareReader(nn.Module):
    """The reader's arithmetic on a strip of equally long words, with no masks and no gathering."""

    def __init__(self, model: Fots, words: int) -> None:
        super().__init__()
        self.reader, self.words = model.reader, words
        self.lstm = nn.LSTM(self.reader.rightward.input_size, self.reader.rightward.hidden_size, bidirectional=True)

    def forward(self, x: Tensor) -> Tensor:
        for number, unit in enumerate(self.reader.convs):
            x = functional.max_pool2d(unit(x), (2, 1)) if number % 2 else unit(x)
        states = self.lstm(x.reshape(self.lstm.input_size, self.words, -1).permute(2, 1, 0))[0]
        logits: Tensor = self.reader.classify(sum(states.chunk(2, 2)))
        return logits


def spot(case: Case) -> Iterator[Contender]:
    pixels, ours = case.tensors["pixels"], case.tensors["text_logits"]
    model = with_folded_norms(Fots(("rt", "small")[case.integer("form")]), case).to(
        device=pixels.device, memory_format=torch.channels_last
    )  # type: ignore[call-overload]

    def padded() -> Tensor:
        return functional.pad(normalised(pixels), (0, -pixels.shape[2] % 32, 0, -pixels.shape[1] % 32))

    def pipeline() -> tuple[Tensor, Tensor]:
        with torch.autocast(pixels.device.type, enabled=case.on_gpu):
            features = model.features(padded())
            logits, distances, angles = (each[0] for each in model.geometry(features))
            crops, widths = word_crops(features, word_boxes(logits, distances, angles, case.params["threshold"]))
            collapsed_best_paths(model.reader(crops, widths)).tolist()
        return logits, widths

    yield Contender("PyTorch", lambda: pipeline()[0], ours, 0.05 if case.on_gpu else 1e-3, capturable=False)
    if case.on_gpu:
        return
    widths = pipeline()[1]
    strip = torch.randn(1, model.detect.in_channels, WORD_ROWS, int(widths.sum()) // len(widths) * len(widths))
    detect = onnx_runtime.exported(Detector(model).eval(), padded().contiguous())
    read = onnx_runtime.exported(BareReader(model, len(widths)).eval().requires_grad_(False), strip)

    def networks() -> Tensor:
        read()
        return detect()[0, 0]

    yield Contender("ONNX Runtime, networks alone", networks, ours, 1e-3)
