"""`warpsight eval icdar` on results worked by hand."""

import json

import pytest
from command import json_lines, refusal


def quad(left, top, right, bottom):
    return [left, top, right, top, right, bottom, left, bottom]


def lines(words):
    return "".join(",".join(map(str, [*box, text])) + "\r\n" for box, text in words)


TRUTH = [
    (quad(0, 0, 100, 20), "Café!"),
    (quad(0, 30, 100, 50), "1,000"),
    (quad(0, 60, 100, 80), "John's"),
    (quad(0, 90, 100, 110), "missed"),
    (quad(200, 0, 300, 100), "###"),
]
FOUND = [
    (quad(0, 0, 90, 20), "CAFÉ"),
    (quad(0, 0, 100, 20), "Café!"),  # The word is taken already.
    (quad(0, 30, 100, 50), "1,000"),  # Not a word to word spotting, which ignores it.
    (quad(0, 60, 100, 80), "john"),  # Right only for word spotting.
    (quad(0, 90, 50, 110), "missed"),  # An IoU of exactly a half.
    (quad(190, 0, 220, 20), "ignored"),
    (quad(170, 0, 220, 20), "mostly outside"),
]
EXPECTED = {"detection": (3, 6, 4), "end_to_end": (2, 6, 4), "word_spotting": (2, 5, 3)}


@pytest.fixture
def truth(tmp_path):
    (tmp_path / "gt").mkdir()
    (tmp_path / "gt" / "gt_img_1.txt").write_bytes((lines(TRUTH) + "\r\n").encode("utf-8-sig"))
    (tmp_path / "gt" / "gt_img_2.txt").write_text("")
    return tmp_path / "gt"


def counts(scores):
    return {task: tuple(scores[task][key] for key in ("correct", "found", "truths")) for task in EXPECTED}


def test_both_kinds_of_results(truth, tmp_path):
    (tmp_path / "res_img_1.txt").write_bytes(lines(FOUND).encode())
    (scores,) = json_lines("eval", "icdar", truth, "--results", tmp_path)
    assert (counts(scores), scores["images"]) == (EXPECTED, 2)
    assert [scores["detection"][key] for key in ("precision", "recall", "f")] == [0.5, 0.75, 0.6]
    words = [{"text": text, "quad": box} for box, text in FOUND]
    (tmp_path / "found.jsonl").write_text(json.dumps({"image": "photos/img_1.JPG", "words": words}))
    assert counts(json_lines("eval", "icdar", truth, "--results", tmp_path / "found.jsonl")[0]) == EXPECTED


def test_bad_files_are_named(truth, tmp_path):
    def message(name, text):
        (tmp_path / name).write_text(text)
        return refusal("eval", "icdar", truth, "--results", tmp_path / name if name.endswith("jsonl") else tmp_path)

    assert "line 1: expected a line of `warpsight spot --json`" in message("a.jsonl", '{"image": "img_1.jpg"}')
    assert "no gt_img_3.txt" in message("a.jsonl", '{"image": "img_3.jpg", "words": []}')
    assert 'res_img_1.txt: line 2: "word" is not a coordinate' in message("res_img_1.txt", "\n1,2,3,4,word")
    assert "--help" in refusal("eval", "icdar", truth, status=2)
