import torch

DEVICES = ["cpu"] + ["cuda"] * torch.cuda.is_available()


def relative_error(actual, expected):
    """The largest difference over the largest expected value. NaN fails every comparison with it."""
    actual, expected = (torch.as_tensor(value).detach().cpu().double() for value in (actual, expected))
    assert actual.shape == expected.shape
    if expected.numel() == 0:
        return 0.0
    return float((actual - expected).abs().max() / expected.abs().max().clamp(min=1e-30))


def crow_pool(features, spatial=True, channel=True):
    """CroW as its paper has it, on [N, C, H, W] features that are not negative."""
    pixels = features.flatten(2)
    if spatial:
        pixels = pixels * torch.nn.functional.normalize(pixels.sum(1, keepdim=True), dim=2).sqrt()
    share = (features > 0).flatten(2).to(features.dtype).mean(2)
    weights = torch.where(share > 0, (share.sum(1, keepdim=True) / share).log(), 0) if channel else 1
    return pixels.sum(2) * weights
