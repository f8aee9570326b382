"""Muon (Jordan et al. 2024) for the hidden matrices and AdamW for the rest."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

_NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315
_MOMENTUM = 0.95
_NARROWEST = 16  # Rows or columns of a matrix that is worth orthogonalising.


def orthogonalised(matrix: Tensor) -> Tensor:
    """`matrix` with its singular values all brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ
    x: Tensor = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x


class Muon(torch.optim.Optimizer):
    """Unlike torch.optim.Muon it takes convolutions. Updates have AdamW's usual size, so the two share a rate."""

    def __init__(self, groups: Iterable[dict[str, Any]], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(groups, {"lr": 0.0, "weight_decay": weight_decay})
        self._dtype = dtype

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:
        for group in self.param_groups:
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                if not self.state[weight]:
                    self.state[weight]["momentum"] = torch.zeros_like(weight)
                momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
                ahead = weight.grad.lerp(momentum, _MOMENTUM).to(self._dtype).movedim(1, -1)  # As stored.
                update = orthogonalised(ahead.flatten(1))
                size = 0.2 * max(update.shape) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(update.reshape(ahead.shape).movedim(-1, 1), alpha=-group["lr"] * size)


def make_optimizers(
    model: nn.Module, name: str, weight_decay: float, dtype: torch.dtype
) -> list[torch.optim.Optimizer]:
    """Each group has a `share` of the learning rate: half for `trunk`, which starts from trained weights."""
    matrices, others = [], []
    for share, in_trunk in (0.5, True), (1.0, False):
        weights = [
            weight
            for key, weight in model.named_parameters()
            if weight.requires_grad and key.startswith("trunk.") == in_trunk
        ]
        wide = {weight for weight in weights if weight.dim() > 1 and min(len(weight), weight[0].numel()) >= _NARROWEST}
        matrices.append({"params": [weight for weight in weights if weight in wide], "share": share})
        others.append({"params": [weight for weight in weights if weight not in wide], "share": share})
    rest = torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0, fused=True)
    if name == "muon":
        return [Muon(matrices, weight_decay, dtype), rest]
    return [torch.optim.AdamW(matrices, weight_decay=weight_decay, fused=True), rest]
