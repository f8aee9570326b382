"""`warpsight convert` on ONNX: its options, and its refusals."""

import numpy as np
import onnx
import pytest
import torch
from command import json_lines, refusal
from command import warpsight as command
from onnx_support import assert_same, convert, exported, floats, graph, node, peer
from PIL import Image
from support import crow_pool, relative_error
from torch import nn

import warpsight


def weighted():
    return graph([node("Conv", ["x", "w"], ["y"])], {"x": [1, 3, 4, 4]}, constants={"w": floats(40, 3, 3, 3)})


def test_a_refusal_lists_every_node_and_attribute(tmp_path):
    nodes = [
        node("Einsum", ["x"], ["a"], name="first", equation="abcd->abcd"),
        node("Einsum", ["a"], ["b"], name="second", equation="abcd->abcd"),
        node("Resize", ["b", "", "scales"], ["c"], name="grow", antialias=1, mode="area"),
        node("Relu", ["c"], ["d"], name="odd\x1b\n", slope=2.0),
        node("Secret", ["d"], ["y"], name="last", domain="acme"),
        node("MaxPool", ["x"], ["pooled", "places"], name="pool", kernel_shape=[1, 1]),
    ]
    model = graph(nodes, {"x": [1, 3, 4, 4]}, ["y", "places"], {"scales": np.float32([1, 1, 2, 2])})
    lines = convert(model, tmp_path, status=1).splitlines()
    assert [line.strip() for line in lines[1:4]] == [
        "Einsum: this operator is not supported (node first and 1 more)",
        "Resize: antialias is 1, expected 0 (node grow)",
        "Resize: mode is area, expected nearest|linear|cubic (node grow)",
    ]
    assert "attribute slope is not supported" in lines[4] and "\x1b" not in lines[4]
    assert "acme::Secret" in lines[5] and "MaxPool: its output 2 is not supported" in lines[6]
    assert len(lines) == 7 and not (tmp_path / "model.wsm").exists()


@pytest.mark.parametrize("opset", [6, 28])
def test_other_opsets_are_refused(tmp_path, opset):
    assert f"opset is {opset}" in convert(
        graph([node("Relu", ["x"], ["y"])], {"x": [1]}, opset=opset), tmp_path, status=1
    )


def test_damaged_files_are_refused_and_never_crash(tmp_path):
    data, path = weighted().SerializeToString(), tmp_path / "model.onnx"
    for contents in (b"", b"version https://git-lfs.github.com/spec/v1\n", data[: len(data) // 2]):
        path.write_bytes(contents)
        assert "not an ONNX model" in refusal("convert", path, "-o", tmp_path / "model.wsm")
    model = weighted()
    model.graph.initializer[0].dims[0] = 1 << 29
    assert "tensor w: it has 1080 values" in convert(model, tmp_path, status=1)


def with_external_data(folder, location):
    folder.mkdir(exist_ok=True)
    onnx.save(weighted(), folder / "model.onnx", save_as_external_data=True, location="data.bin", size_threshold=0)
    model = onnx.load(folder / "model.onnx", load_external_data=False)
    model.graph.initializer[0].external_data[0].value = str(location)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def test_external_data_is_read_from_under_the_model(tmp_path):
    source = with_external_data(tmp_path / "model", "weights/data.bin")
    (source.parent / "weights").mkdir()
    (source.parent / "data.bin").rename(source.parent / "weights/data.bin")
    command("convert", source.name, "-o", tmp_path / "model.wsm", cwd=source.parent)
    feed = {"x": floats(1, 3, 4, 4)}
    assert_same(warpsight.Model(tmp_path / "model.wsm").run(feed)["y"], peer(weighted()).run(None, feed)[0])
    (source.parent / "weights/data.bin").write_bytes(b"short")
    assert "beyond the end" in command("convert", source, "-o", tmp_path / "model.wsm", status=1).stderr


@pytest.mark.parametrize("location", ["../data.bin", "absolute", "link.bin", "up/data.bin"])
def test_external_data_cannot_leave_the_folder(tmp_path, location):
    source = with_external_data(tmp_path / "model", tmp_path / "data.bin" if location == "absolute" else location)
    (source.parent / "data.bin").rename(tmp_path / "data.bin")
    (source.parent / "link.bin").symlink_to(tmp_path / "data.bin")
    (source.parent / "up").symlink_to(tmp_path)
    assert "outside the model's folder" in command("convert", source, "-o", tmp_path / "model.wsm", status=1).stderr


def test_shape_fixes_a_size_that_no_example_fits(tmp_path):
    model = graph([node("Reshape", ["x", "shape"], ["y"])], {"x": ["a", "b"]}, constants={"shape": [7, 11]})
    assert "--shape" in convert(model, tmp_path, status=1)
    assert "not one of its inputs" in convert(model, tmp_path, "--shape", "z=1,77", status=1)
    assert "is not as in" in convert(model, tmp_path, "--shape", "x=1,7x", status=1)
    ours = warpsight.Model(convert(model, tmp_path, "--shape", "x=1,77"))
    assert ours.run({"x": floats(1, 77)})["y"].shape == (7, 11)


@pytest.mark.parametrize("text", ["cat\n \nhund ü\n", "\ufeffcat\r\n \r\nhund ü", "\ncat\r \rhund ü\n\n\n"])
def test_labels_are_recorded_as_people_save_them(tmp_path, text):
    (tmp_path / "labels.txt").write_bytes(text.encode())
    path = convert(weighted(), tmp_path, "--labels", tmp_path / "labels.txt")
    assert warpsight.Model(path).labels == ["cat", " ", "hund ü"]


@pytest.mark.parametrize(
    ("text", "reason"), [(b"a\n\nb", "line 3: it follows an empty"), (b"a\nh\xfc", "line 2: byte 2 is not UTF-8")]
)
def test_doubtful_labels_are_refused(tmp_path, text, reason):
    (tmp_path / "labels.txt").write_bytes(text)
    assert reason in convert(weighted(), tmp_path, "--labels", tmp_path / "labels.txt", status=1)


@pytest.mark.parametrize("open_axes", [(), (2, 3)])
def test_an_inner_tensor_with_preprocessing_serves_describe_and_search(tmp_path, photos, open_axes):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 16, 5, 4), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 2))
    model = exported(network, torch.zeros(1, 3, 128, 160), open_axes)
    options = ["--mean", "104,117,123", "--std", "50,60,70", "--white", "255", "--bgr"]
    assert "--mean and --std" in refusal("describe", convert(model, tmp_path), photos, "-o", tmp_path / "rows.npy")
    assert "--output-tensor" in refusal(
        "describe", convert(model, tmp_path, *options), photos, "-o", tmp_path / "rows.npy"
    )
    path = convert(model, tmp_path, *options, "--output-tensor", model.graph.node[1].output[0])

    Image.open(photos / "1.png").resize((160, 128)).save(photos / "1.png")
    command("describe", path, photos / "1.png", "-o", tmp_path / "rows.npy", "--precision", "f32")
    pixels = (warpsight.load_image(photos / "1.png")[..., ::-1] - np.float32([104, 117, 123])) / np.float32(
        [50, 60, 70]
    )
    expected = nn.functional.normalize(crow_pool(network[:2](torch.from_numpy(pixels).permute(2, 0, 1)[None])))
    assert relative_error(np.load(tmp_path / "rows.npy"), expected) <= 1e-4
    command("index", "build", photos, "--model", path, "-o", tmp_path / "index")
    assert json_lines("search", tmp_path / "index", photos / "3.png")[0]["hits"][0]["image"].endswith("3.png")


def test_run_gives_every_layer_in_the_source_layout(tmp_path):
    nodes = [
        node("Conv", ["x", "w"], ["sums"]),
        node("Reshape", ["sums", "shape"], ["groups"]),
        node("ArgMax", ["groups"], ["y"], axis=2),
    ]
    constants = {"w": floats(6, 3, 1, 1), "shape": [0, 2, 3, -1]}
    np.save(tmp_path / "x.npy", floats(2, 3, 4, 5))
    path = convert(graph(nodes, {"x": [2, 3, 4, 5]}, constants=constants), tmp_path)
    command(
        "run", path, "--input", f"x={tmp_path}/x.npy", "-o", tmp_path / "out", "--dump-layers", "--precision", "f32"
    )
    names = ["sums", "groups", "y"]
    expected = peer(graph(nodes, {"x": [2, 3, 4, 5]}, names, constants)).run(None, {"x": floats(2, 3, 4, 5)})
    for name, values in zip(names, expected, strict=True):
        assert_same(np.load(tmp_path / "out" / f"{name}.npy"), values)


def test_shape_may_leave_sizes_open(tmp_path):
    model = graph([node("Conv", ["x", "w"], ["y"])], {"x": ["n", "c", "h", "w"]}, constants={"w": floats(2, 1, 1, 1)})
    ours = warpsight.Model(convert(model, tmp_path, "--shape", "x=any,1,any,any"))
    assert ours.run({"x": floats(3, 1, 5, 7)})["y"].shape == (3, 2, 5, 7)


def test_f16_storage_narrows_weights_but_not_coordinates(tmp_path):
    nodes = [node("MatMul", ["x", "w"], ["a"]), node("Add", ["a", "grid"], ["y"])]
    constants = {"w": floats(300, 40), "grid": 1000 + floats(2, 40)}
    model = graph(nodes, {"x": [2, 300]}, constants=constants)
    size = convert(model, tmp_path).stat().st_size
    path = convert(model, tmp_path, "--precision", "f16")
    assert path.stat().st_size < 0.6 * size
    np.testing.assert_array_equal(warpsight.Model(path).run({"x": 0 * floats(2, 300)})["y"], constants["grid"])
