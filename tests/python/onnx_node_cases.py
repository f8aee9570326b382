"""Runs the node tests that the onnx package ships. As a script, it lists those that do not pass."""

import collections
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from command import BUILD
from onnx import numpy_helper

import warpsight

CASES = Path(onnx.__file__).parent / "backend/test/data/node"
MANUAL = BUILD.parent / "docs" / "onnx.md"


def claimed_operators():
    table = MANUAL.read_text().split("## Operators")[1].split("\n## ")[0]
    return {name for row in re.findall(r"^\| (.*?) \|", table, re.MULTILINE) for name in re.findall(r"`(\w+)`", row)}


def operators_in(graph):
    for node in graph.node:
        yield node.domain + node.op_type
        for attribute in node.attribute:
            yield from operators_in(attribute.g)


def claimed_cases():
    claimed = claimed_operators()
    for case in sorted(CASES.iterdir()):
        if claimed.issuperset(operators_in(onnx.load(case / "model.onnx").graph)):
            yield case


def tensors(case, role):
    return [onnx.load_tensor(path) for path in sorted((case / "test_data_set_0").glob(f"{role}_*.pb"))]


def refusal(model, folder):
    onnx.save(model, folder / "case.onnx")
    command = [BUILD / "bin" / "warpsight", "convert", folder / "case.onnx", "-o", folder / "case.wsm"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode in (0, 1), result.stderr
    return result.stderr


def convert(case, folder):
    """The inputs to feed, or why not. The tests also feed weights and sizes, which become initializers here."""
    model = onnx.load(case / "model.onnx")
    if not all(value.type.HasField("tensor_type") for value in model.graph.input):
        return refusal(model, folder)
    inputs = tensors(case, "input")
    for value, tensor in zip(model.graph.input, inputs, strict=True):
        tensor.name = value.name
    while inputs:
        reason = refusal(model, folder)
        if not re.search("constant|(from|on) the data", reason.partition("converted:")[2]):
            return reason or {tensor.name: numpy_helper.to_array(tensor) for tensor in inputs}
        model.graph.initializer.append(inputs.pop())
    model.graph.input.append(onnx.helper.make_tensor_value_info("unused", onnx.TensorProto.FLOAT, [1]))
    return refusal(model, folder) or {"unused": np.zeros(1, np.float32)}


def outcome(case, folder, device="cpu"):
    """Passed, refused or wrong; and why."""
    feed = convert(case, folder)
    if isinstance(feed, str):
        return "refused", feed
    try:
        results = warpsight.Model(folder / "case.wsm", device=device, precision="f32").run(feed)
        for actual, tensor in zip(results.values(), tensors(case, "output"), strict=True):
            expected = numpy_helper.to_array(tensor)
            assert actual.shape == expected.shape, f"the shape is {actual.shape}, expected {expected.shape}"
            np.testing.assert_allclose(actual, expected.astype(actual.dtype), rtol=1e-3, atol=1e-7)  # ONNX's own.
    except warpsight.Error as error:
        return "refused", str(error)
    except AssertionError as error:
        return "wrong", str(error)
    return "passed", ""


def main():
    counts = collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        for case in claimed_cases():
            verdict, why = outcome(case, Path(folder))
            counts[verdict] += 1
            if verdict != "passed":
                print(verdict, case.name, " ".join(why.split("converted:")[-1].split())[:200])
    print(dict(counts))


if __name__ == "__main__":
    main()
