"""Reading text with the starter model, as a user would."""

import random
from difflib import SequenceMatcher

import numpy as np
import pytest
from command import BUILD, json_lines, photo, refusal
from command import warpsight as command
from PIL import Image, ImageDraw, ImageFont

import warpsight

STARTER, SIGNS = BUILD.parent / "models" / "fots-small.wsm", BUILD.parent / "tools" / "demo" / "signs.jpg"
WORDS = ("the", "river", "under", "bridge", "market", "garden", "station", "window", "and", "morning", "paper", "house")


@pytest.fixture(scope="module")
def starter():
    return warpsight.Model(STARTER)


def written(size, *items):
    """Each item is a text, its top left corner and its font's size."""
    image = Image.new("RGB", size, (240, 238, 230))
    for text, corner, height in items:
        ImageDraw.Draw(image).text(corner, text, (20, 20, 30), ImageFont.truetype("DejaVuSans.ttf", height))
    return image


def texts(words):
    return [word.text for word in words]


def test_the_command_reads_and_draws_the_demo_picture(tmp_path):
    (result,) = json_lines("spot", STARTER, SIGNS, "--draw", tmp_path / "new" / "folder")
    found = {word["text"]: word for word in result["words"]}
    assert {"Corner", "Bakery", "EXIT", "Station", "Road", "SALE", "morning"} <= set(found)
    assert np.allclose(np.reshape(found["EXIT"]["quad"], (4, 2)).mean(0), (1100, 120), atol=8)
    assert "Corner Bakery" in command("spot", STARTER, SIGNS).stdout
    before, after = (np.asarray(Image.open(p), int) for p in (SIGNS, tmp_path / "new" / "folder" / "signs-words.jpg"))
    changed = np.abs(after - before).max(2) > 60
    assert changed[60:180, 1000:1200].mean() > 0.03
    assert not changed[650:, :100].any()


def test_no_text_and_tiny_images(starter):
    for image in (photo(1, 640, 480), Image.new("L", (1, 1)), Image.new("P", (3000, 1)), np.zeros((9, 9, 4), np.uint8)):
        assert starter.spot(image) == []
    with pytest.raises(warpsight.Error, match="expected uint8"):
        starter.spot(np.zeros((9, 9, 3)))


def test_a_page_of_2000_words_in_order(starter):
    words = random.Random(1).choices(WORDS, k=2000)
    lines = [(" ".join(words[25 * row : 25 * row + 25]), (20, 20 + 32 * row), 24) for row in range(80)]
    found = starter.spot(written((2400, 2600), *lines))
    right = SequenceMatcher(None, words, texts(found), autojunk=False).get_matching_blocks()
    assert sum(block.size for block in right) >= 1960
    assert len(found) <= 2020
    assert found[-1].line == 79


def test_small_and_huge_lettering_in_a_large_image(starter):
    items = [("small", (60, 30), 18), ("international", (1940, 100), 40), ("OPEN", (1500, 250), 520)]
    assert texts(starter.spot(written((4200, 900), *items))) == ["small", "international", "OPEN"]


def test_tiny_print_is_read_again_enlarged(starter):
    words = random.Random(2).choices(WORDS, k=60)
    image = written(
        (420, 110), *((" ".join(words[10 * row : 10 * row + 10]), (8, 8 + 15 * row), 10) for row in range(6))
    )
    right = [len(words) * SequenceMatcher(None, words, texts(starter.spot(image, scales=s))).ratio() for s in ([], [1])]
    assert right[0] >= 54
    assert right[0] > right[1]


def test_lexicons(starter, tmp_path):
    image = written((520, 90), ("Statoin window 2048", (20, 24), 36))
    assert texts(starter.spot(image)) == ["Statoin", "window", "2048"]
    image = written((520, 90), ("Stat1on window 2048", (20, 24), 36))
    found = starter.spot(image, lexicon=["STATION", "WINDOW", "door"], scales=(1, 0.75))
    assert [(word.text, word.in_lexicon) for word in found] == [("STATION", True), ("WINDOW", True), ("2048", False)]
    image.save(tmp_path / "sign.PNG")
    (tmp_path / "voc_sign.txt").write_bytes("WINDOW\r\n\r\ncafé\r\n".encode("utf-8-sig"))
    for lexicon in (tmp_path, tmp_path / "voc_sign.txt"):
        result = command("spot", STARTER, tmp_path, "--lexicon", lexicon)
        assert " WINDOW 2048" in result.stdout
        assert "1 of 2 words" in result.stderr
    assert "neither voc_signs.txt" in refusal("spot", STARTER, SIGNS, "--lexicon", tmp_path)
    assert "not UTF-8" in refusal("spot", STARTER, SIGNS, "--lexicon", SIGNS)


def test_eval_runs_the_model_as_spot_does(tmp_path):
    (result,) = json_lines("spot", STARTER, SIGNS)
    lines = [",".join(map(str, [*word["quad"], word["text"]])) for word in result["words"]]
    (tmp_path / "gt_signs.txt").write_text("\n".join([*lines, "0,0,9,0,9,9,0,9,unseen"]))
    (scores,) = json_lines("eval", "icdar", tmp_path, "--model", STARTER, "--images", SIGNS)
    assert (scores["end_to_end"]["precision"], scores["end_to_end"]["recall"]) == (1, len(lines) / (len(lines) + 1))
