import math
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from command import photo
from PIL import Image
from tools.train.data import PhotoCache
from tools.train.files import InputError
from tools.train.fots import fonts
from tools.train.fots.__main__ import main
from tools.train.fots.crops import Photos
from tools.train.fots.losses import box_losses, end_losses, mined
from tools.train.fots.model import FORMS, PRINTABLE_ASCII, Fots, Reader, word_crops
from tools.train.fots.synthetic import PAGE, SIGN, STREET, Generator
from tools.train.fots.targets import BACKGROUND, IGNORED, TEXT, Batcher, mark
from tools.train.fots.vocabulary import Vocabulary
from tools.train.fots.words import Word, corners_of, read_folder, read_labels, rotation, shift
from tools.train.weights import read_weights

FONTS = Path("/usr/share/fonts/truetype/dejavu")
needs_fonts = pytest.mark.skipif(not FONTS.is_dir(), reason="needs the package fonts-dejavu-core")
LINES = "100,80,220,80,220,110,100,110,1,000\n10,10,50,10,50,30,10,30,###\n"


@pytest.fixture
def folder(tmp_path):
    """One photo, dark but for its one readable word."""
    folder = tmp_path / "data"
    (folder / "gt").mkdir(parents=True)
    pixels = np.zeros((240, 320, 3), np.uint8)
    pixels[80:110, 100:220] = 255
    Image.fromarray(pixels).save(folder / "a.PNG")
    (folder / "gt" / "gt_a.txt").write_text(LINES)
    return folder


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", " \n\n"])
def test_labels_as_people_save_them(tmp_path, encoding, ending):
    path = tmp_path / "gt_a.txt"
    path.write_bytes(LINES.replace("\n", ending).encode(encoding))
    words = read_labels(path)
    assert [word.text for word in words] == ["1,000", "###"]
    assert words[0].quad.tolist() == [[100, 80], [220, 80], [220, 110], [100, 110]]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"1,2,3,4,word", "expected x1,y1"),
        (b"0,0,9,0,9,x,0,9,word", "eight numbers"),
        (b"0,0,9,0,9,nan,0,9,word", "coordinates in pixels"),
        (b"0,0,9,0,9,9,0,9,", "the word's text"),
        (b"0,0,0,9,9,9,9,0,word", "clockwise"),
        (b"0,0,9,0,9,9,0,9,caf\xe9", "UTF-8"),
    ],
)
def test_a_malformed_label_is_refused_by_name_and_line(tmp_path, line, cause):
    path = tmp_path / "gt_a.txt"
    path.write_bytes(LINES.encode() + line)
    with pytest.raises(InputError, match=rf"gt_a\.txt:3: .*{cause}"):
        read_labels(path)


def test_photos_and_labels_must_pair_up(folder):
    (folder / "gt" / "gt_b.txt").touch()
    with pytest.raises(InputError, match=r"gt_b\.txt: expected a photo"):
        read_folder(folder)
    photo(0).save(folder / "b.jpg")
    assert [len(photo.words) for photo in read_folder(folder)] == [2, 0]
    photo(0).save(folder / "c.jpg")
    with pytest.raises(InputError, match=r"c\.jpg: expected one label file"):
        read_folder(folder)


def marked(word, rim=0.0):
    kinds, geometry = np.zeros((50, 50), np.uint8), np.zeros((50, 50, 6), np.float32)
    mark(word, rim, kinds, geometry)
    return kinds, geometry


def test_a_word_is_shrunk_and_its_band_ignored():
    word = Word(corners_of(22, 22, 122, 62), "word")
    assert marked(word)[0][5:17, 18].tolist() == [BACKGROUND] + [IGNORED] * 3 + [TEXT] * 4 + [IGNORED] * 3 + [
        BACKGROUND
    ]
    assert marked(word, 0.17)[0][5:10, 18].tolist() == [BACKGROUND] * 3 + [IGNORED, TEXT]
    kinds, geometry = marked(Word(word.quad, "###"))
    assert (kinds[6:16, 6:31] == IGNORED).all() and not (kinds == TEXT).any() and not geometry.any()


@pytest.mark.parametrize("angle", [0.0, 0.5, -0.7])
def test_every_text_cell_decodes_to_its_word(angle):
    word = Word(corners_of(-60, -15, 60, 15), "word").through(shift(100, 100) @ rotation(angle))
    kinds, geometry = marked(word)
    assert (kinds == TEXT).sum() > 50
    for y, x in np.argwhere(kinds == TEXT):
        top, bottom, left, right, theta, _ = geometry[y, x]
        u, v = np.array([math.cos(theta), math.sin(theta)]), np.array([-math.sin(theta), math.cos(theta)])
        corners = [-left * u - top * v, right * u - top * v, right * u + bottom * v, -left * u + bottom * v]
        np.testing.assert_allclose(np.array(corners) + 4 * np.array([x, y]), word.quad, atol=1e-3)


def test_box_loss_by_hand():
    truth = torch.tensor([2.0, 2, 5, 5, 0.1, 1])
    loss = box_losses(torch.tensor([1.0, 3, 5, 10]), torch.tensor(0.3), truth)
    assert loss.item() == pytest.approx(math.log(71 / 31) + 10 * (1 - math.cos(0.2)), rel=1e-5)
    loss = end_losses(torch.tensor([1.0, 3, 5, 10]), truth)
    assert loss.item() == pytest.approx(math.exp(-5 / 6) * math.log(1 + 5 / 4), rel=1e-5)


def test_mining_takes_the_hardest_and_some_others_of_each_picture():
    losses = torch.arange(200.0).view(2, 10, 10)
    candidates = losses % 2 == 0
    candidates[1, 1:] = False
    chosen = mined(losses, candidates, 3, 4)
    assert chosen.sum((1, 2)).tolist() == [7, 5] and not (chosen & ~candidates).any()
    assert chosen[0, 9, 4::2].all()


def test_a_word_reads_as_it_would_alone():
    torch.manual_seed(0)
    reader = Reader(8, FORMS["small"], 5).double().eval()
    for unit in reader.convs:
        unit.bn.bias.data.fill_(0.1)
    crops, widths = torch.randn(3, 8, 8, 20, dtype=torch.float64), torch.tensor([20, 1, 7])
    together = reader(crops, widths)
    for word, width in enumerate(widths.tolist()):
        x = crops[word : word + 1, :, :, :width]
        for number, unit in enumerate(reader.convs):
            x = torch.max_pool2d(unit(x), (2, 1)) if number % 2 else unit(x)
        x = x[:, :, 0].permute(2, 0, 1)
        alone = reader.classify(reader.rightward(x)[0] + reader.leftward(x.flip(0))[0].flip(0))
        torch.testing.assert_close(together[:width, word], alone[:, 0])


@pytest.mark.parametrize(("form", "channels"), [("paper", 32), ("rt", 32), ("small", 64)])
def test_forms_share_a_map_of_stride_four(form, channels):
    with torch.device("meta"):
        assert Fots(form).features(torch.empty(2, 3, 64, 96)).shape == (2, channels, 16, 24)


@pytest.mark.parametrize("mosaics", [False, True])
def test_augmented_boxes_still_frame_their_words(folder, mosaics, monkeypatch):
    monkeypatch.setattr("tools.train.fots.camera.recoloured", lambda rng, pixels: pixels)
    batcher = Batcher(Photos(read_folder(folder), PhotoCache(10**6)), None, "01,", mosaics, 12, 0)
    batch = batcher(np.random.default_rng(0))
    brightness = batch["images"][:, ::4, ::4, 0].float()
    assert brightness[batch["kinds"] == TEXT].mean() > 240 and brightness[batch["kinds"] == BACKGROUND].median() < 10
    assert (batch["labels"] == torch.tensor([2, 3, 1, 1, 1])).all()
    crops, widths = word_crops(brightness[:, None], batch["boxes"])
    assert all(crop[0, 2:6, 4 : width - 4].mean() > 230 for crop, width in zip(crops, widths, strict=True))


@needs_fonts
@pytest.mark.parametrize("look", [STREET, SIGN, PAGE])
def test_synthetic_boxes_cover_the_ink(look, monkeypatch):
    monkeypatch.setattr("tools.train.fots.camera.recorded", lambda rng, pixels, noise: pixels)
    monkeypatch.setattr(Generator, "_sheet", lambda self, rng, look, w, h, phrases: np.zeros((h, w, 3), np.uint8))
    generator = Generator(fonts.FontBook([FONTS], "abc12"), Vocabulary("abc12", [["cab", "dab"]]), None)
    for seed in range(4):
        pixels, words = generator.scene(np.random.default_rng(seed), look, 448, 224)
        ink, covered = pixels.max(2).astype(float), np.zeros(pixels.shape[:2], np.uint8)
        for word in words:
            assert set(word.text) <= set("abc12") and len(word.cuts) == len(word.text) + 1
            cv2.fillConvexPoly(covered, (word.quad - 0.5).round().astype(np.int32), 1)
        assert words and ink[covered == 1].sum() > 0.98 * ink.sum()


@needs_fonts
def test_validation_uses_only_fonts_that_training_never_sees(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(fonts, "HELD_OUT", re.compile("DejaVu Serif"))
    seen, unseen = ({font.family for font in fonts.FontBook([FONTS], "ab", held).fonts} for held in (False, True))
    assert unseen == {"DejaVu Serif"} and seen and not seen & unseen
    command = ["synthesize", str(folder), "--out", str(tmp_path / "set"), "--count", "2", "--fonts", str(FONTS)]
    assert main(command) == 0
    assert [len(photo.words) > 3 for photo in read_folder(tmp_path / "set")] == [True, True]
    assert main(command) == 1


@needs_fonts
def test_training_exports_and_another_alphabet_starts_from_it(folder, tmp_path, capsys):
    def run(out, *others):
        common = ["--steps", "1", "--real", "1", "--fonts", FONTS, "--device", "cpu", "--optimizer", "adamw"]
        return main(["train", *map(str, [folder, "--out", tmp_path / out, *common, *others])])

    assert run("first", "--synthetic", "1") == 0
    assert all(f'"{loss}"' in (tmp_path / "first" / "log.jsonl").read_text() for loss in ("score", "box", "ctc"))
    first, metadata = read_weights(tmp_path / "first" / "model.safetensors")
    assert metadata == {"net": "fots", "form": "small", "alphabet": PRINTABLE_ASCII}

    alphabet = tmp_path / "alphabet.txt"
    options = "--synthetic", "0", "--rate", "0", "--init", tmp_path / "first" / "model.safetensors"
    alphabet.write_text("é1\r\n0 1", "utf-8-sig")
    assert run("second", *options, "--alphabet", alphabet) == 1
    assert "outside the alphabet: ','" in capsys.readouterr().err
    alphabet.write_text("é1\r\n0 1,", "utf-8-sig")
    assert run("second", *options, "--alphabet", alphabet) == 0
    second, metadata = read_weights(tmp_path / "second" / "model.safetensors")
    assert metadata["alphabet"] == "é10,"
    rows = [0, *(PRINTABLE_ASCII.index(character) + 1 for character in "10,")]
    assert torch.equal(second["reader.classify.weight"][[0, 2, 3, 4]], first["reader.classify.weight"][rows])
