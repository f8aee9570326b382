import struct
import zlib

import numpy as np
import pytest
from command import photo
from PIL import Image, ImageOps

import warpsight
from warpsight._image import pixels_of


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["photo.JPG", "photo.png"])
def test_photos_come_out_upright(orientation, name, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    photo(2, 75, 43).save(tmp_path / name, exif=exif, subsampling=0, quality=95)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / name)), int)
    # JPEG decoders round differently.
    assert np.abs(warpsight.load_image(tmp_path / name) - expected).max() <= (3 if name.endswith("JPG") else 0)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("L", "png"), ("P", "png"), ("1", "png"), ("RGBA", "png"), ("RGB", "bmp"), ("P", "gif")],
)
def test_lossless_forms_decode_exactly(mode, suffix, tmp_path):
    image = photo(1, 37, 21).convert(mode)
    image.save(tmp_path / f"photo.{suffix}")
    assert np.array_equal(warpsight.load_image(tmp_path / f"photo.{suffix}"), image.convert("RGB"))


def test_transparency_is_laid_over_white(tmp_path):
    Image.fromarray(np.array([[[0, 0, 0, 0], [0, 100, 255, 51]]], np.uint8)).save(tmp_path / "logo.png")
    assert warpsight.load_image(tmp_path / "logo.png").tolist() == [[[255, 255, 255], [204, 224, 255]]]


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "gif"])
def test_a_file_cut_short_is_refused(suffix, tmp_path):
    path = tmp_path / f"photo.{suffix}"
    photo(4).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(warpsight.Error, match="cut short"):
        warpsight.load_image(path)


def test_a_jpeg_that_ends_early_shows_nothing_of_other_photos(tmp_path):
    photo(4).save(whole := tmp_path / "whole.jpg", restart_marker_rows=1)
    (tmp_path / "cut.jpg").write_bytes(whole.read_bytes()[: whole.stat().st_size // 2] + b"\xff\xd9")
    first = warpsight.load_image(tmp_path / "cut.jpg")
    warpsight.load_image(whole)
    assert np.array_equal(warpsight.load_image(tmp_path / "cut.jpg"), first)
    assert len(np.unique(first[-8:].reshape(-1, 3), axis=0)) == 1


def test_other_refusals_name_the_cause(tmp_path):
    header = b"IHDR" + struct.pack(">IIBBBBB", 17000, 17000, 8, 0, 0, 0, 0)
    huge = b"\x89PNG\r\n\x1a\n\0\0\0\x0d" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\1IDAT"
    for contents, message in (
        (b"", "empty"),
        (b"P6 1 1 65535\n", "PNM"),
        (b"<html>", "not a readable"),
        (b"\0\0\0\x18ftypheic", "HEIF"),
        (huge, "17000x17000"),
    ):
        (tmp_path / "photo.jpg").write_bytes(contents)
        with pytest.raises(warpsight.Error, match=message):
            warpsight.load_image(tmp_path / "photo.jpg")


@pytest.mark.parametrize("form", ["rotated", "transparent", "16 bits", "palette"])
def test_a_pillow_image_gives_the_pixels_of_its_file(tmp_path, form):
    random, exif = np.random.default_rng(0), Image.Exif()
    exif[0x0112] = 6 if form == "rotated" else 1
    colours = Image.fromarray(random.integers(0, 256, (5, 7, 4), np.uint8))
    image = {
        "rotated": colours.convert("RGB"),
        "transparent": colours,
        "16 bits": Image.fromarray(random.integers(0, 65536, (5, 7), np.uint16)),
        "palette": colours.quantize(8),
    }[form]
    image.save(tmp_path / "image.png", exif=exif)
    expected = warpsight.load_image(tmp_path / "image.png")
    actual = np.atleast_3d(pixels_of(Image.open(tmp_path / "image.png")))
    assert actual.shape[:2] == expected.shape[:2]
    assert np.abs(actual.astype(int) - expected).max() <= 1
