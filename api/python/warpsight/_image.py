import os

import numpy as np
from numpy.typing import NDArray

from ._native import c_path, ffi, lib, result_of


def load_image(path: str | os.PathLike[str]) -> NDArray[np.uint8]:
    """An image file as upright RGB, [height, width, 3]."""
    with ffi.gc(result_of("ws_image*", lib.ws_image_load, c_path(path)), lib.ws_image_free) as image:
        pixels = np.frombuffer(ffi.buffer(image.pixels, image.height * image.row_bytes), np.uint8)
        return pixels.reshape(image.height, image.width, 3).copy()
