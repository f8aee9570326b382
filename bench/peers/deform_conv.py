from collections.abc import Iterator

import torch
import torchvision

from . import Case, Contender, onnx_runtime


def onnx_model(weight: torch.Tensor, bias: torch.Tensor, inputs: dict[str, torch.Tensor]) -> bytes:
    from onnx import TensorProto, helper, numpy_helper

    graph = helper.make_graph(
        [helper.make_node("DeformConv", ["input", "weight", "offsets", "bias", "mask"], ["y"], pads=[1] * 4)],
        "deform_conv",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, list(value.shape)) for name, value in inputs.items()],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(weight.numpy(), "weight"), numpy_helper.from_array(bias.numpy(), "bias")],
    )
    return bytes(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9).SerializeToString()
    )


def deform_conv(case: Case) -> Iterator[Contender]:
    inputs = {name: case.nchw(name).contiguous() for name in ("input", "offsets", "mask")}  # The peers' own layout.
    weight, bias, expected = case.tensors["weight"], case.tensors["bias"], case.nchw("output")
    yield Contender(
        "torchvision",
        lambda: torchvision.ops.deform_conv2d(
            inputs["input"], inputs["offsets"], weight, bias, padding=1, mask=inputs["mask"]
        ),
        expected,
        tolerance=0.2 if case.on_gpu else None,  # In f16 it rounds positions to f16 too.
    )
    if not case.on_gpu:
        yield Contender("ONNX Runtime", onnx_runtime.session(onnx_model(weight, bias, inputs), inputs), expected)
