import html.parser
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from command import BUILD, json_lines, photo, refusal, warpsight
from PIL import Image
from safetensors import safe_open


def build_index(model, *images):
    index = Path(images[0]).parent / "index"
    warpsight("index", "build", *images, "--model", model, "--method", "crow", "-o", index)
    return index


def best_names(*arguments, **options):
    return [Path(result["hits"][0]["image"]).name for result in json_lines("search", *arguments, **options)]


def test_five_photos_are_found_from_other_views_and_other_folders(model, photos, tmp_path):
    warpsight("index", "build", "photos", "photos/../photos/1.png", "--model", model, "-o", "index", cwd=tmp_path)
    photo(3, 200, 140).save(tmp_path / "query.jpg")
    (result,) = json_lines("search", tmp_path / "index", tmp_path / "query.jpg")
    assert result["query"] == str(tmp_path / "query.jpg")
    assert len(result["hits"]) == 5
    assert result["hits"][0]["image"] == str(photos / "3.png")
    assert sorted(scores := [hit["score"] for hit in result["hits"]], reverse=True) == scores
    assert best_names(tmp_path / "index", photos, "--expand", "global", "--top", 1) == [f"{i}.png" for i in range(5)]


def test_a_box_searches_for_its_part_of_the_upright_photo(model, photos, tmp_path):
    index, pair = build_index(model, photos), Image.new("RGB", (320, 120))
    pair.paste(photo(1), (0, 0))
    pair.paste(photo(4), (160, 0))
    exif = Image.Exif()
    exif[0x0112] = 6
    pair.transpose(Image.Transpose.ROTATE_90).save(query := tmp_path / "pair.png", exif=exif)
    for box, name in (("-5,0,160,120", "1.png"), ("159.6,0,999,120", "4.png")):
        assert json_lines("search", index, f"--box={box}", query)[0]["hits"][0] == {
            "image": str(photos / name),
            "score": pytest.approx(1, abs=1e-3),
        }
    assert "holds no pixel of the 320x120 image" in refusal("search", index, query, "--box", "400,0,500,50")


def test_a_bad_photo_is_reported_and_skipped(model, photos, tmp_path):
    (photos / "2.png").write_text("not a photo")
    result = warpsight("index", "build", photos, "--model", model, "-o", tmp_path / "index")
    assert result.stderr.splitlines() == [
        f"warpsight: skipped: {photos}/2.png: not a readable JPEG, PNG, BMP or GIF image"
    ]
    assert "4 of 5" in result.stdout
    rows = json_lines("describe", model, photos, "-o", tmp_path / "d.npy", status=1)
    assert rows[2] == {"image": str(photos / "3.png"), "row": 2}
    assert np.load(tmp_path / "d.npy").shape == (4, 512)
    assert "not a readable" in refusal("search", tmp_path / "index", photos / "2.png")


def test_a_failed_build_leaves_the_old_index(model, photos, tmp_path):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    index = build_index(model, photos)
    before = {path.name: path.read_bytes() for path in index.iterdir()}
    assert "cannot open" in refusal("index", "build", photos / "0.png", "typo", "--model", model, "-o", index)
    assert "cannot write" in refusal(
        "index", "build", photos / "0.png", photos / "1.png", "--model", model, "-o", index, preexec_fn=small_disk
    )
    assert {path.name: path.read_bytes() for path in index.iterdir()} == before


def test_folders_as_people_keep_them_and_names_stay_text(model, photos, tmp_path):
    (photos / "été 写真").mkdir()
    (photos / "0.png").rename(photos / "été 写真" / "A.PNG")
    (photos / "1.png").rename(photos / (markup := '"><script>x & y.png'))
    (photos / "2.png").rename(photos / os.fsdecode(b"latin\xe9\x1b[2J.png"))
    (photos / "loop").symlink_to(photos)
    (photos / "._3.png").write_text("resource fork")
    (photos / "notes.txt").write_text("notes")
    index = build_index(model, photos)
    assert sorted(best_names(index, photos)) == [markup, "3.png", "4.png", "A.PNG", "latin\ufffd\x1b[2J.png"]
    (photos / "4.png").unlink()
    result = warpsight("search", index, photos, "--html", tmp_path / "page.html")
    assert not result.stderr
    assert "\x1b" not in result.stdout

    tags, text, parser = [], [], html.parser.HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), text.append
    parser.feed((tmp_path / "page.html").read_text(errors="replace"))
    assert "script" not in tags
    assert f" {markup}" in text
    assert (tags.count("figure"), tags.count("svg")) == (24, 20)


def test_an_output_never_replaces_a_file_of_another_kind(model, photos, tmp_path):
    index, victim = build_index(model, photos), photos / "0.png"
    before = victim.read_bytes()
    assert "is not a .npy file" in refusal("describe", model, "-o", *sorted(photos.iterdir()))
    assert "is not an HTML page" in refusal("search", index, "--html", victim, photos / "1.png")
    assert victim.read_bytes() == before
    for _ in range(2):
        warpsight("describe", model, victim, "-o", tmp_path / "d.npy")
        warpsight("search", index, victim, "--html", tmp_path / "page.html")


def test_an_index_knows_its_model(weights, model, photos, tmp_path):
    index = build_index(shutil.copy(model, tmp_path / "first.wsm"), photos)
    (tmp_path / "first.wsm").unlink()
    assert "say where it is with --model" in refusal("search", index, photos)
    assert best_names(index, photos / "1.png", "--model", model) == ["1.png"]
    warpsight("convert", weights, "--net", "resnet18", "--max-side", 100, "-o", tmp_path / "first.wsm")
    assert "built with another model" in refusal("search", index, photos)


def test_run_writes_outputs_layers_and_a_profile(model, tmp_path):
    def run(array, *options):
        np.save(tmp_path / "x.npy", array)
        lines = json_lines("run", "--input", f"image={tmp_path}/x.npy", model, "-o", tmp_path / "out", *options)
        return np.load(tmp_path / "out" / "features.npy"), lines

    image = np.random.default_rng(1).standard_normal((2, 3, 40, 70)).astype(np.float16)
    features, lines = run(image, "--profile", "--dump-layers")
    assert features.shape == (2, 512, 2, 3)
    assert np.load(tmp_path / "out" / "stem.npy").shape == (2, 64, 20, 35)
    assert sum("milliseconds" in line for line in lines) == sum("file" in line for line in lines) == 21
    for form in (image.astype(np.float32), np.asfortranarray(image.astype(np.float64))):
        assert np.array_equal(run(form)[0], features)
    assert "has no input x; it takes image" in refusal("run", model, "--input", f"x={tmp_path}/x.npy", "-o", tmp_path)
    (tmp_path / "x.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-1])
    assert "cut short" in refusal("run", model, "--input", f"image={tmp_path}/x.npy", "-o", tmp_path)


def test_a_model_is_a_safetensors_file_and_damage_is_noticed(weights, model, tmp_path):
    with safe_open(model, "pt") as file:
        assert file.metadata()["checksum"] == json_lines("inspect", model)[0]["checksum"]
    assert "resnet18: 21 layers" in warpsight("inspect", model).stdout
    assert "`warpsight convert` makes one" in refusal("inspect", weights)
    damaged = bytearray(model.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    (tmp_path / "damaged.wsm").write_bytes(damaged)
    assert "damaged.wsm: it is damaged" in refusal("inspect", tmp_path / "damaged.wsm")


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_asking_for_a_missing_gpu(model, photos, tmp_path):
    assert "no GPU" in refusal("describe", model, photos, "-o", tmp_path / "d.npy", "--device", "cuda")


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["search"],
        ["inspect", "m", "--device", "gpu"],
        ["search", "i", "q", "--top", "0"],
        ["search", "i", "q", "--box", "1,2"],
        ["convert", "a.safetensors", "-o", "b"],
    ],
)
def test_wrong_usage_has_status_two(arguments):
    assert "--help" in refusal(*arguments, status=2)


def test_the_c_example(model, photos, tmp_path):
    command = [BUILD / "bin" / "example-search", model, tmp_path / "index", *sorted(photos.iterdir())]
    assert subprocess.check_output(command, text=True).splitlines()[0] == f"1.000 {photos}/0.png"
