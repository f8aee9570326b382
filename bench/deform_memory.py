"""Peak memory of one forward and backward pass of deformable convolution, ours and torchvision's.

Each runs in a process of its own. The figure is the growth of the resident set on the CPU, and of PyTorch's allocations
on a GPU, from before the first tensor exists; so it counts inputs, results and gradients as well as workspace.
"""

import argparse
import multiprocessing
import re
from pathlib import Path

import torch
import torchvision

from warpsight.torch import deform_conv2d

OPERATORS = {"warpsight": deform_conv2d, "torchvision": torchvision.ops.deform_conv2d}


def train_once(name: str, device: str, batch: int, channels: int, height: int, width: int) -> None:
    maps = [[batch, count, height, width] for count in (channels, 18, 9)]
    input, offset, mask, weight, bias = (
        torch.randn(sizes, device=device, requires_grad=True)
        for sizes in (*maps, [channels, channels, 3, 3], [channels])
    )
    output = OPERATORS[name](input, offset, weight, bias, padding=1, mask=mask)
    output.backward(torch.randn_like(output))


def status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0])


def peak_bytes(name: str, device: str) -> int:
    train_once(name, device, 1, 8, 8, 8)  # Loads whatever the first call loads.
    before = status_bytes("VmRSS")
    train_once(name, device, 8, 256, 100, 168)
    return torch.cuda.max_memory_allocated() if device == "cuda" else status_bytes("VmHWM") - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
    device = parser.parse_args().device
    peaks = {}
    for name in OPERATORS:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            peaks[name] = pool.apply(peak_bytes, (name, device))
        print(f"{name}: {peaks[name] / 1e6:.0f} MB", flush=True)
    share = peaks["warpsight"] / peaks["torchvision"]
    print(f"256 channels, 100x168, batch 8, f32, NCHW, {device}: {share:.3f} of torchvision's peak")


if __name__ == "__main__":
    main()
