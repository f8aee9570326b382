"""Scores CroW search on UKBench photos (four views of each object, in order of name), beside PyTorch.

The score is the mean count of right images in the top 4, the query among them.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import torch
import torchvision
from peers.retrieval import crow_pool
from PIL import Image
from safetensors.torch import load_file
from torch.nn.functional import normalize

ROOT = Path(__file__).resolve().parent.parent


def score(rankings: list[list[int]]) -> float:
    return sum(hit // 4 == query // 4 for query, hits in enumerate(rankings) for hit in hits) / len(rankings)


def our_rankings(paths: list[Path], weights: Path, precision: str) -> list[list[int]]:
    def warpsight(*arguments: object) -> bytes:
        return subprocess.check_output([ROOT / "build/bin/warpsight", *map(str, arguments), "--precision", precision])

    with tempfile.TemporaryDirectory() as folder:
        warpsight("convert", weights, "--net", "resnet50", "-o", f"{folder}/model.wsm")
        warpsight("index", "build", *paths, "--model", f"{folder}/model.wsm", "-o", f"{folder}/index")
        lines = warpsight("search", f"{folder}/index", *paths, "--top", 4, "--json").splitlines()
    return [[paths.index(Path(hit["image"])) for hit in json.loads(line)["hits"]] for line in lines]


def pytorch_rankings(paths: list[Path], weights: Path) -> list[list[int]]:
    network = torchvision.models.resnet50().eval().requires_grad_(False)
    network.load_state_dict(load_file(weights))
    trunk = torch.nn.Sequential(*list(network.children())[:-2])
    transforms = torchvision.transforms
    prepare = transforms.Compose(
        [transforms.ToTensor(), transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
    )
    features = (trunk(prepare(Image.open(path).convert("RGB"))[None]).permute(0, 2, 3, 1) for path in paths)
    rows = normalize(torch.cat([crow_pool(feature) for feature in features])).double()
    # The index's default whitening, as docs/search.md gives it.
    directions, spreads, _ = torch.linalg.svd(rows - rows.mean(0), full_matrices=False)
    kept = min(len(rows) - 1, 512)
    rows = normalize(
        (directions * spreads / spreads.clamp(min=spreads[min(max(len(rows) // 64, 1), kept) - 1]))[:, :kept]
    )
    rankings: list[list[int]] = (rows @ rows.T).topk(4).indices.tolist()
    return rankings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--weights", type=Path, default=ROOT / "build/demo/resnet50.safetensors")
    options = parser.parse_args()
    paths = sorted(options.folder.resolve().glob("*.jpg"))
    for precision in ("f32", "f16", "bf16"):
        print(f"warpsight {precision}: {score(our_rankings(paths, options.weights, precision)):.3f}")
    print(f"PyTorch f32: {score(pytorch_rankings(paths, options.weights)):.3f}")


if __name__ == "__main__":
    main()
