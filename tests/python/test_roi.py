import inspect
import math
import random

import pytest
import torch
import torchvision.ops
from support import DEVICES, relative_error

import warpsight
import warpsight.torch as ops
from warpsight.torch import DeformPSRoIPool, DeformRoIPool, RoIRotate
from warpsight.torch._roi_op import RoiSettings, _c_options

NAMESAKES = ["roi_pool", "roi_align", "ps_roi_pool", "ps_roi_align"]
LAYOUTS = [torch.contiguous_format, torch.channels_last]


def normal(*shape, seed=1):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def random_boxes(count, shape, scale, seed):
    """Some hang over the map's edge, and some lie outside it."""
    generator = torch.Generator().manual_seed(seed)
    extent = torch.tensor([shape[3], shape[2]]) / scale
    start = (torch.rand(count, 2, generator=generator) * 1.4 - 0.3) * extent
    end = start + torch.rand(count, 2, generator=generator) * extent + 0.01
    return torch.cat([torch.randint(shape[0], (count, 1), generator=generator), start, end], 1)


def true_ps_pool_gradient(x, boxes, size, scale, incoming):
    """torchvision's backward pass clips its bins a pixel later than its forward pass, so it gets a smaller map."""
    inner = x.detach()[:, :, :-1, :-1].requires_grad_()
    gradient = torch.autograd.grad(torchvision.ops.ps_roi_pool(inner, boxes, size, scale), inner, incoming)[0]
    return torch.nn.functional.pad(gradient, (0, 1, 0, 1))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", NAMESAKES)
def test_values_and_gradients_are_torchvisions(device, name):
    for seed in range(40):
        pick = random.Random(seed)
        size, scale = (pick.randint(1, 7), pick.randint(1, 7)), pick.choice([1, 0.5, 0.0625, 0.3])
        channels = pick.choice([1, 3, 21, 70]) * (size[0] * size[1] if name.startswith("ps") else 1)
        x = normal(pick.randint(1, 3), channels, pick.randint(2, 24), pick.randint(2, 24), seed=seed).requires_grad_()
        boxes = random_boxes(pick.randint(1, 12), x.shape, scale, seed)
        if seed % 3 == 0:  # Edges and samples then fall exactly where the rules jump.
            boxes[:, 1:3], boxes[:, 3:] = boxes[:, 1:3].floor(), boxes[:, 3:].ceil()
        extra = {"sampling_ratio": pick.choice([-1, 0, 1, 2, 3])} if "align" in name else {}
        extra |= {"aligned": pick.random() < 0.5} if name == "roi_align" else {}
        expected = getattr(torchvision.ops, name)(x, boxes, size, scale, **extra)
        ours_x = x.to(device).contiguous(memory_format=LAYOUTS[seed % 2])
        ours = getattr(ops, name)(ours_x, boxes.to(device), size, scale, **extra)
        assert ours.is_contiguous()
        assert relative_error(ours, expected) <= (0 if name == "roi_pool" else 1e-5), seed

        incoming = normal(*expected.shape, seed=seed + 1)
        if name == "ps_roi_pool":
            wanted = true_ps_pool_gradient(x, boxes, size, scale, incoming)
        else:
            wanted = torch.autograd.grad(expected, x, incoming)[0]
        incoming = incoming.to(device).contiguous(memory_format=LAYOUTS[seed // 2 % 2])
        assert relative_error(torch.autograd.grad(ours, x, incoming)[0], wanted) <= 1e-5, seed


@pytest.mark.parametrize("name", NAMESAKES)
def test_arguments_are_torchvisions(name):
    def positional(function):
        parameters = inspect.signature(function).parameters.values()
        return [(p.name, p.default) for p in parameters if p.kind != p.KEYWORD_ONLY]

    ours, theirs = getattr(ops, name), getattr(torchvision.ops, name)
    assert positional(ours) == positional(theirs)
    x = normal(3, 8, 9, 20)[..., ::2]
    boxes = [random_boxes(count, x.shape, 1, count)[:, 1:] for count in (2, 0, 3)]
    assert relative_error(ours(x, boxes, 2), theirs(x, boxes, 2)) <= 1e-5
    assert ours(x, [], 2).shape == theirs(x, torch.zeros(0, 5), 2).shape


def test_half_precision_boxes_in_a_list_keep_their_image():
    x = torch.arange(300.0).view(-1, 1, 1, 1)
    assert torch.equal(ops.roi_pool(x, [torch.zeros(1, 4, dtype=torch.bfloat16)] * 300, 1), x)


def test_rules_and_modes_are_chosen_by_name():
    x, box = torch.arange(1.0, 17).view(1, 1, 4, 4), torch.tensor([[0.0, 0, 0, 4, 4]])
    assert [ops.ps_roi_pool(x, box, 1, rule=rule).item() for rule in ("torchvision", "rfcn")] == pytest.approx([6, 8.5])
    narrow = torch.tensor([[0, 0, 0, 1.4, 0]])
    assert [ops.roi_pool(x, narrow, 1, rule=rule).item() for rule in ("torchvision", "mmcv")] == [2, 3]
    modes = [ops.roi_align(x, box, 1, 1, 2, True, mode=mode).item() for mode in ("avg", "max", "onnx_max")]
    assert modes == [8.5, 13.5, 4]
    assert ops.ps_roi_align(x, torch.tensor([[0.0, 1, 1, 1, 1]]), 1).item() == 0


@pytest.mark.parametrize("device", DEVICES)
def test_a_deformed_bin_is_roi_align_of_a_moved_box(device):
    x, boxes = normal(2, 5, 12, 14).to(device), random_boxes(6, (2, 5, 12, 14), 0.5, 1).to(device)
    offset = normal(6, 2, 2, 3, seed=2).to(device)
    ours = ops.deform_roi_pool(x, boxes, offset, (2, 3), 0.5, 2, 0.2)
    for row, column in [(0, 0), (0, 2), (1, 1)]:
        moved = boxes.clone()
        moved[:, 1:] += (0.2 * offset[:, :, row, column] * (boxes[:, 3:] - boxes[:, 1:3])).repeat(1, 2)
        expected = torchvision.ops.roi_align(x, moved, (2, 3), 0.5, 2, True)
        assert relative_error(ours[:, :, row, column], expected[:, :, row, column]) <= 1e-5
    assert torch.equal(*(ops.deform_roi_pool(x, boxes, given, 2, gamma=0) for given in (offset, None)))


@pytest.mark.parametrize("function", [ops.deform_roi_pool, ops.deform_ps_roi_pool])
@pytest.mark.parametrize("features_too", [False, True])
def test_offset_gradients_follow_a_ramp(function, features_too):
    rows, columns = torch.meshgrid(torch.arange(20.0), torch.arange(20.0), indexing="ij")
    x = (3 * rows + columns).expand(1, 8, 20, 20).requires_grad_(features_too)
    offset = (normal(1, 2, 2, 2) / 2).requires_grad_()
    result = function(x, torch.tensor([[0.0, 6, 7, 14, 11]]), offset, 2)
    result.sum().backward()
    width, height = (8, 4) if function is ops.deform_roi_pool else (9, 5)
    expected = 0.1 * result.shape[1] * torch.tensor([width, 3.0 * height]).view(1, 2, 1, 1).expand(1, 2, 2, 2)
    assert relative_error(offset.grad, expected) <= 1e-4


@pytest.mark.parametrize("device", DEVICES)
def test_rotated_crops_are_turned_slices(device):
    x = normal(1, 3, 8, 8).to(device)
    boxes = torch.tensor([[0, 3, 4, 4, 2, 0], [0, 3, 4, 4, 2, math.pi / 2]], device=device)
    expected = torch.cat([x[:, :, 3:5, 1:5], x[:, :, 2:6, 2:4].rot90(-1, (2, 3))])
    assert relative_error(ops.roi_align_rotated(x, boxes, (2, 4)), expected) <= 1e-5
    crops, widths = RoIRotate((2, 6))(x, [boxes[:, 1:]])
    assert relative_error(crops, torch.nn.functional.pad(expected, (0, 2))) <= 1e-5
    assert widths.tolist() == [4, 4]
    assert relative_error(ops.roi_rotate(x, boxes, (2, 4), clockwise=True)[0][1], expected[1].flip(1, 2)) <= 1e-5


def every_function(x, boxes, offset):
    turned = torch.cat([boxes, boxes[:, 1:2]], 1).abs()
    return [
        *(getattr(ops, name)(x, boxes, 2) for name in NAMESAKES),
        ops.deform_roi_pool(x, boxes, offset, 2),
        ops.deform_ps_roi_pool(x, [boxes[:, 1:]], offset, (2, 2)),
        ops.roi_align_rotated(x, turned, 2),
        ops.roi_rotate(x, turned, (2, 5))[0],
    ]


def small_inputs(device, layout=LAYOUTS[0], count=4):
    x = normal(2, 8, 6, 7).to(device).contiguous(memory_format=layout).requires_grad_()
    return x, random_boxes(count, x.shape, 1, 3).to(device), normal(count, 2, 2, 2, seed=2).to(device).requires_grad_()


def values_and_gradients(function, x, boxes, offset):
    results = function(x, boxes, offset)
    return [*results, *torch.autograd.grad(sum(result.float().square().sum() for result in results), (x, offset))]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("op", ["max_pool", "ps_align", "deform_ps_pool", "rotate"])
def test_it_is_a_well_formed_operator(device, op):
    x, boxes, offset = small_inputs(device, LAYOUTS[op in ("max_pool", "deform_ps_pool")])
    rois = torch.cat([boxes, boxes[:, 1:2]], 1).abs() if op == "rotate" else boxes
    settings = RoiSettings(op, 2, 2, 1.0)
    torch.library.opcheck(torch.ops.warpsight.roi, (x, rois, offset if "deform" in op else None, *settings))


@pytest.mark.parametrize("device", DEVICES)
def test_compiled_functions_give_the_same(device):
    compiled = torch.compile(every_function, backend="aot_eager", fullgraph=True)
    for count in (4, 6):  # The second run has a symbolic number of boxes.
        inputs = small_inputs(device, count=count)
        pairs = zip(values_and_gradients(compiled, *inputs), values_and_gradients(every_function, *inputs), strict=True)
        assert all(relative_error(ours, expected) <= 1e-5 for ours, expected in pairs)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_under_autocast_results_have_the_features_type(device, dtype):
    x, boxes, offset = small_inputs(device)
    x, offset = x.to(dtype), offset.to(dtype)
    with torch.autocast(device, dtype):
        results = values_and_gradients(every_function, x, boxes, offset)
    for ours, expected in zip(results, values_and_gradients(every_function, x.float(), boxes, offset), strict=True):
        assert ours.dtype == dtype
        assert relative_error(ours, expected) <= 4 * torch.finfo(dtype).eps


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("count", [0, 500])
def test_deterministic_mode_repeats_and_leaves_nothing_unwritten(device, count):
    inputs = small_inputs(device, count=count)
    torch.use_deterministic_algorithms(True)  # This also fills new tensors with NaN.
    try:
        assert _c_options(RoiSettings("align", 1, 1, 1), True, True).deterministic
        first, second = (values_and_gradients(every_function, *inputs) for _ in range(2))
    finally:
        torch.use_deterministic_algorithms(False)
    assert all(torch.equal(a, b) for a, b in zip(first, second, strict=True))
    assert count > 0 or not first[-2].any()


@pytest.mark.parametrize("device", DEVICES)
def test_modules_start_as_plain_pooling_and_learn_offsets(device):
    x, boxes, _ = small_inputs(device)
    torch.manual_seed(0)
    cases = [
        (DeformRoIPool(2, 8, 16), ops.roi_align(x, boxes, 2, aligned=True)),
        (DeformRoIPool(2, 8, 16, modulated=True), ops.roi_align(x, boxes, 2, aligned=True) / 2),
        (DeformPSRoIPool(2, 8, classes=2), ops.deform_ps_roi_pool(x, boxes, None, 2)),
    ]
    for module, plain in cases:
        result = module.to(device)(x, boxes)
        assert relative_error(result, plain) <= 1e-6
        result.square().sum().backward()
        assert all(parameter.grad.any() for parameter in module.parameters() if not parameter.any())
        assert module(x, boxes[:0]).shape == (0, *plain.shape[1:])


def test_refusals_name_the_cause():
    x, box = torch.ones(1, 6, 8, 8), torch.tensor([[0.0, 0, 0, 3, 3]])
    for message, call in {
        r"boxes is \[1, 4\], expected \[K, 5\]": lambda: ops.roi_pool(x, box[:, 1:], 2),
        r"boxes\[0\] is \[1, 5\]": lambda: ops.roi_align(x, [box], 2),
        r"expected \[K, 6\]": lambda: ops.roi_rotate(x, box, 2),
        "in image 3, but the batch has 1": lambda: ops.roi_align(x, box + 3, 2),
        "multiple of the 2 x 2": lambda: ops.ps_roi_align(x, box, 2),
        "float64": lambda: ops.roi_align(x.double(), box, 2),
        "output size is 0 x 0": lambda: ops.roi_align(x, box, 0),
        "spatial_scale is 0": lambda: ops.roi_align(x, box, 2, 0),
        "rule is 'caffe'": lambda: ops.roi_pool(x, box, 2, rule="caffe"),
        r"offsets is \[1, 3, 2, 2\]": lambda: ops.deform_roi_pool(x, box, torch.ones(1, 3, 2, 2), 2),
        "no backward pass": lambda: ops.roi_align(x.clone().requires_grad_(), box, 2, mode="max").sum().backward(),
    }.items():
        with pytest.raises(warpsight.Error, match=message):
            call()
