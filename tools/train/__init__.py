"""PyTorch recipes. This folder holds what they share; each network has a package of its own below it."""
