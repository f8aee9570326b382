"""Builds small ONNX graphs, converts them, and compares us with ONNX Runtime."""

import io
import os
import subprocess
import warnings

import numpy as np
import onnx
import onnxruntime
import torch
from command import BUILD, json_lines
from command import warpsight as command
from onnx import helper, numpy_helper
from safetensors.numpy import save_file
from support import relative_error

import warpsight

node = helper.make_node


def graph(nodes, inputs, outputs=("y",), constants=None, opset=17, domains=()):
    """`inputs` maps names to example arrays, or to shapes of floats in which text stands for an open size."""

    def declared(name, value):
        if isinstance(value, np.ndarray):
            return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, value)

    body = helper.make_graph(
        nodes,
        "test",
        [declared(*item) for item in inputs.items()],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in (constants or {}).items()],
    )
    opsets = [helper.make_opsetid("", opset)] + [helper.make_opsetid(domain, 1) for domain in domains]
    return helper.make_model(body, opset_imports=opsets, ir_version=10)


def exported(module, example, open_axes=(), **options):
    file = io.BytesIO()
    axes = {"x": {axis: f"size{axis}" for axis in open_axes}}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(), (example,), file, input_names=["x"], dynamic_axes=axes, dynamo=False, **options
        )
    return onnx.load_from_string(file.getvalue())


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def convert(model, folder, *arguments, status=0):
    """The .wsm file, or with a status other than 0 what the command printed."""
    onnx.save(model, folder / "model.onnx")
    result = command("convert", folder / "model.onnx", "-o", folder / "model.wsm", *arguments, status=status)
    return result.stderr if status else folder / "model.wsm"


def peer(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


def assert_same(actual, expected, tolerance=1e-4):
    assert actual.shape == expected.shape
    if expected.dtype.kind == "f":
        assert relative_error(actual, expected) <= tolerance
    else:
        np.testing.assert_array_equal(actual, expected)


def assert_matches_peer(model, folder, *feeds, tolerance=1e-4, **options):
    """Returns the .wsm file."""
    path = convert(model, folder)
    ours, theirs = warpsight.Model(path, **{"precision": "f32"} | options), peer(model)
    assert feeds
    for feed in feeds:
        for actual, expected in zip(ours.run(feed).values(), theirs.run(None, feed), strict=True):
            assert_same(actual, expected, tolerance)
    return path


def assert_emulated_matches_peer(model, folder, feed, precision="f32", tolerance=1e-4):
    """On the CUDA path, in the emulator."""
    convert(model, folder)
    session = peer(model)
    expected = dict(zip((output.name for output in session.get_outputs()), session.run(None, feed), strict=True))
    tensors = {name: np.ascontiguousarray(value) for name, value in (feed | expected).items()}
    save_file(tensors, folder / "case.safetensors", {"precision": precision, "tolerance": str(tolerance)})
    arguments = ["--device=cuda", "--no-skip", "--test-case=the model in WARPSIGHT_CASE*"]
    environment = os.environ | {"WARPSIGHT_CASE": str(folder)}
    result = subprocess.run(
        [BUILD / "bin" / "warpsight-simt-tests", *arguments], capture_output=True, text=True, env=environment
    )
    assert result.returncode == 0 and "1 passed" in result.stdout, result.stdout + result.stderr


def layers(path):
    """The model's operators, without its constants."""
    (summary,) = json_lines("inspect", path)
    return [layer for layer in summary["nodes"] if layer["op"] != "constant"]
