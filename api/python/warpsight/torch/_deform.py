import math
from collections.abc import Sequence
from typing import Any

import torch

from .._native import Error, ffi, lib, options
from ._call import c_tensor, enqueue, is_channels_last, scratch_bytes

Tensor = torch.Tensor
_FLOATS = (torch.float32, torch.float16, torch.bfloat16)
# A batch that is not channels last is converted in slices of this size, so that no whole copy of it is ever held.
_SLICE_BYTES = {"cpu": 16 << 20, "cuda": 64 << 20}


def _empty_map(like: Tensor, sizes: Sequence[int]) -> Tensor:
    layout = torch.channels_last if is_channels_last(like) else torch.contiguous_format
    return torch.empty(sizes, dtype=like.dtype, device=like.device, memory_format=layout)


class _Tensors:
    """A ws_deform_conv_tensors, with everything that it points to."""

    def __init__(self, *tensors: Tensor | None) -> None:
        self.tensors = tensors
        self.fields = [ffi.NULL if tensor is None else c_tensor(tensor) for tensor in tensors]
        self.struct = ffi.new("ws_deform_conv_tensors*", self.fields)


class _Slices:
    """Takes a batch a slice at a time to and from channels last, through buffers that every slice uses again."""

    def __init__(self, input: Tensor) -> None:
        batch = step = max(len(input), 1)
        if len(input) > 0 and not is_channels_last(input):
            step = max(_SLICE_BYTES[input.device.type] // (input[0].numel() * input.element_size()), 1)
        self.parts = [slice(first, first + step) for first in range(0, batch, step)]
        self._device = input.device
        self._buffers: dict[str, Tensor] = {}
        self._pending: list[tuple[Tensor, Tensor]] = []

    def _staged(self, name: str, tensor: Tensor) -> Tensor:
        view = tensor.permute(0, 2, 3, 1)
        if view.is_contiguous():
            return view
        if name not in self._buffers:
            self._buffers[name] = tensor.new_empty(view.shape)
        return self._buffers[name][: len(view)]

    def read(self, name: str, tensor: Tensor | None, part: slice, spare: Tensor | None = None) -> Tensor | None:
        """`spare`, a result like `tensor` that is written only after the kernel, is the buffer till then."""
        if tensor is None:
            return None
        source = tensor[part]
        view = source.permute(0, 2, 3, 1)
        if view.is_contiguous():
            return view
        if spare is not None and not spare[part].permute(0, 2, 3, 1).is_contiguous():
            staged = spare[part].view(view.shape)
        else:
            staged = self._staged(name, source)
        if not source.is_contiguous():
            return staged.copy_(view)
        enqueue(lib.ws_to_channels_last_enqueue, source, staged)
        return staged

    def write(self, name: str, result: Tensor | None, part: slice) -> Tensor | None:
        if result is None:
            return None
        staged = self._staged(name, result[part])
        if staged.data_ptr() != result[part].data_ptr():
            self._pending.append((staged, result[part]))
        return staged

    def run(self, measure: Any, function: Any, inputs: _Tensors, settings: Any, *arguments: Any) -> None:
        """Calls a kernel, and then moves what it wrote into the results."""
        if "scratch" not in self._buffers:  # The first slice is the largest. Scratch for each would fragment the heap.
            size = scratch_bytes(measure, self._device, inputs.struct, settings)
            self._buffers["scratch"] = torch.empty(size, dtype=torch.uint8, device=self._device)
        enqueue(function, inputs.struct, settings, *arguments, scratch=self._buffers["scratch"])
        while self._pending:
            enqueue(lib.ws_to_channels_first_enqueue, *self._pending.pop())


def _options(input: Tensor, weight: Tensor, stride: list[int], padding: list[int], dilation: list[int]) -> Any:
    groups = input.shape[1] // weight.shape[1]
    return options("ws_deform_conv_options", strides=stride, dilations=dilation, pads=[*padding] * 2, groups=groups)


@torch.library.custom_op("warpsight::deform_conv2d", mutates_args=())
def _forward(
    input: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
) -> Tensor:
    output = _forward_result(input, offset, mask, weight)
    settings = _options(input, weight, stride, padding, dilation)
    slices, parameters = _Slices(input), (weight.contiguous(), None if bias is None else bias.contiguous())
    for part in slices.parts:
        maps = slices.read("input", input, part), slices.read("offset", offset, part), slices.read("mask", mask, part)
        inputs, staged = _Tensors(*maps, *parameters), slices.write("output", output, part)
        measure, kernel = lib.ws_deform_conv_forward_scratch_bytes, lib.ws_deform_conv_forward_enqueue
        slices.run(measure, kernel, inputs, settings, staged)
    return output


def _forward_result(input: Tensor, offset: Tensor, mask: Tensor | None, weight: Tensor, *_: Any) -> Tensor:
    return _empty_map(input, (input.shape[0], weight.shape[0], *offset.shape[2:]))


@torch.library.custom_op("warpsight::deform_conv2d_backward", mutates_args=())
def _backward(
    gradient: Tensor,
    input: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    weight: Tensor,
    wanted: list[bool],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
) -> list[Tensor]:
    """The wanted gradients of input, offset, mask, weight and bias. The last two are f32."""
    results = _all_gradients(input, offset, mask, weight, wanted)
    settings = _options(input, weight, stride, padding, dilation)
    slices, weight = _Slices(input), weight.contiguous()
    maps = list(zip(("input", "offset", "mask"), (input, offset, mask), results[:3], strict=True))
    totals = results[3:]
    addends = [None if total is None or len(slices.parts) == 1 else torch.empty_like(total) for total in totals]
    for part in slices.parts:
        inputs = _Tensors(*(slices.read(name, tensor, part, result) for name, tensor, result in maps), weight)
        staged = (slices.write(f"{name} gradient", result, part) for name, _, result in maps)
        targets = _Tensors(*staged, *(addends if part.start > 0 else totals))
        pulled = slices.read("output gradient", gradient, part)
        measure, kernel = lib.ws_deform_conv_backward_scratch_bytes, lib.ws_deform_conv_backward_enqueue
        slices.run(measure, kernel, inputs, settings, pulled, targets.struct)
        for total, addend in zip(totals, addends, strict=True):
            if total is not None and addend is not None and part.start > 0:
                total.add_(addend)
    return [result for result in results if result is not None]


def _all_gradients(
    input: Tensor, offset: Tensor, mask: Tensor | None, weight: Tensor, wanted: list[bool]
) -> list[Tensor | None]:
    maps = zip((input, offset, mask), wanted[:3], strict=True)
    sums = zip((weight.shape, weight.shape[:1]), wanted[3:], strict=True)
    return [
        *(_empty_map(tensor, tensor.shape) if want and tensor is not None else None for tensor, want in maps),
        *(weight.new_empty(sizes, dtype=torch.float32) if want else None for sizes, want in sums),
    ]


def _backward_result(gradient: Tensor, *arguments: Any) -> list[Tensor]:
    return [result for result in _all_gradients(*arguments[:5]) if result is not None]


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:4])
    ctx.window = inputs[5:]


def _differentiate(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    """Autograd itself narrows the f32 gradients of 16-bit parameters."""
    wanted = list(ctx.needs_input_grad[:5])
    results = iter(_backward(gradient, *ctx.saved_tensors, wanted, *ctx.window))
    return *(next(results) if want else None for want in wanted), None, None, None


_forward.register_fake(_forward_result)
_backward.register_fake(_backward_result)
_forward.register_autograd(_differentiate, setup_context=_save)


def _pair(name: str, value: int | Sequence[int], least: int) -> tuple[int, int]:
    if getattr(value, "ndim", None) is not None:  # From NumPy.
        value = value.tolist()  # type: ignore[union-attr]
    values = tuple(value) if isinstance(value, Sequence) else (value, value)
    if len(values) != 2 or min(values) < least:
        raise Error(f"{name} is {value}, expected one or two integers of at least {least}")
    return values[0], values[1]


def _check(input: Tensor, offset: Tensor, weight: Tensor, bias: Tensor | None, mask: Tensor | None) -> None:
    for name, tensor in (("input", input), ("offset", offset), ("weight", weight), ("bias", bias), ("mask", mask)):
        if tensor is None:
            continue
        if tensor.device != input.device:
            raise Error(f"{name} is on {tensor.device}, expected the input's device, {input.device}")
        if tensor.dtype not in _FLOATS:
            raise Error(f"{name} is {tensor.dtype}, expected float32, float16 or bfloat16")
        if name != "bias" and (tensor.dim() != 4 or 0 in tensor.shape[1:]):
            raise Error(f"{name} is {list(tensor.shape)}, expected four dimensions, the last three not empty")
    if input.shape[1] % weight.shape[1] != 0:
        raise Error(f"input has {input.shape[1]} channels, expected a multiple of the weight's {weight.shape[1]}")


def _check_maps(offset: Tensor, mask: Tensor | None, batch: int, sizes: list[int]) -> None:
    for name, tensor, channels in (("offset", offset, offset.shape[1]), ("mask", mask, offset.shape[1] // 2)):
        if tensor is not None and list(tensor.shape) != [batch, channels, *sizes]:
            raise Error(f"{name} is {list(tensor.shape)}, expected {[batch, channels, *sizes]}")


def deform_conv2d(
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = (1, 1),
    padding: int | Sequence[int] = (0, 0),
    dilation: int | Sequence[int] = (1, 1),
    mask: Tensor | None = None,
) -> Tensor:
    """Deformable convolution, as `torchvision.ops.deform_conv2d`: v2 with a mask, and v1 without.

    It runs in the input's type and gives that type, under autocast too; the other tensors may stay f32. Positions are
    always f32, and every gradient repeats bit for bit.
    """
    _check(input, offset, weight, bias, mask)
    steps, pads, gaps = _pair("stride", stride, 1), _pair("padding", padding, 0), _pair("dilation", dilation, 1)
    reach = [gaps[i] * (weight.shape[2 + i] - 1) + 1 for i in range(2)]
    sizes = [(input.shape[2 + i] + 2 * pads[i] - reach[i]) // steps[i] + 1 for i in range(2)]
    if sizes[0] < 1 or sizes[1] < 1:
        raise Error(f"input is {list(input.shape)}, expected at least the kernel's reach of {reach} after padding")
    _check_maps(offset, mask, input.shape[0], sizes)
    if offset.dtype != input.dtype or (mask is not None and mask.dtype != input.dtype):
        offset, mask = offset.float(), None if mask is None else mask.float()
    if weight.dtype != input.dtype:
        weight = weight.float()
    if bias is not None and bias.dtype != input.dtype:
        bias = bias.float()
    result: Tensor = _forward(input, offset, mask, weight, bias, list(steps), list(pads), list(gaps))
    return result


class DeformConv2d(torch.nn.Module):
    """`torchvision.ops.DeformConv2d`, which can also predict its own offsets.

    `module(input)` takes them from a branch: a dense convolution with the same window, which starts at zero. With
    `modulated`, the sigmoid of the branch's last third is the mask, and so starts at one half.
    `module(input, offset, mask)` leaves the branch unused; `branch=False` leaves it out. A state dict without a branch,
    such as torchvision's, loads with a branch of zeros.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int | Sequence[int],
        stride: int | Sequence[int] = 1,
        padding: int | Sequence[int] = 0,
        dilation: int | Sequence[int] = 1,
        groups: int = 1,
        bias: bool = True,
        *,
        offset_groups: int = 1,
        modulated: bool = False,
        branch: bool = True,
    ) -> None:
        super().__init__()
        if groups < 1 or in_channels % groups != 0 or out_channels % groups != 0:
            raise Error(f"groups is {groups}, expected a divisor of {in_channels} inputs and {out_channels} outputs")
        if offset_groups < 1 or in_channels % offset_groups != 0:
            raise Error(f"offset_groups is {offset_groups}, expected a divisor of the {in_channels} inputs")
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size, self.stride = _pair("kernel_size", kernel_size, 1), _pair("stride", stride, 1)
        self.padding, self.dilation = _pair("padding", padding, 0), _pair("dilation", dilation, 1)
        self.offset_groups, self.modulated = offset_groups, modulated

        def parameter(present: bool, *sizes: int) -> torch.nn.Parameter | None:
            return torch.nn.Parameter(torch.empty(sizes)) if present else None

        predicted = (3 if modulated else 2) * offset_groups * math.prod(self.kernel_size)
        self.weight = torch.nn.Parameter(torch.empty(out_channels, in_channels // groups, *self.kernel_size))
        self.bias = parameter(bias, out_channels)
        # Not a Conv2d, which a model's usual loop over its convolutions would fill with random values.
        self.offset_weight = parameter(branch, predicted, in_channels, *self.kernel_size)
        self.offset_bias = parameter(branch, predicted)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        torch.nn.init.kaiming_uniform_(self.weight, a=math.sqrt(5))
        if self.bias is not None:
            bound = 1 / math.sqrt(self.weight[0].numel())
            torch.nn.init.uniform_(self.bias, -bound, bound)
        for parameter in self._branch().values():
            torch.nn.init.zeros_(parameter)

    def forward(self, input: Tensor, offset: Tensor | None = None, mask: Tensor | None = None) -> Tensor:
        window = self.stride, self.padding, self.dilation
        if offset is None:
            if self.offset_weight is None or mask is not None:
                raise Error("offset is missing, expected it from a caller that gives a mask or sets branch=False")
            offset = torch.nn.functional.conv2d(input, self.offset_weight, self.offset_bias, *window)
            if self.modulated:
                split = offset.shape[1] // 3 * 2
                offset, mask = offset[:, :split], offset[:, split:].sigmoid()
        return deform_conv2d(input, offset, self.weight, self.bias, *window, mask)

    def extra_repr(self) -> str:
        names = "kernel_size", "stride", "padding", "dilation", "groups", "offset_groups", "modulated"
        settings = ", ".join(f"{name}={getattr(self, name)}" for name in names)
        present = f"bias={self.bias is not None}, branch={self.offset_weight is not None}"
        return f"{self.in_channels}, {self.out_channels}, {settings}, {present}"

    def _branch(self) -> dict[str, torch.nn.Parameter]:
        return {name: value for name, value in self.named_parameters(recurse=False) if name.startswith("offset_")}

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *arguments: Any) -> None:
        branch = self._branch()
        if prefix + "weight" in state_dict and not any(prefix + name in state_dict for name in branch):
            weight = state_dict[prefix + "weight"]
            state_dict = state_dict | {prefix + name: weight.new_zeros(value.shape) for name, value in branch.items()}
        super()._load_from_state_dict(state_dict, prefix, *arguments)
