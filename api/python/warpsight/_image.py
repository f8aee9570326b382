import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._native import Error, c_path, ffi, lib, result_of

_FORMATS = {(): lib.WS_GREY, (1,): lib.WS_GREY, (3,): lib.WS_RGB}

ImageLike = ArrayLike | os.PathLike[str]


def load_image(path: str | os.PathLike[str]) -> NDArray[np.uint8]:
    """An image file as upright RGB, [height, width, 3]."""
    with ffi.gc(result_of("ws_image*", lib.ws_image_load, c_path(path)), lib.ws_image_free) as image:
        pixels = np.frombuffer(ffi.buffer(image.pixels, image.height * image.row_bytes), np.uint8)
        return pixels.reshape(image.height, image.width, 3).copy()


def _over_white(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    colours, alpha = pixels[..., :3].astype(np.uint16), pixels[..., 3:]
    return np.asarray(255 - ((255 - colours) * alpha + 127) // 255, np.uint8)


def _pillow_pixels(image: Any) -> NDArray[np.uint8]:
    """As its file would give them."""
    from PIL import ImageOps  # Whoever has such an image has Pillow.

    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip.
        return np.asarray(np.clip(image, 0, 65535) >> 8, np.uint8)
    return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))


def pixels_of(image: ImageLike) -> NDArray[np.uint8]:
    if isinstance(image, str | os.PathLike):
        return load_image(image)
    pixels = np.ascontiguousarray(_pillow_pixels(image) if hasattr(image, "getexif") else image)
    if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in [*_FORMATS, (4,)]:
        raise Error(f"the image is {pixels.dtype} {list(pixels.shape)}, expected uint8 [height, width, 1, 3 or 4]")
    return _over_white(pixels) if pixels.shape[2:] == (4,) else pixels


def c_images(images: Sequence[NDArray[np.uint8]]) -> Any:
    """An array of ws_image. The caller keeps the pixels alive."""
    rows = [(ffi.from_buffer("uint8_t[]", a), a.shape[1], a.shape[0], 0, _FORMATS[a.shape[2:]]) for a in images]
    return ffi.new("ws_image[]", rows)
