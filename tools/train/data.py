"""Photos and batches. A batch depends only on the seed and its step, so a resumed run sees the same data."""

from collections import OrderedDict
from collections.abc import Callable, Iterable
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

import warpsight

Pixels = NDArray[np.uint8]
Batch = dict[str, Tensor]
MakeBatch = Callable[[np.random.Generator], Batch]


class PhotoCache:
    """Decoded photos, upright and RGB as the runtime sees them. Decoding costs far more than cropping."""

    def __init__(self, capacity_bytes: int) -> None:
        self._free_bytes = capacity_bytes
        self._photos: OrderedDict[Path, Pixels] = OrderedDict()

    def __getitem__(self, path: Path) -> Pixels:
        if path not in self._photos:
            self._photos[path] = warpsight.load_image(path)
            self._free_bytes -= self._photos[path].nbytes
        self._photos.move_to_end(path)
        while self._free_bytes < 0 and len(self._photos) > 1:
            self._free_bytes += self._photos.popitem(last=False)[1].nbytes
        return self._photos[path]


class _Steps(Dataset[Batch]):
    def __init__(self, make_batch: MakeBatch, seed: int) -> None:
        self._make_batch, self._seed = make_batch, seed

    def __getitem__(self, step: int) -> Batch:
        cv2.setNumThreads(0)  # Its threads would fight those of the network.
        return self._make_batch(np.random.default_rng([self._seed, step]))


def batches(make_batch: MakeBatch, steps: range, seed: int, workers: int) -> Iterable[Batch]:
    return DataLoader(_Steps(make_batch, seed), batch_size=None, sampler=steps, num_workers=workers)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())
