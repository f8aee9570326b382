"""Hand-made and random graphs, for what depends on layout and on size."""

import numpy as np
import pytest
from onnx import helper
from onnx_support import assert_emulated_matches_peer, assert_matches_peer, convert, floats, graph, layers, node

import warpsight


class RandomGraph:
    """A convolution, so that the values start channels last, and then operators that hold for any size."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.constants = [], {}
        self.value, self.rank = self.add("Conv", "x", self.constant(floats(6, 3, 1, 1))), 4
        self.outputs = []
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        for _ in range(7):
            self.value = steps[self.random.integers(len(steps))]() or self.value
            if self.random.random() < 0.25:
                self.outputs.append(self.value)
        self.outputs = list(dict.fromkeys([*self.outputs, self.value]))

    def constant(self, value):
        self.constants[name := f"c{len(self.constants)}"] = np.asarray(value)
        return name

    def add(self, op, *inputs, **attributes):
        self.nodes.append(node(op, inputs, [name := f"v{len(self.nodes)}"], **attributes))
        return name

    def axis(self):
        return int(self.random.integers(-self.rank, self.rank))

    def step_transpose(self):
        return self.add("Transpose", self.value, perm=self.random.permutation(self.rank).tolist())

    def step_merge(self):
        if self.rank > 1:
            first = int(self.random.integers(self.rank - 1))
            rest = self.add("Shape", self.value, start=first + 2)
            self.rank -= 1
            return self.add("Reshape", self.value, self.add("Concat", self.constant([0] * first + [-1]), rest, axis=0))

    def step_regroup(self):
        order = self.constant(self.random.permutation(self.rank))
        return self.add("Reshape", self.value, self.add("Gather", self.add("Shape", self.value), order))

    def step_unsqueeze(self):
        if self.rank < 6:
            self.rank += 1
            return self.add("Unsqueeze", self.value, self.constant([self.axis()]))

    def step_slice(self):
        start, end, step = [(0, 99999, 2), (-1, -99999, -1), (-2, 99999, 1), (99999, -99999, -3)][
            self.random.integers(4)
        ]
        return self.add("Slice", self.value, *(self.constant([value]) for value in (start, end, self.axis(), step)))

    def step_gather(self):
        if self.rank > 1:
            axis, indices = self.axis(), [-1, [0, -1, 0]][self.random.integers(2)]
            self.rank += np.ndim(indices) - 1
            return self.add("Gather", self.value, self.constant(indices), axis=axis)

    def step_concat(self):
        return self.add("Concat", self.value, self.add("Tanh", self.value), axis=self.axis())

    def step_pad(self):
        pads = self.constant(self.random.integers(0, 2, 2 * self.rank))
        return self.add("Pad", self.value, pads, mode=["constant", "edge"][self.random.integers(2)])

    def step_tile(self):
        return self.add("Tile", self.value, self.constant(1 + (np.arange(self.rank) == self.axis() % self.rank)))

    def step_centre(self):
        op = ["ReduceMean", "ReduceMax"][self.random.integers(2)]
        centre = self.add(op, self.value, axes=sorted({self.axis() % self.rank for _ in range(2)}))
        return self.add("Sub", self.value, self.add("Mul", centre, self.constant(np.float32(0.5))))

    def step_softmax(self):
        return self.add("Add", self.add("Softmax", self.value, axis=self.axis()), self.value)


@pytest.mark.parametrize("seed", range(60))
def test_random_graphs_match_at_sizes_other_than_the_example(tmp_path, seed):
    made = RandomGraph(seed)
    model = graph(made.nodes, {"x": ["batch", 3, "height", "width"]}, made.outputs, made.constants)
    feeds = [{"x": floats(*shape)} for shape in [(1, 3, 5, 7), (3, 3, 1, 4), (2, 3, 18, 9)]]
    assert_matches_peer(model, tmp_path, *feeds)
    if seed < 8:
        assert_emulated_matches_peer(model, tmp_path, feeds[0])


@pytest.mark.parametrize("mode", ["reflect", "wrap", "edge"])
def test_padding_may_be_longer_than_the_tensor(tmp_path, mode):
    model = graph(
        [node("Pad", ["x", "pads"], ["y"], mode=mode)], {"x": [3, 4]}, constants={"pads": [7, 1, 2, 9]}, opset=19
    )
    actual = warpsight.Model(convert(model, tmp_path)).run({"x": floats(3, 4)})["y"]
    np.testing.assert_array_equal(actual, np.pad(floats(3, 4), [(7, 2), (1, 9)], mode))


def test_a_function_that_only_resembles_an_activation_is_left_alone(tmp_path):
    nodes = [
        node("Sigmoid", ["x"], ["gate"]),
        node("Mul", ["x", "gate"], ["silu"]),
        node("Min", ["silu", "cap"], ["y"]),
    ]
    model = graph(nodes, {"x": [4]}, constants={"cap": np.float32(5000)})
    (layer,) = layers(assert_matches_peer(model, tmp_path, {"x": np.float32([-1, 0, 3, 1e4])}))
    assert layer["attributes"]["steps"] == "silu x0; minimum t0 5000"


@pytest.mark.parametrize("op", ["Add", "Sub", "Mul", "Div"])
@pytest.mark.parametrize("constant_first", [False, True])
@pytest.mark.parametrize("shape", [(), (4, 1, 1), (4,), (2, 4, 1, 1)])
def test_constants_are_folded_into_a_convolution_only_where_that_is_right(tmp_path, op, constant_first, shape):
    nodes = [node("Conv", ["x", "w", "b"], ["sums"]), node(op, ["sums", "c"][:: -1 if constant_first else 1], ["y"])]
    constants = {"w": floats(4, 3, 1, 1), "b": floats(4) + 20, "c": floats(*shape) + np.float32(4)}
    model = graph(nodes, {"x": [2, 3, 5, 4]}, constants=constants)
    fused = layers(assert_matches_peer(model, tmp_path, {"x": floats(2, 3, 5, 4)}))
    assert (len(fused) == 1) == (shape in [(), (4, 1, 1)] and (op, constant_first) != ("Div", True))


def test_a_channels_last_model_is_not_transposed(tmp_path):
    nodes = [
        node("Cast", ["x"], ["floats"], to=1),
        node("Transpose", ["floats"], ["planes"], perm=[0, 3, 1, 2]),
        node("Conv", ["planes", "w"], ["sums"], auto_pad="SAME_UPPER", strides=[2, 2]),
        node("Transpose", ["sums"], ["y"], perm=[0, 2, 3, 1]),
    ]
    pixels = np.random.default_rng(0).integers(0, 256, (2, 6, 9, 3), np.uint8)
    path = assert_matches_peer(
        graph(nodes, {"x": pixels}, constants={"w": floats(5, 3, 3, 3)}), tmp_path, {"x": pixels}
    )
    assert [layer["op"] for layer in layers(path)] == ["formula", "conv"]


def test_an_output_may_be_an_input_a_constant_or_another_output(tmp_path):
    nodes = [node("Relu", ["x"], ["a"]), node("Identity", ["a"], ["b"]), node("Transpose", ["a"], ["c"])]
    nodes += [node("Identity", ["x"], ["d"]), node("Neg", ["k"], ["e"])]
    model = graph(nodes, {"x": [2, 3, 4]}, ["b", "a", "c", "d", "e", "x"], {"k": floats(2, 3, 2)})
    path = assert_matches_peer(model, tmp_path, {"x": floats(2, 3, 4)})
    assert warpsight.Model(path).outputs == ["b", "a", "c", "d", "e", "x"]


def test_an_if_keeps_one_branch_and_refuses_sizes_that_need_the_other(tmp_path):
    def branch(op):
        return helper.make_graph([node(op, ["x"], [op])], op, [], [helper.make_tensor_value_info(op, 1, None)])

    nodes = [node("Size", ["x"], ["count"]), node("Greater", ["count", "five"], ["large"])]
    nodes.append(node("If", ["large"], ["y"], then_branch=branch("Abs"), else_branch=branch("Neg")))
    path = assert_matches_peer(graph(nodes, {"x": [1, "size"]}, constants={"five": 5}), tmp_path, {"x": floats(1, 6)})
    with pytest.raises(warpsight.Error, match="other branch"):
        warpsight.Model(path).run({"x": floats(1, 5)})


def test_a_size_that_the_model_cannot_take_is_an_error_and_the_next_one_runs(tmp_path):
    model = graph([node("Reshape", ["x", "shape"], ["y"])], {"x": [1, "size"]}, constants={"shape": [-1, 4]})
    ours = warpsight.Model(convert(model, tmp_path))
    with pytest.raises(warpsight.Error, match=r"\[1, 6\] cannot be reshaped to \[-1, 4\]"):
        ours.run({"x": floats(1, 6)})
    assert ours.run({"x": floats(1, 8)})["y"].shape == (2, 4)
    assert ours.run({"x": floats(1, 0)})["y"].shape == (0, 4)


def test_a_grid_added_to_a_map_is_added_in_f32(tmp_path):
    nodes = [node("Conv", ["x", "w"], ["a"]), node("Sigmoid", ["a"], ["b"]), node("Add", ["b", "grid"], ["y"])]
    constants = {"w": floats(2, 3, 1, 1), "grid": 1000 + floats(1, 2, 4, 4)}
    model = graph(nodes, {"x": [1, 3, 4, 4]}, constants=constants)
    assert_matches_peer(model, tmp_path, {"x": floats(1, 3, 4, 4)}, precision="bf16", tolerance=2e-5)


@pytest.mark.parametrize("op", ["Add", "Mul"])
def test_a_map_of_one_pixel_in_the_example_may_be_broadcast_to_at_other_sizes(tmp_path, op):
    nodes = [node("MaxPool", ["x"], ["a"], kernel_shape=[1, 1], strides=[256, 256])]
    nodes += [node("GlobalAveragePool", ["a"], ["b"]), node("Conv", ["b", "w"], ["c"]), node(op, ["a", "c"], ["d"])]
    nodes += [node("Conv", ["d", "w"], ["y"])]
    model = graph(nodes, {"x": ["n", 3, "h", "w"]}, constants={"w": floats(3, 3, 1, 1)})
    assert_matches_peer(model, tmp_path, {"x": floats(1, 3, 300, 300)})


def test_a_squeeze_without_axes_takes_one_image_of_any_size(tmp_path):
    model = graph([node("GlobalMaxPool", ["x"], ["a"]), node("Squeeze", ["a"], ["y"])], {"x": ["n", 3, "h", "w"]})
    path = assert_matches_peer(model, tmp_path, {"x": floats(1, 3, 5, 7)})
    with pytest.raises(warpsight.Error, match="expected 1"):
        warpsight.Model(path).run({"x": floats(2, 3, 5, 7)})
