from typing import Any

import torch

from .._native import lib
from ._call import c_shape, enqueue, scratch_bytes, to_channels_last


@torch.library.custom_op("warpsight::crow", mutates_args=())
def _crow(features: torch.Tensor, spatial: bool, channel: bool) -> torch.Tensor:
    pixels = to_channels_last(features)
    output = _crow_result(features, spatial, channel)
    weights = (lib.WS_CROW_NONE, lib.WS_CROW_CHANNEL, lib.WS_CROW_SPATIAL, lib.WS_CROW_BOTH)[2 * spatial + channel]
    scratch = scratch_bytes(lib.ws_crow_scratch_bytes, features.device, c_shape(pixels.shape))
    enqueue(lib.ws_crow_enqueue, weights, pixels, output, scratch=scratch)
    return output


def _crow_result(features: torch.Tensor, spatial: bool, channel: bool) -> torch.Tensor:
    return features.new_empty(features.shape[:2], dtype=torch.float32)


def _save(ctx: Any, inputs: tuple[torch.Tensor, bool, bool], output: torch.Tensor) -> None:
    ctx.save_for_backward(inputs[0], output)
    ctx.spatial, ctx.channel = inputs[1:]


def _backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
    """The channel weights only count signs, so they have no gradient; the spatial weights do."""
    features, output = ctx.saved_tensors
    weighted = gradient
    if ctx.channel:
        counts = (features > 0).sum((2, 3))
        weighted = gradient * torch.where(counts > 0, (counts.sum(1, keepdim=True) / counts).log(), 0)
    result = weighted[:, :, None, None].expand(features.shape)
    if ctx.spatial:
        response = features.sum(1, keepdim=True, dtype=torch.float32).clamp(min=0)
        energy = response.square().sum((2, 3), keepdim=True)
        weight = (response / energy.sqrt()).sqrt()
        through_weight = (result * features).sum(1, keepdim=True) * weight / response
        through_norm = (gradient * output).sum(1)[:, None, None, None] * response / energy
        result = torch.where(response > 0, result * weight + (through_weight - through_norm) / 2, 0)
    return result.to(features.dtype), None, None


_crow.register_fake(_crow_result)
_crow.register_autograd(_backward, setup_context=_save)


def crow(features: torch.Tensor, spatial: bool = True, channel: bool = True) -> torch.Tensor:
    """[N, C, H, W] pooled to f32 [N, C] with CroW's spatial and channel weights; not normalised."""
    result: torch.Tensor = _crow(features, spatial, channel)
    return result


def sum_pool(features: torch.Tensor) -> torch.Tensor:
    """[N, C, H, W] summed to f32 [N, C]."""
    return crow(features, spatial=False, channel=False)
