"""Trains R-FCN or Faster R-CNN on boxes in VOC's or COCO's format, or DeepLab on masks."""

import argparse
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from ..command import run_command, run_training
from ..data import PhotoCache
from ..detection.augment import Augmentation
from ..detection.box_set import BoxSet, read_samples
from ..detection.boxes import fitted_sizes
from ..detection.mask_set import MaskSet, read_pairs
from ..files import InputError
from ..loop import Recipe, Settings, at_least
from ..weights import load_weights, read_weights
from .losses import DetectorCriterion, SegmentationCriterion
from .model import NETS, DeepLab, Design, Detector, build
from .trunk import FORMS


def _starting_model(design: Design, init: Path | None, seed: int) -> Detector | DeepLab:
    torch.manual_seed(seed)
    model = build(design)
    if init is None:
        return model
    tensors, metadata = read_weights(init)
    fresh = model.state_dict()
    if metadata.get("net") in NETS:
        before = Design.from_metadata(metadata)
        if before.form != design.form:
            raise InputError(f"{init} has the form {before.form}, not {design.form}; add --form {before.form}")
        renewed = ["rpn.scores", "rpn.boxes"] if before.anchors != design.anchors else []
        if before.net != design.net:
            renewed += ["head."]
        elif before.classes != design.classes:
            renewed += ["head.score", "head.boxes"]
        if (before.net == "deeplab") != (design.net == "deeplab"):
            renewed += ["rpn.", *(key for key in fresh if ".offset_" in key)]
    else:
        tensors = {f"trunk.{key}": tensor for key, tensor in tensors.items()}
        renewed = ["rpn.", "head.", *["trunk.layer4."] * FORMS[design.form].narrow]
    if spare := [key for key in tensors if key.startswith("trunk.layer3.") and key not in fresh]:
        raise InputError(f"{init} has a tensor {spare[0]}, so it is not the ResNet of --form {design.form}")
    new = {key for key in fresh if key.startswith(tuple(renewed)) or ("offset" in key and key not in tensors)}
    load_weights(model, tensors | {key: fresh[key] for key in new}, init)
    for early in model.trunk.conv1, model.trunk.bn1, model.trunk.stages[0]:  # As in the paper.
        early.requires_grad_(False)
    return model


def _recipe(options: argparse.Namespace) -> Recipe:
    long_side = options.long_side or options.short_side * 5 // 3
    design = Design(options.net, (), options.form, not options.plain, options.short_side, long_side)
    cache = PhotoCache(int(options.cache_gb * 1e9))
    data: BoxSet | MaskSet
    criterion: torch.nn.Module
    if options.net == "deeplab":
        if options.binary and len(options.classes) not in (0, 2):
            raise InputError(f"--binary expects two --classes, got {len(options.classes)}")
        pairs = read_pairs(options.data, options.split, options.images, options.masks)
        data, criterion = MaskSet(pairs, options.classes, options.binary, cache), SegmentationCriterion()
    else:
        data = BoxSet(read_samples(options.data, options.split, options.images), cache)
        criterion = DetectorCriterion(options.rois, options.hardest)
        design = replace(design, nms=options.nms)
        if options.anchors == "fitted":
            design = replace(design, anchors=tuple(fitted_sizes(*data.sizes(design.scale), len(design.anchors))))
    print(data.summary(), flush=True)
    design = replace(design, classes=data.classes)
    augmentation = Augmentation(options.crop or options.short_side, design.scale, options.zoom, options.flips)
    model = _starting_model(design, options.init, options.seed)
    return Recipe(model, design.metadata(), partial(data.batch, augmentation, options.batch), criterion)


def _names(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if "" in names or len(set(names)) != len(names) or not 2 <= len(names) <= 255:
        raise argparse.ArgumentTypeError(f"expected 2 to 255 different names with commas between them, got {text!r}")
    return names


def _share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"expected 0 to 1, got {text}")
    return float(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m tools.train.deformable", description=__doc__)
    parser.set_defaults(run=lambda options: run_training(_recipe(options), options))
    commands = parser.add_subparsers(dest="net", required=True)
    for net in NETS:
        command = commands.add_parser(net, help="train, or resume, and export")
        add = command.add_argument
        if net == "deeplab":
            add("data", type=Path, help="folder with images/ and masks/, or VOC's")
            add("--masks", type=Path, help="folder of NAME.png or NAME_mask.png, if it is another")
            add("--classes", type=_names, default=[], help="names of the values 0, 1, ... with commas (their numbers)")
            add("--binary", action="store_true", help="every value but 0 is class 1")
        else:
            add("data", type=Path, help="VOC or COCO folder, or COCO's JSON file")
            add("--anchors", choices=["fitted", "paper"], default="fitted", help="nine sizes (fitted to the boxes)")
            add("--rois", type=at_least(1), default=64, help="that the head learns from in a crop (%(default)s)")
            add("--hardest", action="store_true", help="take the RoIs of highest loss, not random ones")
            add("--nms", type=_share, default=Design.nms, help="IoU at which detections suppress others (%(default)s)")
        add("--images", type=Path, help="folder of the photos, if it is another")
        add("--split", help="name of the split to train on, or a file that lists its photos (train, or else all)")
        add("--init", type=Path, help="safetensors of an ImageNet ResNet, or of an earlier run (random weights)")
        add("--form", choices=list(FORMS), default="small", help="(%(default)s)")
        add("--plain", action="store_true", help="no deformable convolution or pooling")
        add("--short-side", type=at_least(32), default=384, help="to which photos are resized (%(default)s)")
        add("--long-side", type=at_least(32), help="at most, after resizing (5/3 of the short side)")
        add("--crop", type=at_least(32), help="side of the squares that are trained on (the short side)")
        add("--batch", type=at_least(1), default=4, help="crops in a step (%(default)s)")
        add("--zoom", type=at_least(1.0), default=Augmentation.zoom, help="largest change of scale (%(default)s)")
        add("--flips", choices=["none", "mirror", "all"], default="mirror", help="all adds quarter turns (%(default)s)")
        add("--cache-gb", type=at_least(0.0), default=4.0, help="memory for decoded photos (%(default)s)")
        Settings.add_options(command, steps=3000)
    return parser


def main(arguments: list[str] | None = None) -> int:
    return run_command(_parser(), arguments)


if __name__ == "__main__":
    sys.exit(main())
