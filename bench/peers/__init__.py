"""The benchmarks' cases through other libraries.

bench/NAME_bench.cpp has its peers in NAME.py, with one function for each op. It takes a `Case` and yields a
`Contender` for each way of doing the job.
"""

import json
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

STORED_TYPES = {
    "F32": torch.float32,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "U8": torch.uint8,
    "I64": torch.int64,
}


@dataclass
class Case:
    """The tensors are those of the benchmark binary, in its layout, on the device under test."""

    params: dict[str, float]
    tensors: dict[str, torch.Tensor]
    use_compiler: bool

    @property
    def on_gpu(self) -> bool:
        return any(tensor.is_cuda for tensor in self.tensors.values())

    def integer(self, name: str) -> int:
        return int(self.params[name])

    def nchw(self, name: str) -> torch.Tensor:
        """A channels-last tensor with PyTorch's order of axes; the memory stays as it is."""
        return self.tensors[name].permute(0, 3, 1, 2)


@dataclass
class Contender:
    """`run` gives a result that must be within `tolerance` of `expected`, relative to its largest value.

    A name that starts with "warpsight" is our own binding, which is set against the peers like the C++ time.
    """

    name: str
    run: Callable[[], torch.Tensor]
    expected: torch.Tensor
    tolerance: float | None = None  # By default, what the result's type allows.
    capturable: bool = True  # Whether it can be replayed from a CUDA graph.


def read_tensors(path: Path, device: str) -> dict[str, torch.Tensor]:
    """Reads safetensors with PyTorch alone, which may be all that a GPU machine has."""
    data = bytearray(path.read_bytes())
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    header.pop("__metadata__")
    everything = torch.frombuffer(data, dtype=torch.uint8)[start:]
    return {
        name: everything[slice(*entry["data_offsets"])]
        .clone()
        .view(STORED_TYPES[entry["dtype"]])
        .reshape(entry["shape"])
        .to(device)
        for name, entry in header.items()
    }


def check(contender: Contender) -> None:
    result = contender.run().detach()
    allowed = contender.tolerance or {torch.float16: 1e-2, torch.bfloat16: 5e-2}.get(result.dtype, 1e-4)
    expected = contender.expected.double()
    if result.shape != expected.shape:
        raise ValueError(f"its result is {list(result.shape)}, and ours {list(expected.shape)}")
    error = float((result.to(expected.device).double() - expected).abs().max() / expected.abs().max().clamp(min=1e-30))
    if not error <= allowed:
        raise ValueError(f"its result differs from ours by {error:.2g}")


def median_milliseconds(contender: Contender, on_gpu: bool, samples: int) -> float:
    """As the benchmark binaries time: warm, with short jobs repeated, and on a GPU from a CUDA graph."""

    def once(work: Callable[[], object]) -> float:
        if not on_gpu:
            start = time.perf_counter()
            work()
            return (time.perf_counter() - start) * 1e3
        first, last = (torch.cuda.Event(enable_timing=True) for _ in range(2))  # type: ignore[no-untyped-call]
        first.record()
        work()
        last.record()
        last.synchronize()
        return float(first.elapsed_time(last))

    estimate = min(once(contender.run) for _ in range(2))
    repeats = int(min(max(1 / estimate, 1), 100))

    def repeated() -> None:
        for _ in range(repeats):
            contender.run()

    work: Callable[[], None] = repeated
    if on_gpu and contender.capturable:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            repeated()
        work = graph.replay
    samples = min(samples, max(3, int(1500 / estimate)))
    return statistics.median(once(work) for _ in range(samples)) / repeats
