import pytest
from command import photo, warpsight
from networks import seeded_network
from safetensors.torch import save_file


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "resnet18.safetensors"
    save_file(seeded_network("resnet18").state_dict(), path)
    return path


@pytest.fixture(scope="session")
def model(weights):
    path = weights.with_suffix(".wsm")
    warpsight("convert", weights, "--net", "resnet18", "-o", path)
    return path


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    for seed in range(5):
        photo(seed).save(folder / f"{seed}.png")
    return folder
