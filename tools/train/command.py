"""What the recipes' commands have in common. Both functions return an exit status."""

import argparse
import sys

import warpsight

from .files import InputError
from .loop import Recipe, Settings, train


def run_training(recipe: Recipe, options: argparse.Namespace) -> int:
    if not train(recipe, Settings.from_options(options)):
        print("stopped and saved; the same command goes on from here", file=sys.stderr)
        return 130
    print(f"wrote {options.out / 'model.safetensors'}")
    return 0


def run_command(parser: argparse.ArgumentParser, arguments: list[str] | None) -> int:
    """Calls the function that the parser leaves in `run`. A user's mistake gets one line, not a traceback."""
    options = parser.parse_args(arguments)
    try:
        status: int = options.run(options)
    except (InputError, OSError, warpsight.Error) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return status
