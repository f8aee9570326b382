from collections.abc import Callable, Iterator

import torch
import torchvision
from torch.fx.experimental.optimization import fuse
from torch.nn import functional

from . import Case, Contender, onnx_runtime
from .retrieval import crow_pool


def network(case: Case) -> torch.nn.Module:
    """In f32, with the case's weights, and batch norms folded."""
    is_vgg = case.params["is_vgg"]
    with torch.device("meta"):
        model = torchvision.models.vgg16() if is_vgg else torchvision.models.resnet50()
    weights = {
        name.removeprefix("weights."): value for name, value in case.tensors.items() if name.startswith("weights.")
    }
    model.load_state_dict(weights, strict=False, assign=True)
    layers = model.features if is_vgg else torch.nn.Sequential(*list(model.children())[:-2])
    return fuse(layers.eval(), inplace=True).requires_grad_(False)


def dtype_of(case: Case) -> torch.dtype:
    return (torch.float32, torch.float16, torch.bfloat16)[case.integer("dtype")]


def eager_and_compiled(
    case: Case, model: Callable[[torch.Tensor], torch.Tensor], image: torch.Tensor, tolerance: float | None = None
) -> Iterator[Contender]:
    yield Contender("PyTorch", lambda: model(image), case.tensors["output"], tolerance)
    if case.use_compiler:
        torch.compiler.reset()
        compiled = torch.compile(model, options={"freezing": True})
        yield Contender("torch.compile", torch.no_grad()(lambda: compiled(image)), case.tensors["output"], tolerance)


def trunk(case: Case) -> Iterator[Contender]:
    model, image, dtype = network(case), case.tensors["input"], dtype_of(case)
    if dtype == torch.float32 and not case.on_gpu:
        yield Contender("ONNX Runtime", onnx_runtime.exported(model, image), case.tensors["output"])
    model.to(dtype=dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
    yield from eager_and_compiled(case, model, image.to(dtype=dtype, memory_format=torch.channels_last))


class Describer(torch.nn.Module):
    def __init__(self, case: Case) -> None:
        super().__init__()
        self.dtype = dtype_of(case)
        self.trunk = network(case).to(dtype=self.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        device = case.tensors["input"].device
        self.mean = torch.tensor([0.485, 0.456, 0.406], device=device) * 255
        self.deviation = torch.tensor([0.229, 0.224, 0.225], device=device) * 255

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        image = ((pixels - self.mean) / self.deviation).to(self.dtype).permute(0, 3, 1, 2)
        return functional.normalize(crow_pool(self.trunk(image).permute(0, 2, 3, 1)))


def describe(case: Case) -> Iterator[Contender]:
    yield from eager_and_compiled(case, Describer(case), case.tensors["input"], 0.1 if case.on_gpu else 1e-3)
