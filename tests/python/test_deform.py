import inspect
import random

import pytest
import torch
import torchvision
from support import DEVICES, relative_error

import warpsight
from warpsight.torch import DeformConv2d, _deform, deform_conv2d

on_each_device = pytest.mark.parametrize("device", DEVICES)


def seeded_case(seed):
    """Tensors and settings. Offsets are multiples of 1/64, so that positions are the same in f32 and f64."""
    pick, generator = random.Random(seed), torch.Generator().manual_seed(seed)
    groups = pick.choice([1, 1, 2, 3, 8, 40])
    channels, outputs = (groups * pick.choice([1, 1, 3, 5] if groups > 3 else [1, 3, 7, 16, 37]) for _ in range(2))
    offset_groups = pick.choice([n for n in (1, 2, 3, 4, 5) if channels % n == 0])
    kernel, stride, dilation = ([pick.randint(1, most) for _ in range(2)] for most in (3, 3, 2))
    padding, size = [pick.randint(0, 2) for _ in range(2)], [pick.randint(5, 12) for _ in range(2)]
    out = [(size[i] + 2 * padding[i] - dilation[i] * (kernel[i] - 1) - 1) // stride[i] + 1 for i in range(2)]
    batch, samples = pick.randint(1, 3), offset_groups * kernel[0] * kernel[1]

    def normal(*sizes):
        return torch.randn(sizes, generator=generator)

    tensors = {
        "input": normal(batch, channels, *size),
        "offset": (normal(batch, 2 * samples, *out) * pick.choice([0, 1, 2, 8]) * 64).round() / 64,
        "weight": normal(outputs, channels // groups, *kernel),
    }
    tensors["offset"].view(-1)[5::17] *= 1000
    if seed % 3:
        tensors["mask"] = normal(batch, samples, *out)
    if seed % 4:
        tensors["bias"] = normal(outputs)
    return tensors, {"stride": stride, "padding": padding, "dilation": dilation}


def results(function, tensors, settings):
    """The output, and the gradient of each tensor."""
    leaves = {name: tensor.detach().requires_grad_() for name, tensor in tensors.items()}
    output = function(**leaves, **settings)
    pull = torch.randn(output.shape, generator=torch.Generator().manual_seed(0)).bfloat16().to(output)
    return dict(zip(["output", *leaves], [output, *torch.autograd.grad(output, [*leaves.values()], pull)], strict=True))


def assert_like_torchvision(ours, tensors, settings, tolerance):
    exact = {name: tensor.cpu().double().contiguous() for name, tensor in tensors.items()}
    for name, expected in results(torchvision.ops.deform_conv2d, exact, settings).items():
        assert relative_error(ours[name], expected) <= tolerance, name


def moved(tensors, *arguments):
    return {name: tensor.to(*arguments) for name, tensor in tensors.items()}


def channels_last(tensor):
    return tensor.contiguous(memory_format=torch.channels_last) if tensor.dim() == 4 else tensor


def test_the_signature_is_torchvisions():
    def described(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    assert described(deform_conv2d) == described(torchvision.ops.deform_conv2d)
    assert described(DeformConv2d)[:8] == described(torchvision.ops.DeformConv2d)


@on_each_device
@pytest.mark.parametrize("seed", range(60))
def test_values_and_gradients_are_torchvisions(device, seed):
    tensors, settings = seeded_case(seed)
    given = {name: channels_last(t) if seed % 5 < 2 else t for name, t in moved(tensors, device).items()}
    assert_like_torchvision(results(deform_conv2d, given, settings), tensors, settings, 2e-5)


@on_each_device
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 2**-9), (torch.bfloat16, 2**-6)])
@pytest.mark.parametrize("seed", range(6))
def test_half_precision(device, dtype, tolerance, seed):
    """Two units in the last place: samples or their gradients are rounded once, and then the result."""
    tensors, settings = seeded_case(seed)
    tensors = moved(tensors, device, dtype)
    ours = results(deform_conv2d, tensors, settings)
    assert {result.dtype for result in ours.values()} == {dtype}
    assert_like_torchvision(ours, tensors, settings, tolerance)


@on_each_device
def test_results_follow_the_inputs_layout_and_slices_add_up(device, monkeypatch):
    tensors, settings = seeded_case(1)
    tensors = {n: torch.cat([t, t.flip(3)]) if n in ("input", "offset", "mask") else t for n, t in tensors.items()}
    tensors = moved(tensors, device)
    monkeypatch.setitem(_deform._SLICE_BYTES, device, 1)
    for layout in (torch.contiguous_format, torch.channels_last):
        ours = results(deform_conv2d, tensors | {"input": tensors["input"].contiguous(memory_format=layout)}, settings)
        assert ours["output"].is_contiguous(memory_format=layout) and ours["input"].is_contiguous(memory_format=layout)
        assert_like_torchvision(ours, tensors, settings, 2e-5)


@on_each_device
def test_each_gradient_alone_repeats_bit_for_bit_in_deterministic_mode(device):
    tensors, settings = seeded_case(1)
    tensors = moved(tensors, device)
    leaves = {name: tensor.clone().requires_grad_() for name, tensor in tensors.items()}
    deform_conv2d(**leaves, **settings).sum().backward()
    torch.use_deterministic_algorithms(True)
    try:
        for name, tensor in tensors.items():
            alone = tensor.clone().requires_grad_()
            deform_conv2d(**tensors | {name: alone}, **settings).sum().backward()
            assert torch.equal(alone.grad, leaves[name].grad)
    finally:
        torch.use_deterministic_algorithms(False)


@on_each_device
def test_an_empty_batch(device):
    shapes = {
        "input": (0, 2, 5, 5),
        "offset": (0, 18, 3, 3),
        "mask": (0, 9, 3, 3),
        "weight": (1, 2, 3, 3),
        "bias": (1,),
    }
    ours = results(deform_conv2d, {name: torch.ones(shape, device=device) for name, shape in shapes.items()}, {})
    assert ours["output"].shape == (0, 1, 3, 3)
    assert ours["weight"].eq(0).all() and ours["bias"].eq(0).all()


@on_each_device
@pytest.mark.parametrize("seed", [0, 1])
def test_it_is_a_well_formed_operator(device, seed):
    tensors, settings = seeded_case(seed)
    leaves = {name: (channels_last(t) if seed else t).to(device).requires_grad_() for name, t in tensors.items()}
    arguments = [leaves.get(name) for name in ("input", "offset", "mask", "weight", "bias")]
    torch.library.opcheck(torch.ops.warpsight.deform_conv2d, (*arguments, *settings.values()))


@on_each_device
def test_it_compiles_whole_for_any_size(device):
    tensors, settings = seeded_case(1)
    compiled = torch.compile(deform_conv2d, backend="aot_eager", fullgraph=True, dynamic=True)
    assert_like_torchvision(results(compiled, moved(tensors, device), settings), tensors, settings, 2e-5)


@on_each_device
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-5), (torch.bfloat16, 2**-6)])
def test_under_autocast_the_input_sets_the_type(device, dtype, tolerance):
    tensors, settings = seeded_case(1)
    tensors = moved(tensors | {"input": tensors["input"].to(dtype), "mask": tensors["mask"].bfloat16()}, device)
    with torch.autocast(device, torch.bfloat16):
        ours = results(deform_conv2d, tensors, settings)
    assert ours["output"].dtype == dtype and ours["weight"].dtype == torch.float32
    exact = results(torchvision.ops.deform_conv2d, moved(tensors, "cpu", torch.float64), settings)
    for name, expected in exact.items():
        assert relative_error(ours[name], expected) <= (2**-6 if name == "mask" else tolerance), name


@on_each_device
@pytest.mark.parametrize("modulated", [False, True])
def test_a_new_module_is_a_convolution_whose_branch_learns(device, modulated):
    torch.manual_seed(0)
    module = DeformConv2d(6, 4, 3, 2, 1, groups=2, offset_groups=3, modulated=modulated).to(device)
    x = torch.randn(2, 6, 7, 8, device=device)
    weight = module.weight.double() * (0.5 if modulated else 1)
    dense = torch.nn.functional.conv2d(x.double(), weight, module.bias.double(), 2, 1, 1, 2)
    assert relative_error(module(x), dense) <= 2e-5
    with torch.autocast(device, torch.bfloat16):
        torch.compile(module, backend="aot_eager", fullgraph=True)(x.bfloat16()).float().square().sum().backward()
    assert module.offset_weight.grad.flatten(1).abs().amax(1).gt(0).all()


def test_the_module_stands_in_for_torchvisions():
    torch.manual_seed(0)
    theirs, ours = torchvision.ops.DeformConv2d(4, 6, 3, padding=1), DeformConv2d(4, 6, 3, padding=1)
    torch.nn.init.ones_(ours.offset_weight)
    ours.load_state_dict(theirs.state_dict())
    arguments = torch.randn(2, 4, 5, 5), torch.randn(2, 18, 5, 5), torch.rand(2, 9, 5, 5)
    assert relative_error(ours(*arguments), theirs(*arguments)) <= 2e-5
    assert ours.offset_weight.eq(0).all()
    bare = DeformConv2d(4, 6, 3, branch=False)
    assert bare.state_dict().keys() == theirs.state_dict().keys()
    with pytest.raises(warpsight.Error, match="offset is missing"):
        bare(arguments[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"input": torch.ones(1, 4, 5, 5, device="meta")}, "offset is on cpu, expected the input's device, meta"),
        ({"offset": torch.ones(1, 18, 4, 4)}, r"offset is \[1, 18, 4, 4\], expected \[1, 18, 3, 3\]"),
        ({"offset": torch.ones(2, 18, 3, 3)}, r"offset is \[2, 18, 3, 3\], expected \[1, 18, 3, 3\]"),
        ({"offset": torch.ones(1, 54, 3, 3)}, "offsets has 54 channels, expected 18 times a divisor"),
        ({"mask": torch.ones(1, 18, 3, 3)}, r"mask is \[1, 18, 3, 3\], expected \[1, 9, 3, 3\]"),
        ({"weight": torch.ones(2, 3, 3, 3)}, "input has 4 channels, expected a multiple of the weight's 3"),
        ({"weight": torch.ones(3, 2, 3, 3)}, "groups is 2, expected a divisor of the 3 outputs"),
        ({"bias": torch.ones(3)}, r"bias is f32 \[3\], expected f32 \[2\]"),
        ({"input": torch.ones(1, 4, 5, 5).double()}, "input is torch.float64"),
        ({"input": torch.ones(4, 5, 5)}, "expected four dimensions"),
        ({"input": torch.ones(1, 4, 2, 5)}, "expected at least the kernel's reach"),
        ({"stride": 0}, "stride is 0"),
    ],
)
def test_refusals_name_the_cause(change, message):
    good = {"input": torch.ones(1, 4, 5, 5), "offset": torch.ones(1, 18, 3, 3), "weight": torch.ones(2, 4, 3, 3)}
    with pytest.raises(warpsight.Error, match=message):
        deform_conv2d(**good | change)
