"""The feature-map kernels beside ONNX Runtime, where a rule depends on how it rounds or pads."""

import numpy as np
import pytest
from onnx_support import assert_matches_peer, floats, graph, node

OPEN = [1, 2, "height", "width"]
COORDINATES = ["asymmetric", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners"]
ROUNDINGS = ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]


def maps(least, most):
    return [{"x": floats(1, 2, side, least + most - side)} for side in range(least, most)]


@pytest.mark.parametrize("coordinates", COORDINATES)
def test_resize_picks_the_same_pixels(tmp_path, coordinates):
    constants = {"sizes": np.array([1, 2, 30, 42]), "scales": np.array([1, 1, 1.7, 0.6], np.float32)}
    sources = [["x", "", "", "sizes"]] + [["x", "", "scales"]] * (coordinates != "align_corners")
    modes = [{"nearest_mode": rounding} for rounding in ROUNDINGS]
    modes += [{"mode": "linear"}, {"mode": "cubic"}, {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1}]
    nodes = [
        node("Resize", inputs, [f"y{i}{len(inputs)}"], coordinate_transformation_mode=coordinates, **mode)
        for i, mode in enumerate(modes)
        for inputs in sources
    ]
    model = graph(nodes, {"x": OPEN}, [each.output[0] for each in nodes], constants, opset=19)
    assert_matches_peer(model, tmp_path, *maps(2, 90))


@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER"])
def test_automatic_padding(tmp_path, auto_pad):
    window = {"auto_pad": auto_pad, "kernel_shape": [3, 4], "strides": [2, 3]}
    nodes = [
        node("Conv", ["x", "w"], ["a"], **window),
        node("ConvTranspose", ["x", "w"], ["b"], **window),
        node("MaxPool", ["x"], ["c"], **window),
        node("AveragePool", ["x"], ["d"], count_include_pad=1, **window),
    ]
    model = graph(nodes, {"x": OPEN}, "abcd", {"w": floats(2, 2, 3, 4)}, opset=19)
    assert_matches_peer(model, tmp_path, *maps(2, 12))


def test_pooling_that_rounds_up(tmp_path):
    window = {"kernel_shape": [3, 2], "strides": [2, 3], "dilations": [1, 2], "pads": [1, 0, 2, 1], "ceil_mode": 1}
    nodes = [node("MaxPool", ["x"], ["a"], **window)]
    nodes += [node("AveragePool", ["x"], [name], count_include_pad=i, **window) for i, name in enumerate("bc")]
    assert_matches_peer(graph(nodes, {"x": OPEN}, "abc", opset=22), tmp_path, *maps(4, 14))
