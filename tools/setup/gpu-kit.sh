#!/bin/sh
# Gathers the headers with which `make gpu-report` builds on a machine that has only CUDA, CMake and PyTorch.
set -eu

kit="$1"
rm -rf "$kit"
mkdir -p "$kit/include"
for item in doctest fmt hwy nlohmann xxhash.h eigen3/Eigen; do
  cp -RL "/usr/include/$item" "$kit/include/"
done
echo "The kit is in $kit ($(du -sh "$kit" | cut -f1)). Copy it there along with the source tree."
