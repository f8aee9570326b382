"""Weights in and out, as safetensors."""

from collections.abc import Mapping
from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor, nn

from .files import InputError, replacing


def _kept(model: nn.Module) -> dict[str, Tensor]:
    return {key: tensor for key, tensor in model.state_dict().items() if tensor.is_floating_point()}


def export(model: nn.Module, metadata: Mapping[str, str], path: Path) -> None:
    """Writes what `warpsight convert` reads."""
    tensors = {key: tensor.cpu().contiguous() for key, tensor in _kept(model).items()}
    with replacing(path) as partial:
        partial.write_bytes(safetensors.torch.save(tensors, dict(metadata)))


def read_weights(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """Tensors and metadata."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            return {key: file.get_tensor(key) for key in file.keys()}, file.metadata() or {}  # noqa: SIM118
    except (safetensors.SafetensorError, OSError) as error:
        raise InputError(f"{path}: expected a safetensors file: {error}") from None


def load_weights(model: nn.Module, tensors: Mapping[str, Tensor], source: Path) -> None:
    """Fills all of `model`. Spare tensors, such as a classifier's, are left out."""
    for key, wanted in _kept(model).items():
        if key not in tensors or tensors[key].shape != wanted.shape:
            found = list(tensors[key].shape) if key in tensors else "none"
            raise InputError(f"{source}: expected a tensor {key} of shape {list(wanted.shape)}, got {found}")
        wanted.copy_(tensors[key])
