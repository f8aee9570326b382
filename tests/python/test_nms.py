from concurrent.futures import ThreadPoolExecutor

import pytest
import shapely
import torch
import torchvision
from shapely import affinity
from support import DEVICES, relative_error
from torch.fx.experimental.proxy_tensor import make_fx

import warpsight
import warpsight.torch as ops

pytestmark = pytest.mark.parametrize("device", DEVICES)


def detections(count, seed, field=200):
    """Centres, sides, angles and scores, of which many are equal."""
    values = torch.rand(count, 6, generator=torch.Generator().manual_seed(seed))
    return (values[:, :2] - 0.5) * field, values[:, 2:4] * 60 + 5, values[:, 4:5] * 14 - 7, (values[:, 5] * 50).round()


def upright(count, seed, field=200):
    centres, sides, _, scores = detections(count, seed, field)
    return torch.cat([centres - sides / 2, centres + sides / 2], 1), scores


def rotated(count, seed):
    *parts, scores = detections(count, seed, 120)
    return torch.cat(parts, 1), scores


def rectangles(boxes):
    """With y down, Shapely's positive angles turn clockwise on the screen."""
    return [
        affinity.rotate(shapely.box(x - w / 2, y - h / 2, x + w / 2, y + h / 2), -angle, use_radians=True)
        for x, y, w, h, angle in boxes.tolist()
    ]


def shapely_nms(shapes, scores, threshold):
    def iou(a, b):
        return a.intersection(b).area / a.union(b).area if a.is_valid and b.is_valid else 0

    kept = []
    for index in scores.argsort(descending=True, stable=True).tolist():
        if all(iou(shapes[other], shapes[index]) <= threshold for other in kept):
            kept.append(index)
    return kept


@pytest.mark.parametrize("seed", range(12))
def test_nms_and_batched_nms_match_torchvision(device, seed):
    count, threshold = [0, 1, 17, 300, 1500, 5000][seed % 6], [0, 0.25, 0.5, 0.75, 1][seed % 5]
    boxes, scores = upright(count, seed, 200 + count // 4)
    kept = ops.nms(boxes.to(device), scores.to(device), threshold)
    assert kept.dtype == torch.int64
    assert kept.tolist() == torchvision.ops.nms(boxes, scores, threshold).tolist()
    # torchvision's batched form mixes classes at negative coordinates, and has no fixed order for ties.
    generator = torch.Generator().manual_seed(seed)
    boxes, scores = (boxes + 1000).round(), torch.randperm(count, generator=generator).float()
    classes = torch.randint(7, (count,), generator=generator, dtype=torch.int32)
    kept = ops.batched_nms(boxes.to(device), scores.to(device), classes.to(device), threshold)
    assert kept.tolist() == torchvision.ops.batched_nms(boxes, scores, classes, threshold).tolist()


def test_classes_stay_apart_at_negative_coordinates(device):
    boxes = torch.tensor([[0.0, 0, 9, 9], [-10, -10, -1, -1]], device=device)
    assert ops.batched_nms(boxes, boxes[:, 0], torch.arange(2, device=device), 0.5).tolist() == [0, 1]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_and_autocast_change_nothing(device, dtype):
    boxes, scores = upright(300, 1)
    boxes = (boxes * 10).to(dtype)
    with torch.autocast(device, dtype):
        kept = ops.nms(boxes.to(device).t().contiguous().t(), scores.to(device).requires_grad_(), 0.5)
    assert kept.tolist() == torchvision.ops.nms(boxes.float(), scores, 0.5).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_rotated_boxes_and_quadrilaterals_match_shapely(device, seed):
    boxes, scores = rotated(70, seed)
    threshold = 0.15 * seed
    expected = shapely_nms(rectangles(boxes), scores, threshold)
    assert ops.nms_rotated(boxes.to(device), scores.to(device), threshold).tolist() == expected
    mirrored = boxes * torch.tensor([1, 1, 1, 1, -1])
    assert ops.nms_rotated(mirrored.to(device), scores.to(device), threshold, clockwise=True).tolist() == expected
    quads = torch.tensor([shape.exterior.coords[:4] for shape in rectangles(boxes)])
    quads += torch.randn(quads.shape, generator=torch.Generator().manual_seed(seed)) * 8
    expected = shapely_nms([shapely.Polygon(quad) for quad in quads.tolist()], scores, threshold)
    assert ops.nms_quadrilateral(quads.flatten(1).to(device), scores.to(device), threshold).tolist() == expected


def test_a_capacity_cuts_or_pads(device):
    boxes, scores = (tensor.to(device) for tensor in upright(100, 2))
    expected = ops.nms(boxes, scores, 0.5).tolist()
    assert [result.tolist() for result in ops.nms_padded(boxes, scores, 0.5, 5)] == [expected[:5], [5]]
    expected = [index for index in expected if scores[index] > 40]
    kept, count = ops.nms_padded(boxes[:, [2, 1, 0, 3]], scores, 0.5, 200, form="unordered_corners", score_threshold=40)
    assert kept.tolist() == expected + [-1] * (200 - count.item())


def squares(device):
    quads = [[0, 0, 10, 0, 10, 10, 0, 10], [14, 0, 14, 10, 4, 10, 4, 0], [50, 0, 60, 0, 60, 10, 50, 10]]
    return torch.tensor(quads, dtype=torch.float16, device=device), torch.tensor([1.0, 3, 5], device=device)


def test_locality_aware_nms_merges_neighbours(device):
    quads, scores = squares(device)
    merged, sums = ops.nms_locality_aware(quads, scores)
    assert merged.tolist() == [quads[2].tolist(), [3, 0, 13, 0, 13, 10, 3, 10]]
    assert sums.tolist() == [5, 4]
    _, sums, count = ops.nms_locality_aware_padded(quads, scores, 0.3, 3, score_threshold=1)
    assert (sums.tolist(), count.item()) == ([5, 3, 0], 2)
    assert ops.nms_locality_aware(quads[:0], scores[:0])[0].shape == (0, 8)


@pytest.mark.parametrize("capacity", [None, 7])
def test_they_are_well_formed_operators(device, capacity):
    boxes, scores = (tensor.to(device) for tensor in rotated(20, 3))
    torch.library.opcheck(torch.ops.warpsight.nms, (boxes, scores, scores.long() % 2, "rotated", 0.3, None, capacity))
    torch.library.opcheck(torch.ops.warpsight.nms_locality_aware, (*squares(device), 0.3, 0.0, capacity))


def test_they_compile(device):
    def select(boxes, scores, quads, weights):
        return boxes[ops.nms(boxes, scores, 0.5)], ops.nms_locality_aware(quads, weights)[0]

    inputs = *(tensor.to(device) for tensor in upright(50, 4)), *squares(device)
    compiled = torch.compile(select, backend="aot_eager", fullgraph=True)
    for actual, expected in zip(compiled(*inputs), select(*inputs), strict=True):
        assert relative_error(actual, expected) == 0


def test_tracers_see_the_operator(device):
    boxes, scores = (tensor.to(device) for tensor in upright(50, 6))
    traced = make_fx(lambda boxes, scores: ops.nms_padded(boxes, scores, 0.5, 9)[0])(boxes, scores)
    assert traced(boxes, -scores).tolist() == ops.nms(boxes, -scores, 0.5)[:9].tolist()
    assert ops.nms_padded(boxes.to("meta"), scores.to("meta"), 0.5, 9)[0].shape == (9,)
    assert ops.nms(torch.nn.Parameter(boxes), scores, 0.5).equal(ops.nms(boxes, scores, 0.5))


def test_threads_share_no_scratch(device):
    inputs = [upright(2000, seed, 600) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda pair: ops.nms(pair[0].to(device), pair[1].to(device), 0.5).tolist(), inputs * 20)
    assert list(results) == [torchvision.ops.nms(*pair, 0.5).tolist() for pair in inputs] * 20


def test_refusals_name_the_cause(device):
    boxes, scores = (tensor.to(device) for tensor in upright(4, 5))
    assert ops.batched_nms(scores[:0], scores[:0], scores[:0], 0.5).tolist() == []
    for call, message in [
        (lambda: ops.nms_rotated(boxes, scores, 0.5), r"expected \[n, 5\]"),
        (lambda: ops.nms(boxes, scores[:3], 0.5), r"scores is f32 \[3\]"),
        (lambda: ops.batched_nms(boxes, scores, scores[:0], 0.5), r"classes is i64 \[0\]"),
        (lambda: ops.nms(boxes.double(), scores, 0.5), "float64"),
        (lambda: ops.nms(boxes, scores, -1), "iou_threshold is -1"),
        (lambda: ops.nms_padded(boxes, scores, 0.5, 2, form="round"), "form is 'round'"),
    ]:
        with pytest.raises(warpsight.Error, match=message):
            call()
