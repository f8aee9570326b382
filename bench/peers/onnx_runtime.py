"""ONNX Runtime as a peer, on the CPU, with as many threads as PyTorch has."""

import io
import warnings
from collections.abc import Callable

import torch


def session(model: bytes, inputs: dict[str, torch.Tensor]) -> Callable[[], torch.Tensor]:
    import onnxruntime  # Only CPU runs need it.

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    # Its threads would otherwise go on spinning while the next contender is timed.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    runner = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    feed = {name: tensor.contiguous().numpy() for name, tensor in inputs.items()}
    return lambda: torch.from_numpy(runner.run(None, feed)[0])


def exported(module: torch.nn.Module, example: torch.Tensor) -> Callable[[], torch.Tensor]:
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module, (example,), file, input_names=["x"], dynamo=False)  # type: ignore[arg-type]
    return session(file.getvalue(), {"x": example})
