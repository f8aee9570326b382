"""ONNX's own operators for detectors, against ONNX Runtime."""

import numpy as np
import pytest
import torch
import torchvision
from onnx_support import assert_matches_peer, convert, exported, floats, graph, node

import warpsight


def corners(*shape, seed=0):
    """Boxes with sides of 5 to 25, in a field of 60."""
    random = np.random.default_rng([seed, *shape])
    start = random.uniform(0, 35, (*shape, 2))
    return np.concatenate([start, start + random.uniform(5, 25, (*shape, 2))], -1).astype(np.float32)


@pytest.mark.parametrize(("axis", "largest"), [(-1, 1), (0, 0), (1, 1)])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_top_k_breaks_ties_by_place_and_tells_large_integers_apart(tmp_path, axis, largest, dtype):
    choices = [-(2**63), -(2**44) - 1, -(2**44), -1, 0, 2**22, 2**53, 2**53 + 1, 2**63 - 1]
    x = np.random.default_rng(1).choice(np.array(choices, np.int64), (5, 6, 40)).astype(dtype)
    top = node("TopK", ["x", "k"], ["y", "places"], axis=axis, largest=largest)
    assert_matches_peer(graph([top], {"x": x}, ["y", "places"], {"k": [4]}), tmp_path, {"x": x}, tolerance=0)


def test_top_k_of_opset_9_along_the_channels_of_a_map(tmp_path):
    nodes = [node("Conv", ["x", "w"], ["map"]), node("TopK", ["map"], ["y", "places"], axis=1, k=2)]
    model = graph(nodes, {"x": ["n", 3, "h", "w"]}, ["y", "places"], {"w": floats(5, 3, 1, 1)}, opset=9)
    assert_matches_peer(model, tmp_path, {"x": floats(2, 3, 4, 6)})


def test_non_zero_counts_anew_in_each_run(tmp_path):
    nodes = [node("Relu", ["x"], ["kept"]), node("NonZero", ["kept"], ["y"])]
    x = floats(2, 5, 7)
    feeds = [{"x": value} for value in (x, -abs(x), abs(x), x[:1], x[:0])]
    assert_matches_peer(graph(nodes, {"x": ["n", 5, 7]}), tmp_path, *feeds)


@pytest.mark.parametrize(("opset", "mode"), [(16, "bilinear"), (16, "bicubic"), (20, "nearest"), (20, "cubic")])
@pytest.mark.parametrize(("padding", "align"), [("zeros", 0), ("border", 1), ("reflection", 0), ("reflection", 1)])
def test_grid_sample(tmp_path, opset, mode, padding, align):
    sample = node("GridSample", ["x", "grid"], ["y"], mode=mode, padding_mode=padding, align_corners=align)
    model = graph([sample], {"x": ["n", 5, "h", "w"], "grid": ["n", "rows", "columns", 2]}, opset=opset)
    assert_matches_peer(model, tmp_path, {"x": floats(2, 5, 6, 9), "grid": 1.5 * floats(2, 7, 4, 2)})


NMS_INPUTS = {"boxes": ["b", "n", 4], "scores": ["b", 3, "n"]}


def nms_feed(images, count, shift=0.0):
    return {"boxes": corners(images, count), "scores": floats(images, 3, count).round(1) + np.float32(shift)}


@pytest.mark.parametrize("centres", [0, 1])
@pytest.mark.parametrize("limits", [(), (4,), (7, 0.4, 0.5), (2**63 - 1, 0.3)])
def test_non_max_suppression(tmp_path, centres, limits):
    constants = {f"limit{i}": np.array([x], np.float32 if i else np.int64) for i, x in enumerate(limits)}
    nms = node("NonMaxSuppression", [*NMS_INPUTS, *constants], ["y"], center_point_box=centres)
    flipped = nms_feed(1, 50)
    flipped["boxes"][:, ::2] = flipped["boxes"][:, ::2, [2, 1, 0, 3]]
    feeds = nms_feed(2, 90), nms_feed(2, 90, shift=-9), flipped, nms_feed(1, 0)
    assert_matches_peer(graph([nms], NMS_INPUTS, constants=constants), tmp_path, *feeds)


def test_non_max_suppression_takes_its_limits_as_inputs(tmp_path):
    def limits(most, iou, score):
        return {"most": np.array([most]), "iou": np.float32([iou]), "score": np.float32([score])}

    inputs = NMS_INPUTS | limits(0, 0, 0)
    feeds = [nms_feed(2, 60) | limits(*values) for values in [(5, 0.5, 0), (99, 0.2, -1), (0, 0.5, 0)]]
    assert_matches_peer(graph([node("NonMaxSuppression", list(inputs), ["y"])], inputs), tmp_path, *feeds)


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize(
    ("opset", "options"),
    [(10, {}), (16, {"sampling_ratio": 2}), (16, {"coordinate_transformation_mode": "output_half_pixel"})],
)
def test_roi_align_goes_by_opset(tmp_path, mode, opset, options):
    feed = {"x": floats(2, 3, 12, 13), "rois": corners(6) - 4, "images": np.arange(6) % 2}
    align = node(
        "RoiAlign", list(feed), ["y"], mode=mode, output_height=2, output_width=3, spatial_scale=0.25, **options
    )
    assert_matches_peer(graph([align], feed, opset=opset), tmp_path, feed)


def test_max_roi_pool(tmp_path):
    feed = {"x": floats(2, 3, 12, 13), "rois": np.insert(corners(6), 0, np.arange(6) % 2, axis=1)}
    pool = node("MaxRoiPool", list(feed), ["y"], pooled_shape=[2, 3], spatial_scale=0.25)
    assert_matches_peer(graph([pool], feed), tmp_path, feed, tolerance=0)


def deformable(**options):
    feed = {"x": floats(2, 4, 7, 8), "offset": floats(2, 24, 4, 7), "mask": floats(2, 12, 4, 7)}
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 2, 1], "group": 2}
    conv = node("DeformConv", ["x", "w", "offset", "b", "mask"], ["y"], **window, **options)
    return graph([conv], feed, constants={"w": floats(6, 2, 3, 2), "b": floats(6)}, opset=19), feed


def test_deform_conv_finds_its_offset_groups_in_the_offsets(tmp_path):
    model, feed = deformable(offset_group=2)
    stated = warpsight.Model(assert_matches_peer(model, tmp_path, feed), precision="f32").run(feed)["y"]
    derived = warpsight.Model(convert(deformable()[0], tmp_path), precision="f32").run(feed)["y"]
    np.testing.assert_array_equal(derived, stated)
    refusal = convert(deformable(offset_group=1)[0], tmp_path, status=1)
    assert "offset_group is 1, but its offsets have 2 groups" in refusal


def test_deform_conv_absorbs_the_layers_that_predict_its_offsets(tmp_path):
    nodes = [
        node("Conv", ["x", "offset_w"], ["offset"], pads=[1] * 4),
        node("Conv", ["x", "mask_w"], ["logits"], pads=[1] * 4),
        node("Sigmoid", ["logits"], ["mask"]),
        node("DeformConv", ["x", "w", "offset", "", "mask"], ["y"], pads=[1] * 4),
    ]
    weights = {"w": floats(5, 4, 3, 3), "offset_w": floats(18, 4, 3, 3) / 6, "mask_w": floats(9, 4, 3, 3) / 6}
    model = graph(nodes, {"x": ["n", 4, "h", "w"]}, constants=weights, opset=19)
    assert b"offset_weight" in assert_matches_peer(model, tmp_path, {"x": floats(1, 4, 6, 7)}).read_bytes()


class TwoStages(torch.nn.Module):
    """Proposes a box at each pixel, and pools those that are left after a threshold and NMS."""

    def __init__(self):
        super().__init__()
        self.trunk, self.head = torch.nn.Conv2d(3, 8, 4, stride=4), torch.nn.Conv2d(8, 5, 1)

    def forward(self, x):
        features = self.trunk(x)
        rows = self.head(features)[0].flatten(1).T
        rows = rows[rows[:, 4] > 0.6]
        boxes = torch.cat([16 * rows[:, :2].sigmoid(), 16 + 16 * rows[:, 2:4].sigmoid()], 1)
        kept = torchvision.ops.batched_nms(boxes, rows[:, 4], (rows[:, 0] > 0).long(), 0.8)
        pooled = torchvision.ops.roi_align(features, [boxes[kept]], (2, 3), 0.25, 2, aligned=True)
        return boxes[kept], pooled


def test_an_exported_detector_with_and_without_detections(tmp_path):
    torch.manual_seed(0)
    x = 3 * floats(1, 3, 32, 32)
    feeds = {"x": x}, {"x": 0 * x}, {"x": 3 * floats(1, 3, 24, 40)}
    model = exported(TwoStages(), torch.from_numpy(x), open_axes=(2, 3), opset_version=17)
    ours = warpsight.Model(assert_matches_peer(model, tmp_path, *feeds), precision="f32")
    counts = [len(next(iter(ours.run(feed).values()))) for feed in feeds]
    assert counts[0] > 1 and counts[1] == 0
