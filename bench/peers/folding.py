from itertools import pairwise
from typing import TypeVar

from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from . import Case

_Network = TypeVar("_Network", bound=nn.Module)


def with_folded_norms(model: _Network, case: Case) -> _Network:
    """With the case's weights, and each batch norm folded into the convolution before it."""
    for name, value in model.eval().requires_grad_(False).state_dict().items():
        if not name.endswith("num_batches_tracked"):
            value.copy_(case.tensors["weights." + name.removeprefix("trunk.")])
    for module in list(model.modules()):
        children = list(module.named_children())
        for (conv_name, conv), (norm_name, norm) in pairwise(children):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                module.add_module(conv_name, fuse_conv_bn_eval(conv, norm))
                module.add_module(norm_name, nn.Identity())
    return model
