"""Seeded Deformable ConvNets, and their conversion."""

import numpy as np
import torch
from command import photo, warpsight
from networks import seeded_norms
from safetensors.torch import save_file
from tools.train.deformable.inference import network_input
from tools.train.deformable.model import Design, build

CLASSES = "cat", "naïve dog", "<b>"
SMALL_SIZES = {"short_side": 96, "long_side": 160, "anchors": ((24, 24), (64, 32), (40, 90)), "candidates": 90}


def seeded_twin(net, form="small", deformable=True, **fields):
    """With offsets of a cell or two, boxes that move, and scores that differ."""
    torch.manual_seed(1)
    design = Design(net, CLASSES, form, deformable, **SMALL_SIZES | {"proposals": 30, "detections": 40} | fields)
    twin = seeded_norms(build(design))
    for name, value in twin.named_parameters():
        if "offset" in name or name.startswith(("head.scores", "head.fc")):
            value.normal_(std=value[0].numel() ** -0.5)
        value *= 0.15 if name.endswith(("bn3.weight", "rpn.boxes.weight")) else 1
    for module in twin.modules():  # Statistics of its own keep a deep trunk's activations near 1.
        module.momentum = 1
    features = twin.trunk.train()(network_input(design, np.array(photo(3))))[-1]
    if net == "deeplab":  # Or the features' mean would choose one class everywhere.
        twin.head.scores.bias -= twin.head.scores(twin.head.reduce(features).relu()).mean((0, 2, 3))
    return twin.eval()


def converted(twin, folder, *options, change=lambda tensors, metadata: None, run=warpsight):
    tensors = {name: value.contiguous() for name, value in twin.state_dict().items()}
    metadata, path = twin.design.metadata(), folder / f"{twin.design.net}.wsm"
    change(tensors, metadata)
    save_file(tensors, folder / "twin.safetensors", metadata)
    result = run("convert", folder / "twin.safetensors", "--net", twin.design.net, "-o", path, *options)
    return path if run is warpsight else result
