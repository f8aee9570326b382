import json
import subprocess
from pathlib import Path

import numpy as np
from PIL import Image

BUILD = Path(__file__).resolve().parents[2] / "build"


def warpsight(*arguments, status=0, **options):
    result = subprocess.run(
        [BUILD / "bin" / "warpsight", *map(str, arguments)], capture_output=True, text=True, errors="replace", **options
    )
    assert result.returncode == status, result.stderr
    return result


def json_lines(*arguments, **options):
    return [json.loads(line) for line in warpsight(*arguments, "--json", **options).stdout.splitlines()]


def refusal(*arguments, status=1, **options):
    """The one line that a failing command prints."""
    result = warpsight(*arguments, status=status, **options)
    (line,) = result.stderr.splitlines()
    assert not result.stdout
    return line


def photo(seed, width=160, height=120):
    random = np.random.default_rng(seed)
    coarse = random.integers(0, random.integers(100, 256, 3), (3 + 2 * seed, 9, 3)).astype(np.uint8)
    return Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)
