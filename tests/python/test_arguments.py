"""Arguments in the less usual forms that the namesakes take or refuse."""

import numpy as np
import pytest
import torch

import warpsight
import warpsight.torch as ops


def test_nms_takes_a_tensor_threshold_and_fractional_classes():
    boxes, scores = torch.tensor([[0.0, 0, 9, 9]] * 4), torch.tensor([4.0, 3, 2, 1])
    assert ops.nms(boxes, scores, torch.tensor(0.3)).tolist() == [0]
    assert ops.batched_nms(boxes, scores, torch.tensor([0.0, 0.3, -0.0, 0.6]), 0.5).tolist() == [0, 1, 3]


def test_sizes_may_come_from_numpy():
    image = torch.ones(1, 2, 5, 5).contiguous(memory_format=torch.channels_last)
    assert ops.roi_align(image, [torch.tensor([[0.0, 0, 4, 4]])], np.array([2, 3])).view(1, -1).shape == (1, 12)
    result = ops.deform_conv2d(image, torch.zeros(1, 2, 5, 3), torch.ones(1, 2, 1, 1), stride=np.array([1, 2]))
    assert torch.equal(result, torch.full((1, 1, 5, 3), 2.0))


def test_ctc_refuses_lengths_that_do_not_describe_its_targets():
    scores, targets = torch.zeros(6, 2, 3).log_softmax(2), torch.tensor([1, 2, 1, 2])
    with pytest.raises(warpsight.Error, match="4 concatenated targets, but target_lengths add up to 3"):
        ops.ctc_loss(scores, targets, (6, 6), (2, 1))
    with pytest.raises(warpsight.Error, match="expected integers"):
        ops.ctc_loss(scores, targets, (5.7, 6), (2, 2))
