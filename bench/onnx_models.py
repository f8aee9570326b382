"""Checks and times ONNX models beside ONNX Runtime, in f32 on the CPU, through `warpsight.Model.run`.

It always takes exports of torchvision's ResNet-50, MobileNetV3 and DeepLabV3 and of a CRNN, with seeded weights.
"""

import argparse
import resource
import statistics
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import torchvision
from numpy.typing import NDArray
from PIL import Image
from torch import nn

import warpsight

ROOT = Path(__file__).resolve().parent.parent
Size = tuple[int, int, int]  # Batch, height and width.
SIZES: dict[str, list[Size]] = {  # For open sizes, by part of the file's name. The first is the usual one.
    "det": [(1, 736, 1280), (1, 320, 480), (2, 96, 160)],
    "rec": [(1, 48, 320), (6, 48, 640), (2, 48, 77)],
    "cls": [(1, 48, 192), (6, 48, 192)],
    "crnn": [(1, 32, 100), (8, 32, 280), (3, 32, 37)],
    "deeplab": [(1, 520, 520), (2, 161, 229)],
    "": [(1, 224, 224), (4, 224, 224), (1, 331, 497)],
}


class Crnn(nn.Module):
    """As Shi, Bai and Yao have it."""

    def __init__(self) -> None:
        super().__init__()
        widths, layers = [1, 64, 128, 256, 256, 512, 512], list[nn.Module]()
        for index in range(6):
            layers += [nn.Conv2d(widths[index], widths[index + 1], 3, padding=1), nn.ReLU()]
            if index in (0, 1, 3, 5):
                layers.append(nn.MaxPool2d(2) if index < 2 else nn.MaxPool2d(2, (2, 1), (0, 1)))
        self.features = nn.Sequential(*layers, nn.Conv2d(512, 512, 2), nn.BatchNorm2d(512), nn.ReLU())
        self.sequence = nn.LSTM(512, 256, num_layers=2, bidirectional=True)
        self.classes = nn.Linear(512, 37)

    def forward(self, image: torch.Tensor) -> Any:
        return self.classes(self.sequence(self.features(image).squeeze(2).permute(2, 0, 1))[0])


def export_models(folder: Path) -> Iterator[Path]:
    models = torchvision.models
    makers: dict[str, Callable[[], nn.Module]] = {
        "resnet50": models.resnet50,
        "mobilenet_v3_large": models.mobilenet_v3_large,
        "deeplabv3_resnet50": lambda: models.segmentation.deeplabv3_resnet50(weights_backbone=None),
        "crnn": Crnn,
    }
    for name, make in makers.items():
        path = folder / f"{name}.onnx"
        if not path.exists():
            torch.manual_seed(0)
            network, is_crnn = make(), name == "crnn"
            example = torch.randn(4, 1, 32, 100) if is_crnn else torch.randn(4, 3, 96, 96)
            for module in network.modules():
                if isinstance(module, nn.BatchNorm2d):
                    module.momentum = 1.0
            with torch.no_grad(), warnings.catch_warnings(action="ignore"):
                network(example)  # Its batch norms now keep the values in a trained network's range.
                axes = {"x": {axis: f"size{axis}" for axis in ((0, 3) if is_crnn else (0, 2, 3))}}
                torch.onnx.export(network.eval(), (example,), path, input_names=["x"], dynamic_axes=axes, dynamo=False)
        yield path


def in_float32(model: onnx.ModelProto) -> onnx.ModelProto:
    """ONNX Runtime would round the results of a float16 model to that type."""
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT16:
            values = onnx.numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    for value in [*model.graph.input, *model.graph.output, *model.graph.value_info]:
        if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16:
            value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return model


class Pair:
    def __init__(self, path: Path, folder: Path, threads: int) -> None:
        converted = folder / f"{path.stem}.wsm"
        subprocess.run(
            [ROOT / "build/bin/warpsight", "convert", path, "-o", converted], check=True, capture_output=True
        )
        self.ours = warpsight.Model(converted, device="cpu", threads=threads)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        self.peer = onnxruntime.InferenceSession(in_float32(onnx.load(path)).SerializeToString(), options)
        self.name, declared = path.stem, self.peer.get_inputs()[0].shape
        self.fixed = [size if isinstance(size, int) and size > 0 else None for size in declared]
        sizes = next(sizes for part, sizes in SIZES.items() if part in path.stem.lower())
        self.sizes = list(dict.fromkeys(self.allowed(size) for size in sizes))

    def allowed(self, size: Size) -> Size:
        return (self.fixed[0] or size[0], self.fixed[2] or size[1], self.fixed[3] or size[2])

    def feed(self, photos: list[Path], size: Size) -> dict[str, NDArray[np.float32]]:
        mode = "L" if self.fixed[1] == 1 else "RGB"
        images = (Image.open(photos[i % len(photos)]).convert(mode).resize(size[:0:-1]) for i in range(size[0]))
        pixels = np.stack([np.atleast_3d(np.asarray(image, np.float32)) / 255 for image in images])
        return {self.ours.inputs[0]: np.ascontiguousarray(pixels.transpose(0, 3, 1, 2))}

    def error(self, feed: dict[str, NDArray[np.float32]]) -> float:
        pairs = list(zip(self.ours.run(feed).values(), self.peer.run(None, feed), strict=True))
        assert all(ours.shape == theirs.shape for ours, theirs in pairs)
        return float(np.max([np.abs(ours - theirs).max() / np.abs(theirs).max() for ours, theirs in pairs]))


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_seconds(work: Callable[[], object], budget: float) -> float:
    time.sleep(0.1)  # Until the other library's threads have stopped spinning.
    count = int(min(max(budget / seconds_of(work), 2), 2000))
    return statistics.median(seconds_of(work) for _ in range(count))


def compare(pair: Pair, photos: list[Path], size: Size, rounds: int) -> float:
    feed = pair.feed(photos, size)
    if not (error := pair.error(feed)) <= 1e-4:
        raise SystemExit(f"{pair.name} at {size} differs from ONNX Runtime by {error:.2g}")
    contenders = (lambda: pair.ours.run(feed), lambda: pair.peer.run(None, feed))
    ours, theirs = np.min([[median_seconds(work, 0.1) for work in contenders] for _ in range(rounds)], axis=0) * 1e3
    print(
        f"| {pair.name} | {size} | {error:.1e} | {ours:.4g} ms | {theirs:.4g} ms | {theirs / ours:.2f}x |", flush=True
    )
    return float(theirs / ours)


def report_new_sizes(pair: Pair, count: int) -> None:
    """First runs against repeated ones, at rising and then at scattered sizes; and the growth of memory."""
    random, excesses, resident = np.random.default_rng(0), list[float](), list[float]()
    step = 32 if "det" in pair.name else 1
    sides = [(side, side) for side in range(64, 353, 32)] + list(random.integers(64, 353, (count, 2)) // step * step)
    for height, width in sides:
        batch, height, width = pair.allowed((1, height, width))
        feed = {pair.ours.inputs[0]: np.ones((batch, pair.fixed[1] or 3, height, width), np.float32)}
        if len(excesses) < 10:  # A hypervisor that takes free pages back is slow to return them, to any program.
            np.ones(1 << 27, np.uint8)
        first, again = (seconds_of(lambda feed=feed: pair.ours.run(feed)) for _ in range(2))  # type: ignore[misc]
        excesses.append((first - again) / max(0.5 * again, 0.005))
        resident.append(int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20)
    print(
        f"{pair.name}: a first run takes {np.median(excesses):.0%} of its allowance (median), {max(excesses[:10]):.0%} "
        f"at worst while memory grows; memory rises by {max(resident[9:]) - resident[9]:.1f} MB over {count} more sizes"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="*", help="further .onnx files with one image input")
    parser.add_argument("--photos", type=Path, nargs="+", required=True)
    parser.add_argument("--exports", type=Path, default=ROOT / "build/onnx", help="where the exports are kept")
    parser.add_argument("--filter", default="", help="only the models whose names hold this")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--usual", action="store_true", help="only the usual size of each")
    parser.add_argument("--new-sizes", type=int, metavar="N", help="instead, try each open model at N new sizes")
    options = parser.parse_args()
    options.exports.mkdir(parents=True, exist_ok=True)
    paths = [path for path in [*options.models, *export_models(options.exports)] if options.filter in path.name]
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for pair in (Pair(path, Path(folder), options.threads) for path in paths):
            if options.new_sizes is None:
                sizes = pair.sizes[:1] if options.usual else pair.sizes
                ratios.append([compare(pair, options.photos, size, options.rounds) for size in sizes])
            elif None in pair.fixed[2:]:
                report_new_sizes(pair, options.new_sizes)
    if ratios:
        mean = statistics.geometric_mean(statistics.geometric_mean(model) for model in ratios)
        print(f"Geometric mean {mean:.2f}x, worst {min(map(min, ratios)):.2f}x, beside {onnxruntime.__version__}")


if __name__ == "__main__":
    main()
