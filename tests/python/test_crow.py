import pytest
import torch
from support import DEVICES, crow_pool, relative_error

import warpsight
import warpsight.torch as ops


def features(device):
    return torch.randn(2, 19, 5, 7, generator=torch.Generator().manual_seed(1)).relu().to(device).requires_grad_()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("spatial", [False, True])
@pytest.mark.parametrize("channel", [False, True])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_value_and_gradient_follow_the_formula(device, spatial, channel, layout):
    x = features(device)
    ours, expected = (
        ops.crow(x.contiguous(memory_format=layout), spatial, channel),
        crow_pool(x.double(), spatial, channel),
    )
    assert relative_error(ours, expected) <= 1e-5
    gradient = torch.randn(ours.shape, generator=torch.Generator().manual_seed(2)).to(device)
    assert (
        relative_error(torch.autograd.grad(ours, x, gradient)[0], torch.autograd.grad(expected, x, gradient)[0]) <= 1e-5
    )


@pytest.mark.parametrize("device", DEVICES)
def test_it_is_a_well_formed_operator(device):
    torch.library.opcheck(torch.ops.warpsight.crow, (features(device), True, True))
    x = features(device).detach().bfloat16()
    assert (
        relative_error(torch.compile(ops.sum_pool, backend="aot_eager", fullgraph=True)(x), x.float().sum((2, 3)))
        <= 1e-6
    )


def test_refusals_name_the_cause():
    with pytest.raises(warpsight.Error, match=r"expected \[batch, channels, height, width\]"):
        ops.crow(torch.ones(3, 4))
    with pytest.raises(warpsight.Error, match="float64"):
        ops.crow(torch.ones(1, 2, 3, 4, dtype=torch.float64))
