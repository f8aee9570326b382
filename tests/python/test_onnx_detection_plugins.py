"""The nodes of mmcv, mmdeploy, OpenVINO and TensorRT, against torchvision and references written from their kernels."""

import numpy as np
import pytest
import shapely.affinity
import torch
from onnx_support import assert_same, convert, floats, graph, node
from test_onnx_detection import corners
from torchvision import ops

import warpsight


def model_of(op, feed, constants=None, outputs=1, **attributes):
    domain, _, name = op.rpartition("::")
    names = [f"y{i}" for i in range(outputs)]
    only = node(name, [*feed, *(constants or {})], names, domain=domain, **attributes)
    return graph([only], feed, names, constants, domains=[domain] if domain else [])


def run(folder, op, feed, *arguments, **attributes):
    path = convert(model_of(op, feed, *arguments, **attributes), folder)
    return list(warpsight.Model(path, precision="f32").run(feed).values())


def peer(function, *arguments, **options):
    tensors = (torch.from_numpy(value) if isinstance(value, np.ndarray) else value for value in arguments)
    return function(*tensors, **options).numpy()


MMCV = {"stride": [2, 1], "padding": [1, 2], "dilation": [1, 2], "groups": 2, "deform_groups": 2}
DEFORMABLE = {
    "mmcv::MMCVDeformConv2d": MMCV | {"bias": 0, "im2col_step": 32},
    "mmdeploy::MMCVDeformConv2d": MMCV | {"padding": [1, 1, 2, 2]},
    "org.openvinotoolkit::DeformableConv2D": {
        "strides": [2, 1],
        "pads": [1, 1, 2, 2],
        "dilations": [1, 2],
        "groups": 2,
        "deformable_groups": 2,
        "kernel_shape": [3, 2],
    },
    "mmcv::MMCVModulatedDeformConv2d": MMCV,
    "mmdeploy::MMCVModulatedDeformConv2d": MMCV,
    "ModulatedDeformConv2d": {
        "stride": [2, 1],
        "padding": [1, 2],
        "dilation": [1, 2],
        "group": 2,
        "deformable_group": 2,
    },
}


@pytest.mark.parametrize("op", DEFORMABLE)
def test_deformable_convolutions(tmp_path, op):
    feed, weights = {"x": floats(2, 4, 7, 8), "offset": floats(2, 24, 4, 10)}, {"w": floats(6, 2, 3, 2)}
    if "Modulated" in op:
        feed["mask"], weights["b"] = floats(2, 12, 4, 10), floats(6)
    operands = feed["x"], feed["offset"], weights["w"], weights.get("b")
    expected = peer(ops.deform_conv2d, *operands, (2, 1), (1, 2), (1, 2), feed.get("mask"))
    assert_same(run(tmp_path, op, feed, weights, **DEFORMABLE[op])[0], expected)


def test_a_lone_integer_stands_for_both_axes_and_other_paddings_are_refused(tmp_path):
    op, ones = "mmcv::MMCVModulatedDeformConv2d", np.ones((1, 1, 3, 3), np.float32)
    feed = {"x": ones, "offset": np.zeros((1, 18, 3, 3), np.float32), "mask": ones.repeat(9, 1) / 2}
    (y,) = run(tmp_path, op, feed, {"w": ones}, stride=1, padding=1, dilation=1)
    assert y[0, 0].tolist() == [[2, 3, 2], [3, 4.5, 3], [2, 3, 2]]
    refusal = convert(model_of(op, feed, {"w": ones}, padding=[0, 2, 2, 0]), tmp_path, status=1)
    assert "expected [h, w] or [h, h, w, w]" in refusal


BINS = {"output_height": 2, "output_width": 3, "sampling_ratio": 2}
X = floats(2, 3, 12, 13)
ROIS = np.insert(corners(6), 0, np.arange(6) % 2, axis=1)


@pytest.mark.parametrize("aligned", [0, 1])
def test_roi_align_nodes(tmp_path, aligned):
    expected = peer(ops.roi_align, X, ROIS, (2, 3), 0.25, 2, bool(aligned))
    options = BINS | {"spatial_scale": 0.25}
    (mmcv,) = run(tmp_path, "mmcv::MMCVRoiAlign", {"x": X, "rois": ROIS}, mode="avg", aligned=aligned, **options)
    feed = {"x": X, "rois": ROIS[:, 1:].copy(), "images": ROIS[:, 0].astype(np.int64)}
    (tensorrt,) = run(tmp_path, "ROIAlign_TRT", feed, mode=1, coordinate_transformation_mode=aligned, **options)
    assert_same(mmcv, expected)
    assert_same(tensorrt, expected)


def test_the_maximum_is_of_samples_in_mmcv_and_of_weighted_corners_in_tensorrt(tmp_path):
    x, roi = np.ones((1, 1, 2, 2), np.float32), np.float32([[0, 0, 0, 2, 2]])
    options = {"output_height": 1, "output_width": 1, "sampling_ratio": 1}
    assert run(tmp_path, "mmcv::MMCVRoiAlign", {"x": x, "rois": roi}, mode="max", **options)[0].item() == 1
    feed = {"x": x, "rois": roi[:, 1:], "images": np.array([0])}
    assert run(tmp_path, "ROIAlign_TRT", feed, mode=0, **options)[0].item() == 0.25


def test_deform_roi_pool_moves_each_bin(tmp_path):
    offset = floats(6, 2, 2, 3)
    options = {"pooled_height": 2, "pooled_width": 3, "spatial_scale": 0.25, "sampling_ratio": 2.0, "gamma": 0.2}
    (y,) = run(tmp_path, "mmcv::MMCVDeformRoIPool", {"x": X, "rois": ROIS, "offset": offset}, **options)
    for i, j in np.ndindex(2, 3):
        moved = ROIS.copy()
        moved[:, 1:] += np.tile(0.2 * (ROIS[:, 3:] - ROIS[:, 1:3]) * offset[:, :, i, j], 2)
        assert_same(y[..., i, j], peer(ops.roi_align, X, moved, (2, 3), 0.25, 2, True)[..., i, j])
    (plain,) = run(tmp_path, "mmcv::MMCVDeformRoIPool", {"x": X, "rois": ROIS}, **options)
    assert_same(plain, peer(ops.roi_align, X, ROIS, (2, 3), 0.25, 2, True))


def rotated_align(x, roi, scale, clockwise):
    """Aligned, in BINS, for a box that lies inside the map."""
    cx, cy, w, h = scale * roi[1:5]
    angle = -roi[5] if clockwise else roi[5]
    across, down = np.meshgrid((np.arange(6) - 2.5) / 6 * w, (np.arange(4) - 1.5) / 4 * h)
    cos, sin = np.cos(angle), np.sin(angle)
    points = np.stack([cx + across * cos + down * sin, cy - across * sin + down * cos], -1)
    grid = (2 * points / x.shape[:1:-1] - 1).astype(np.float32)
    samples = peer(torch.nn.functional.grid_sample, x[None, int(roi[0])], grid[None], align_corners=False)
    return samples.reshape(-1, 2, 2, 3, 2).mean((2, 4))


@pytest.mark.parametrize(("domain", "clockwise"), [("mmcv", 0), ("mmdeploy", 1)])
def test_rotated_roi_align(tmp_path, domain, clockwise):
    feed = {"x": X, "rois": np.float32([[0, 24, 25, 20, 9, 0.5], [1, 27, 22, 11, 17, -2]])}
    options = BINS | {"spatial_scale": 0.25, "aligned": 1, "clockwise": clockwise}
    expected = np.stack([rotated_align(X, roi, 0.25, clockwise) for roi in feed["rois"]])
    assert_same(run(tmp_path, f"{domain}::MMCVRoIAlignRotated", feed, **options)[0], expected)


STRIDES = [2.0, 4.0, 8.0]
PYRAMID = {f"map{i}": floats(2, 3, int(96 / stride), int(104 / stride)) for i, stride in enumerate(STRIDES)}
# Widths and heights with their levels, for a finest_scale of 8. The second is just at a boundary.
SIDES = [(3, 1, 0), (16, 16, 1), (15, 16, 0), (20, 30, 1), (40, 30, 2)]


@pytest.mark.parametrize(("factor", "aligned"), [(-1.0, 0), (1.5, 1)])
def test_multi_level_roi_align(tmp_path, factor, aligned):
    rois, expected = [], []
    for i, (w, h, level) in enumerate([*SIDES, (90, 80, 2)]):
        rois.append([i % 2, 50 - w / 2, 45 - h / 2, 50 + w / 2, 45 + h / 2])
        if factor > 0:
            w, h = (w + 1) * factor - 1, (h + 1) * factor - 1
        grown = np.float32([[i % 2, 50 - w / 2, 45 - h / 2, 50 + w / 2, 45 + h / 2]])
        expected.append(peer(ops.roi_align, PYRAMID[f"map{level}"], grown, (2, 3), 1 / STRIDES[level], 2, aligned == 1))
    options = BINS | {"roi_scale_factor": factor, "finest_scale": 8, "featmap_strides": STRIDES, "aligned": aligned}
    feed = {"rois": np.float32(rois)} | PYRAMID
    (y,) = run(tmp_path, "mmdeploy::MMCVMultiLevelRoiAlign", feed, pool_mode=1, **options)
    assert_same(y, np.concatenate(expected))


def test_multi_level_rotated_roi_align(tmp_path):
    rois, expected = [], []
    for i, (w, h, level) in enumerate(SIDES):
        rois.append([i % 2, 50, 45, w, h, i + 0.3])
        grown = np.float32([i % 2, 50, 45, *np.maximum([1.25 * w, 1.25 * h], STRIDES[level]), i + 0.3])
        expected.append(rotated_align(PYRAMID[f"map{level}"], grown, 1 / STRIDES[level], True))
    options = BINS | {"roi_scale_factor": 1.25, "finest_scale": 8, "featmap_strides": STRIDES, "aligned": 1}
    feed = {"rois": np.float32(rois)} | PYRAMID
    (y,) = run(tmp_path, "mmdeploy::MMCVMultiLevelRotatedRoiAlign", feed, clockwise=1, **options)
    assert_same(y, np.stack(expected))


def test_grid_sampler(tmp_path):
    feed = {"x": X, "grid": floats(2, 4, 5, 2)}
    (y,) = run(tmp_path, "mmdeploy::grid_sampler", feed, interpolation_mode=2, padding_mode=1, align_corners=1)
    assert_same(y, peer(torch.nn.functional.grid_sample, *feed.values(), "bicubic", "border", True))


def outline(box, margin=0):
    """A positive angle turns the x axis towards y, which is clockwise on the screen."""
    if len(box) == 4:
        return shapely.box(box[0], box[1], box[2] + margin, box[3] + margin)
    upright = shapely.box(*(box[:2] - box[2:4] / 2), *(box[:2] + box[2:4] / 2))
    return shapely.affinity.rotate(upright, float(box[4]), use_radians=True)


def greedy(boxes, scores, iou, least, candidates=None, margin=0):
    kept = {}
    for index in np.argsort(-scores, kind="stable")[:candidates]:
        own = outline(boxes[index], margin)
        if scores[index] > least and all((own & other).area <= iou * (own | other).area for other in kept.values()):
            kept[index] = own
    return list(kept)


def rotated_boxes(*shape):
    boxes = corners(*shape)
    return np.concatenate([boxes[..., :2], boxes[..., 2:] - boxes[..., :2], floats(*shape, 1)], -1)


def test_nms_rotated(tmp_path):
    boxes, scores = rotated_boxes(2, 25), floats(2, 3, 25)
    feed = {"boxes": boxes, "scores": scores}
    (y,) = run(tmp_path, "mmdeploy::NMSRotated", feed, iou_threshold=0.1, score_threshold=-0.5)
    assert y.tolist() == [[b, c, i] for b, c in np.ndindex(2, 3) for i in greedy(boxes[b], scores[b, c], 0.1, -0.5)]


def best_detections(boxes, scores, count, background, *limits):
    """Boxes, scores, classes and places as the plugins pad them, from [B, n, classes or 1, ...] and [B, n, classes]."""
    images, size, sets, coordinates = boxes.shape
    found = np.zeros((images, count, coordinates), np.float32), np.zeros((images, count), np.float32)
    classes, places = np.full((2, images, count), -1)
    for b in range(images):
        lists = [c for c in range(scores.shape[2]) if c != background]
        kept = [
            (-scores[b, i, c], c, i) for c in lists for i in greedy(boxes[b, :, c % sets], scores[b, :, c], *limits)
        ]
        for slot, (_, c, i) in enumerate(sorted(kept)[:count]):
            found[0][b, slot], found[1][b, slot] = boxes[b, i, c % sets], scores[b, i, c]
            classes[b, slot], places[b, slot] = c, c % sets * size + i
    return *found, classes, places


# The images have more detections than slots, a few, and none.
SCORES = floats(3, 25, 3) - np.float32([0, 1.5, 9])[:, None, None]
MMDEPLOY = {"num_classes": 3, "iou_threshold": 0.2, "score_threshold": 0.1, "topk": 9, "keep_topk": 8}


def assert_all_same(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        assert_same(ours, theirs, tolerance=1e-6)


@pytest.mark.parametrize(("sets", "background", "clips"), [(1, -1, 0), (3, 1, 1)])
def test_mmdeploys_batched_nms(tmp_path, sets, background, clips):
    feed = {"boxes": corners(3, 25, sets) / 32 - 0.25, "scores": SCORES}
    options = MMDEPLOY | {"background_label_id": background, "is_normalized": 0, "clip_boxes": clips}
    actual = run(tmp_path, "mmdeploy::TRTBatchedNMS", feed, outputs=3, return_index=1, **options)
    boxes, scores, classes, places = best_detections(*feed.values(), 8, background, 0.2, 0.1, 9)
    assert_all_same(actual, [np.dstack([boxes.clip(0, 1) if clips else boxes, scores]), classes, places])
    used = (classes >= 0).sum(1)
    assert used[0] == 8 > used[1] > used[2] == 0


def test_mmdeploys_batched_rotated_nms(tmp_path):
    feed = {"boxes": rotated_boxes(3, 25, 1), "scores": SCORES}
    options = MMDEPLOY | {"background_label_id": -1, "is_normalized": 0, "clip_boxes": 0}
    boxes, scores, classes, _ = best_detections(*feed.values(), 8, -1, 0.2, 0.1, 9)
    actual = run(tmp_path, "mmdeploy::TRTBatchedRotatedNMS", feed, outputs=2, **options)
    assert_all_same(actual, [np.dstack([boxes, scores]), classes])


@pytest.mark.parametrize("normalized", [0, 1])
def test_batched_nms_dynamic_counts_both_ends_of_a_side_in_pixels(tmp_path, normalized):
    feed = {"boxes": corners(3, 25, 3) / 8, "scores": SCORES}
    options = {"shareLocation": 0, "backgroundLabelId": -1, "numClasses": 3, "topK": 20, "keepTopK": 90}
    options |= {"scoreThreshold": 0.1, "iouThreshold": 0.2, "isNormalized": normalized, "clipBoxes": 0}
    boxes, scores, classes, _ = best_detections(*feed.values(), 90, -1, 0.2, 0.1, 20, 1 - normalized)
    actual = run(tmp_path, "Paddle::BatchedNMSDynamic_TRT", feed, outputs=4, **options)
    assert_all_same(actual, [(classes >= 0).sum(1, keepdims=True), boxes, scores, classes.astype(np.float32)])


@pytest.mark.parametrize("agnostic", [0, 1])
def test_efficient_nms(tmp_path, agnostic):
    boxes = corners(3, 25)
    centred = np.concatenate([(boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]], -1)
    options = {"background_class": [0], "box_coding": [1], "score_activation": 1, "class_agnostic": agnostic}
    options |= {"iou_threshold": 0.2, "score_threshold": 0.55, "max_output_boxes": 8, "plugin_version": "1"}
    actual = run(tmp_path, "TRT::EfficientNMS_TRT", {"boxes": centred, "scores": SCORES}, outputs=4, **options)
    chances = 1 / (1 + np.exp(-SCORES)) * np.float32([0, 1, 1])
    lists = chances.max(2, keepdims=True) if agnostic else chances
    boxes, scores, classes, places = best_detections(boxes[:, :, None], lists, 8, -1, 0.2, 0.55)
    classes = np.take_along_axis(chances.argmax(2), places, 1) if agnostic else classes
    assert_all_same(actual, [(places >= 0).sum(1, keepdims=True), boxes, scores, np.where(places >= 0, classes, 0)])


def test_efficient_nms_counts_a_value_at_its_threshold(tmp_path):
    boxes = np.float32([[[0, 0, 4, 4], [0, 0, 4, 2], [5, 5, 6, 6]]])
    feed = {"boxes": boxes, "scores": np.float32([[[0.75], [0.5], [0.25]]])}
    options = {"iou_threshold": 0.5, "score_threshold": 0.25, "max_output_boxes": 3}
    assert run(tmp_path, "EfficientNMS_TRT", feed, outputs=4, **options)[2].tolist() == [[0.75, 0.25, 0]]
