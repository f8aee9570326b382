import re

import numpy as np
import pytest
import torch
import torchvision
from command import BUILD, json_lines, photo, refusal
from networks import seeded_network, trunk_of
from PIL import Image
from safetensors.torch import load_file, save_file
from support import DEVICES, crow_pool, relative_error

import warpsight

DEMO = BUILD / "demo"


def convert(state, name, folder):
    save_file(state, folder / "weights.safetensors")
    return json_lines("convert", folder / "weights.safetensors", "--net", name, "-o", folder / "model.wsm")[0]


def check_descriptors(model, trunk, paths, device, folder):
    normalize = torchvision.transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    images = [normalize(torchvision.transforms.functional.to_tensor(Image.open(path).convert("RGB"))) for path in paths]
    expected = torch.nn.functional.normalize(torch.cat([crow_pool(trunk(image[None])) for image in images]))
    for precision, least in (("f32", 0.99999), ("f16", 0.999), ("bf16", 0.999)):
        json_lines("describe", model, *paths, "-o", folder / "d.npy", "--precision", precision, "--device", device)
        assert (np.load(folder / "d.npy") * expected.numpy()).sum(1).min() >= least, precision


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["resnet18", "resnet34", "resnet50", "resnet101", "vgg16"])
def test_features_and_descriptors_match_pytorch(name, device, tmp_path):
    network = seeded_network(name)
    model = convert(network.state_dict(), name, tmp_path)["model"]
    ours = warpsight.Model(model, device, "f32")
    for shape in ((2, 3, 67, 93), (1, 3, 224, 224)):
        image = torch.randn(shape)
        assert relative_error(ours.run({"image": image})["features"], trunk_of(network)(image)) <= 1e-4
    photo(3, 480, 360).save(tmp_path / "photo.png")
    check_descriptors(model, trunk_of(network), [tmp_path / "photo.png"], device, tmp_path)


@pytest.mark.skipif(not (DEMO / "photos").exists(), reason="`make demo` fetches the pretrained weights and the photos")
@pytest.mark.parametrize("device", DEVICES)
def test_pretrained_resnet50_matches_pytorch_on_real_photos(device, tmp_path):
    state = load_file(DEMO / "resnet50.safetensors")
    if "conv1.weight" not in state:
        pytest.skip("the demo fell back to weights that torchvision cannot load")
    network = torchvision.models.resnet50().eval().requires_grad_(False)
    network.load_state_dict(state)
    paths = [DEMO / "photos" / f"{name}.png" for name in ("astronaut", "chelsea", "coffee", "camera")]
    image = torch.from_numpy(warpsight.load_image(paths[1])).permute(2, 0, 1)[None] / 64 - 2
    features = warpsight.Model(DEMO / "resnet50.wsm", device, "f32").run({"image": image})["features"]
    assert relative_error(features, trunk_of(network)(image)) <= 1e-4
    check_descriptors(DEMO / "resnet50.wsm", trunk_of(network), paths, device, tmp_path)


def transformers_name(name):
    kinds = {
        "conv": "convolution",
        "bn": "normalization",
        "downsample.0": "convolution",
        "downsample.1": "normalization",
    }
    name = re.sub(r"^(conv|bn)1", lambda m: f"resnet.embedder.embedder.{kinds[m[1]]}", name)
    name = re.sub(r"^layer(\d)", lambda m: f"resnet.encoder.stages.{int(m[1]) - 1}.layers", name)
    name = re.sub(r"(conv|bn)(\d)", lambda m: f"layer.{int(m[2]) - 1}.{kinds[m[1]]}", name)
    return re.sub(r"downsample\.\d", lambda m: f"shortcut.{kinds[m[0]]}", name).replace("fc.", "classifier.1.")


def test_other_spellings_of_the_same_weights_give_the_same_model(weights, tmp_path):
    state = {name: value.bfloat16().to(value.dtype) for name, value in load_file(weights).items()}
    spellings = [
        state,
        {transformers_name(name): value for name, value in state.items()},
        {f"module.{name}": value.bfloat16() for name, value in state.items()},
    ]
    assert len({convert(spelling, "resnet18", tmp_path)["checksum"] for spelling in spellings}) == 1


def test_wrong_weights_get_one_clear_line(weights, tmp_path):
    def line(source, net="resnet18"):
        return refusal("convert", source, "--net", net, "-o", tmp_path / "model.wsm")

    def changed(**tensors):
        save_file(load_file(weights) | tensors, tmp_path / "changed")
        return line(tmp_path / "changed")

    assert "No such file" in line(tmp_path / "missing")
    assert re.search(
        r"not resnet34 weights \(layer1.2.conv1.weight is missing\); they fit resnet18", line(weights, "resnet34")
    )
    assert "no place for layer1.0.se.fc1.weight" in changed(**{"layer1.0.se.fc1.weight": torch.ones(2)})
    assert "bn1.bias holds NaN" in changed(**{"bn1.bias": torch.full((64,), torch.nan)})
    (tmp_path / "short").write_bytes(weights.read_bytes()[:-100])
    assert "cut short" in line(tmp_path / "short")
    assert not (tmp_path / "model.wsm").exists()
    assert "is not a warpsight model" in refusal("convert", weights, "--net", "resnet18", "-o", weights)


def test_model_takes_arrays_as_they_come(model):
    ours, image = warpsight.Model(model), np.random.default_rng(1).standard_normal((1, 3, 40, 40), np.float32)
    expected = ours.run({"image": image})["features"]
    for form in (
        image.astype(np.float64),
        image.astype(">f4"),
        np.asfortranarray(image),
        torch.from_numpy(image),
        image.tolist(),
    ):
        assert np.array_equal(ours.run({"image": form})["features"], expected)
    for inputs, message in (
        ({"x": image}, "expected .'image'"),
        ({"image": image[0]}, "expected .any, 3"),
        ({"image": image.astype(np.uint8)}, "u8"),
        ({"image": "text"}, "expected numbers"),
    ):
        with pytest.raises(warpsight.Error, match=message):
            ours.run(inputs)
