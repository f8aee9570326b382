"""The operators for PyTorch. Those named as in torchvision.ops and torch.nn.functional take the same arguments."""

from ._crow import crow, sum_pool
from ._ctc import CtcDecoded, ctc_beam_decode, ctc_greedy_decode, ctc_loss
from ._deform import DeformConv2d, deform_conv2d
from ._nms import (
    batched_nms,
    nms,
    nms_locality_aware,
    nms_locality_aware_padded,
    nms_padded,
    nms_quadrilateral,
    nms_rotated,
)
from ._roi import (
    deform_ps_roi_pool,
    deform_roi_pool,
    ps_roi_align,
    ps_roi_pool,
    roi_align,
    roi_align_rotated,
    roi_pool,
    roi_rotate,
)
from ._roi_modules import DeformPSRoIPool, DeformRoIPool, RoIRotate

__all__ = [
    "CtcDecoded",
    "DeformConv2d",
    "DeformPSRoIPool",
    "DeformRoIPool",
    "RoIRotate",
    "batched_nms",
    "crow",
    "ctc_beam_decode",
    "ctc_greedy_decode",
    "ctc_loss",
    "deform_conv2d",
    "deform_ps_roi_pool",
    "deform_roi_pool",
    "nms",
    "nms_locality_aware",
    "nms_locality_aware_padded",
    "nms_padded",
    "nms_quadrilateral",
    "nms_rotated",
    "ps_roi_align",
    "ps_roi_pool",
    "roi_align",
    "roi_align_rotated",
    "roi_pool",
    "roi_rotate",
    "sum_pool",
]
