import json
import os
import signal

import pytest
import torch
from PIL import Image
from tools.train.data import PhotoCache
from tools.train.files import InputError, replacing
from tools.train.loop import Recipe, Settings, train
from tools.train.optimizer import orthogonalised
from tools.train.weights import load_weights, read_weights
from torch import nn


class SquaredError(nn.Module):
    def __init__(self, before_step=lambda step: 1.0):
        super().__init__()
        self.before_step, self.calls = before_step, 0

    def forward(self, model, batch):
        self.calls += 1
        x = batch["x"] * self.before_step(self.calls)
        return {"error": (model(x) - x.flip(1)).square().mean()}


def make_batch(rng):
    return {"x": torch.from_numpy(rng.normal(size=(4, 16, 4, 4))).float()}


def recipe(criterion=None, name="toy"):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(16, 32, 3, padding=1), nn.BatchNorm2d(32), nn.Dropout(0.02), nn.Conv2d(32, 16, 1))
    return Recipe(model, {"net": name}, make_batch, criterion or SquaredError())


def settings(out, steps=12, **others):
    return Settings(out, steps, **{"device": "cpu", "precision": "f32", **others})


def exported(out):
    return read_weights(out / "model.safetensors")[0]


@pytest.mark.parametrize("optimizer", ["muon", "adamw"])
def test_learns(tmp_path, optimizer):
    assert train(recipe(), settings(tmp_path, 100, rate=0.02, optimizer=optimizer))
    last = json.loads((tmp_path / "log.jsonl").read_text().splitlines()[-1])
    assert last["step"] == 100 and last["error"] < 0.15  # It starts above 1.


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_resumes_bit_for_bit(tmp_path, number):
    def stop_at_five(step):
        if step == 5:
            os.kill(os.getpid(), number)
        return 1.0

    train(recipe(), settings(tmp_path / "whole"))
    assert not train(recipe(SquaredError(stop_at_five)), settings(tmp_path / "parts"))
    rest = recipe()
    assert train(rest, settings(tmp_path / "parts", workers=1))
    assert rest.criterion.calls == 7
    torch.testing.assert_close(exported(tmp_path / "parts"), exported(tmp_path / "whole"), rtol=0, atol=0)


def test_a_run_is_lengthened_from_before_its_decay(tmp_path):
    train(recipe(), settings(tmp_path / "long", 18, decay_steps=4))
    train(recipe(), settings(tmp_path / "short", 12, decay_steps=4))
    (tmp_path / "short" / "before-decay.pt").replace(tmp_path / "short" / "checkpoint.pt")
    train(recipe(), settings(tmp_path / "short", 18, decay_steps=4))
    torch.testing.assert_close(exported(tmp_path / "short"), exported(tmp_path / "long"), rtol=0, atol=0)


def test_a_bad_batch_is_left_out_and_many_end_the_run(tmp_path, capsys):
    train(recipe(SquaredError(lambda step: torch.nan if step == 3 else 1.0)), settings(tmp_path / "one"))
    assert "step 3 is left out" in capsys.readouterr().out
    assert all(tensor.isfinite().all() for tensor in exported(tmp_path / "one").values())
    with pytest.raises(InputError, match="diverged at step 10"):
        train(recipe(SquaredError(lambda step: torch.nan)), settings(tmp_path / "all"))


def test_frozen_layers_keep_their_statistics(tmp_path):
    toy = recipe()
    toy.model[1].requires_grad_(False)
    train(toy, settings(tmp_path))
    assert exported(tmp_path)["1.running_var"].eq(1).all()
    with pytest.raises(InputError, match="frozen weights"):
        train(recipe(), settings(tmp_path))


def test_foreign_and_damaged_checkpoints_are_refused(tmp_path):
    train(recipe(), settings(tmp_path, 1))
    with pytest.raises(InputError, match="has net 'toy', not 'other'"):
        train(recipe(name="other"), settings(tmp_path))
    checkpoint = tmp_path / "checkpoint.pt"
    checkpoint.write_bytes(checkpoint.read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        train(recipe(), settings(tmp_path))


def test_weights_of_another_shape_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"weight of shape \[2, 3\], got \[3, 3\]"):
        load_weights(nn.Linear(3, 2), nn.Linear(3, 3).state_dict(), tmp_path)


@pytest.mark.parametrize("shape", [(16, 64), (64, 16)])
def test_orthogonalised_keeps_directions_and_levels_sizes(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    sizes = left.T @ orthogonalised(left * torch.logspace(-2, 0, 16) @ right) @ right.T
    torch.testing.assert_close(sizes, sizes.diag().diag(), rtol=0, atol=1e-3)
    assert ((sizes.diag() > 0.6) & (sizes.diag() < 1.25)).all()


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), replacing(path) as partial:
        partial.write_text("ne")
        raise OSError("full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_cache_drops_the_photo_unused_longest(tmp_path):
    paths = [tmp_path / f"{number}.png" for number in range(3)]
    for path in paths:
        Image.new("RGB", (10, 10)).save(path)
    cache = PhotoCache(600)
    first, second, _, _ = (cache[paths[number]] for number in (0, 1, 0, 2))
    assert cache[paths[0]] is first and cache[paths[1]] is not second
