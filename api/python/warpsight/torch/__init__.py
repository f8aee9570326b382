"""The operators for PyTorch. Those named as in torchvision.ops and torch.nn.functional take the same arguments."""

from ._crow import crow, sum_pool

__all__ = ["crow", "sum_pool"]
