import pytest
import torch
from support import DEVICES

import warpsight.torch as ops


@pytest.mark.parametrize("device", DEVICES)
def test_f16_overflows_to_infinity_so_that_loss_scaling_notices(device):
    def half(value, *shape):
        return torch.full(shape, value, dtype=torch.float16, device=device, requires_grad=True)

    image, weight = half(100, 1, 8, 3, 3), half(100, 8, 8, 3, 3)
    output = ops.deform_conv2d(image, half(0, 1, 18, 3, 3), weight, padding=1)
    assert output.isposinf().all()
    for gradient in torch.autograd.grad(output, (image, weight), half(-1000, 1, 8, 3, 3)):
        assert not gradient.isfinite().any()
    boxes = torch.tensor([[0.0, 0, 0, 2, 2]] * 4, device=device)
    (gradient,) = torch.autograd.grad(ops.roi_pool(image, boxes, 1), image, half(60000, 4, 8, 1, 1))
    assert gradient[0, :, 0, 0].isposinf().all()
