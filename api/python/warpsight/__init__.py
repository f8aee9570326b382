"""Vision models that sample by position. The operators for PyTorch are in `warpsight.torch`."""

from . import _native
from ._detect import DetectedObject
from ._image import load_image
from ._model import Model
from ._native import Error
from ._spot import Lexicon, Word

__all__ = ["DetectedObject", "Error", "Lexicon", "Model", "Word", "load_image"]
__version__ = _native.text(_native.lib.ws_version())
