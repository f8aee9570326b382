"""Runs ONNX's own node tests. Each passes, is refused, or is answered wrongly. As a script, it prints the counts."""

import collections
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
from command import BUILD
from onnx import numpy_helper
import subprocess

import warpsight


def load_cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        np.random.seed(0)
        return collect_testcases(None)


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def converted(case, inputs, constant_from, folder):
    """The inputs from `constant_from` on become initializers: the tests feed weights and sizes as inputs."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    for info, value in list(zip(model.graph.input, inputs, strict=True))[constant_from:]:
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), info.name))
    if constant_from == 0:  # A model needs an input.
        model.graph.input.append(onnx.helper.make_tensor_value_info("unused", onnx.TensorProto.FLOAT, [1]))
    onnx.save(model, folder / "case.onnx")
    result = subprocess.run(
        [BUILD / "bin" / "warpsight", "convert", folder / "case.onnx", "-o", folder / "case.wsm"],
        capture_output=True,
        text=True,
    )
    assert result.returncode in (0, 1), f"{case.name}: {result.stderr}"
    return result.stderr if result.returncode else None


def outcome(case, folder, device="cpu"):
    """"passed", "refused" or "wrong", and why."""
    inputs, expected = ([as_array(value) for value in values] for values in case.data_sets[0])
    if not all(isinstance(value, np.ndarray | np.generic) and value.dtype != object for value in inputs):
        return "refused", converted(case, inputs, len(inputs), folder) or "no tensors"
    for constant_from in range(len(inputs), -1, -1):
        reason = converted(case, inputs, constant_from, folder)
        if not reason or not ("constant" in reason or "from the data" in reason or "on the data" in reason):
            break
    if reason:
        return "refused", reason
    feed = {info.name: value for info, value in zip(case.model.graph.input, inputs[:constant_from], strict=False)}
    try:
        model = warpsight.Model(folder / "case.wsm", device=device, precision="f32")
        results = model.run(feed or {"unused": np.zeros(1, np.float32)})
        for actual, wanted in zip(results.values(), expected, strict=True):
            assert actual.shape == np.shape(wanted), f"the shape is {actual.shape}, expected {np.shape(wanted)}"
            np.testing.assert_allclose(actual, np.asarray(wanted).astype(actual.dtype), case.rtol, case.atol)
    except warpsight.Error as error:
        return "refused", str(error)
    except AssertionError as error:
        return "wrong", str(error)
    return "passed", ""


def main():
    counts = collections.defaultdict(collections.Counter)
    with tempfile.TemporaryDirectory() as folder:
        for case in load_cases():
            verdict, why = outcome(case, Path(folder))
            claimed = "operator is not supported" not in why
            op = case.model.graph.node[0].op_type if len(case.model.graph.node) == 1 else "(several nodes)"
            counts[op if claimed else "(others)"][verdict] += 1
            if claimed and verdict != "passed":
                print(verdict, case.name, " ".join(why.split("converted:")[-1].split())[:200])
    for op, count in sorted(counts.items()):
        print(op, dict(count))
    print(sum(counts.values(), collections.Counter()))


if __name__ == "__main__":
    main()
