"""Trains FOTS on a folder in ICDAR 2015's format, or writes such a folder of synthetic text."""

import argparse
import sys
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from ..command import run_command, run_training
from ..data import PhotoCache
from ..files import PHOTO_SUFFIXES, InputError, files_under, read_lines, replacing
from ..loop import Recipe, Settings, at_least
from ..weights import load_weights, read_weights
from .crops import Photos
from .fonts import FontBook
from .losses import Criterion
from .model import FORMS, PRINTABLE_ASCII, Fots
from .synthetic import VALIDATION, Generator
from .targets import Batcher
from .vocabulary import Vocabulary, system_word_lists
from .words import UNREADABLE, Photo, label_lines, read_folder

_VALIDATION_SIZE = 640, 480


def _read_alphabet(path: Path) -> str:
    text = unicodedata.normalize("NFC", "".join(read_lines(path)))
    alphabet = "".join(dict.fromkeys(character for character in text if not character.isspace()))
    if not alphabet:
        raise InputError(f"{path}: expected the characters to be read, found none")
    return alphabet


def _generator(
    options: argparse.Namespace, alphabet: str, photos: Photos, texts: list[str], held_out: bool
) -> Generator:
    lists = [" ".join(read_lines(path)).split() for path in options.words] or system_word_lists()
    if not lists:
        print("no word list: install scowl, or name --words; synthetic text is random meanwhile", file=sys.stderr)
    fonts = FontBook(options.fonts or [Path("/usr/share/fonts")], alphabet, held_out)
    print(f"{len(fonts.fonts)} fonts of {len({font.family for font in fonts.fonts})} families")
    return Generator(fonts, Vocabulary(alphabet, [*lists, texts]), photos.backdrop)


def _starting_model(options: argparse.Namespace) -> Fots:
    tensors, metadata = read_weights(options.init) if options.init else ({}, {})
    whole = metadata.get("net") == "fots"
    known = metadata["alphabet"] if whole else PRINTABLE_ASCII
    torch.manual_seed(options.seed)
    model = Fots(
        options.form or metadata.get("form", "small"), _read_alphabet(options.alphabet) if options.alphabet else known
    )
    if whole:
        # Characters that both alphabets have keep what was learnt of them.
        rows = torch.tensor([0] + [known.find(character) + 1 or -1 for character in model.alphabet])
        for name, fresh in model.reader.classify.state_dict(prefix="reader.classify.").items():
            if name in tensors and tensors[name].shape[1:] == fresh.shape[1:]:
                fresh[rows >= 0] = tensors[name][rows[rows >= 0]].to(fresh.dtype)
                tensors[name] = fresh
        load_weights(model, tensors, options.init)
    elif options.init:
        load_weights(model.trunk, tensors, options.init)
    if options.init:  # A trained stem has little to learn, and its backward pass is slow.
        model.trunk.conv1.requires_grad_(False)
        model.trunk.bn1.requires_grad_(False)
    return model


def _check_alphabet(texts: list[str], alphabet: str) -> None:
    known = set(alphabet)
    unread = [text for text in texts if not known.issuperset(text)]
    if unread:
        missing = Counter(character for text in unread for character in text if character not in known)
        problem = f"{len(unread)} of {len(texts)} words have characters outside the alphabet: "
        problem += " ".join(repr(character) for character, _ in missing.most_common(20))
        if len(unread) > 0.1 * len(texts):
            raise InputError(f"{problem}; list all characters in a file and name it with --alphabet")
        print(f"{problem}; they train the detector only", file=sys.stderr)


def _train(options: argparse.Namespace) -> int:
    if options.real + options.synthetic == 0:
        raise InputError("--real and --synthetic are both 0, so a batch would be empty")
    labelled = [photo for folder in options.folders for photo in read_folder(folder)]
    texts = [word.text for photo in labelled for word in photo.words if word.text != UNREADABLE]
    print(f"{len(labelled)} photos with {len(texts)} readable words")
    model = _starting_model(options)
    _check_alphabet(texts, model.alphabet)
    cache = PhotoCache(int(options.cache_gb * 1e9))
    for photo in labelled:  # A damaged photo must not end the run hours from now.
        cache[photo.path]
    photos, mosaics = Photos(labelled, cache), options.crops == "mosaic"
    generator = _generator(options, model.alphabet, photos, texts, False) if options.synthetic else None
    batcher = Batcher(photos, generator, model.alphabet, mosaics, options.real, options.synthetic)
    return run_training(Recipe(model, model.metadata(), batcher, Criterion(model, mosaics)), options)


def _synthesize(options: argparse.Namespace) -> int:
    if options.out.exists() and any(options.out.iterdir()):
        raise InputError(f"{options.out}: expected a new or empty folder")
    alphabet = _read_alphabet(options.alphabet) if options.alphabet else PRINTABLE_ASCII
    if files_under(options.backgrounds, {".txt"}):
        backgrounds = read_folder(options.backgrounds)
    else:
        backgrounds = [Photo(path, []) for path in files_under(options.backgrounds, PHOTO_SUFFIXES)]
    if not backgrounds:
        raise InputError(f"{options.backgrounds}: expected photos, found none")
    generator = _generator(options, alphabet, Photos(backgrounds, PhotoCache(10**9)), [], True)
    (options.out / "gt").mkdir(parents=True)
    (options.out / "images").mkdir()
    for number in range(1, options.count + 1):
        # The third number keeps these pictures apart from every training step's.
        pixels, words = generator.scene(np.random.default_rng([options.seed, number, 1]), VALIDATION, *_VALIDATION_SIZE)
        with replacing(options.out / "images" / f"img_{number}.png") as partial:
            Image.fromarray(pixels).save(partial, "PNG", compress_level=1)
        with replacing(options.out / "gt" / f"gt_img_{number}.txt") as partial:
            partial.write_text(label_lines(words), "utf-8")
    print(f"wrote {options.count} pictures and their labels under {options.out}")
    return 0


def _parser() -> argparse.ArgumentParser:
    text = argparse.ArgumentParser(add_help=False)
    add = text.add_argument
    add("--alphabet", type=Path, help="text file of the characters to read (that of --init, or printable ASCII)")
    add("--fonts", type=Path, action="append", default=[], help="folder of fonts; repeatable (/usr/share/fonts)")
    add("--words", type=Path, action="append", default=[], help="text file to draw words from; repeatable (scowl)")
    parser = argparse.ArgumentParser(prog="python -m tools.train.fots", description=__doc__)
    commands = parser.add_subparsers(required=True)

    training = commands.add_parser("train", parents=[text], help="train, or resume, and export")
    training.set_defaults(run=_train)
    add = training.add_argument
    add("folders", type=Path, nargs="+", help="photos NAME.jpg and labels gt_NAME.txt, at any depth")
    add("--init", type=Path, help="safetensors of an ImageNet ResNet, or of an earlier run (random weights)")
    add("--form", choices=list(FORMS), help="(that of --init, or small)")
    add("--crops", choices=["mosaic", "paper"], default="mosaic", help="dense 448x224, or 640x640 (%(default)s)")
    add("--real", type=at_least(0), default=2, help="pictures in a batch that are cut from the photos (%(default)s)")
    add("--synthetic", type=at_least(0), default=2, help="synthetic pictures in a batch (%(default)s)")
    add("--cache-gb", type=at_least(0.0), default=4.0, help="memory for decoded photos (%(default)s)")
    Settings.add_options(training, steps=15000)

    synthesis = commands.add_parser("synthesize", parents=[text], help="write a validation set in held-out fonts")
    synthesis.set_defaults(run=_synthesize)
    add = synthesis.add_argument
    add("backgrounds", type=Path, help="photos without text, or with labels so that their text can be painted out")
    add("--out", type=Path, required=True, help="new folder for images/ and gt/")
    add("--count", type=at_least(1), default=100, help="pictures (%(default)s)")
    add("--seed", type=at_least(0), default=0, help="(%(default)s)")
    return parser


def main(arguments: list[str] | None = None) -> int:
    return run_command(_parser(), arguments)


if __name__ == "__main__":
    sys.exit(main())
