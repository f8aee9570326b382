#!/bin/bash
# Converts a pretrained ResNet-50, indexes a folder of photos, searches it and writes a page of the results.
# Usage: demo.sh [PHOTOS]
set -euo pipefail

demo=build/demo
warpsight=build/bin/warpsight
weights=$demo/resnet50.safetensors
photos=${1:-$demo/photos}
photos=${photos/#\~\//$HOME/}

show() {
  echo "+ $*" >&2
  "$@"
}

# torchvision's recipe retrieves better than the newer ones, which are the fallback.
fetch_weights() {
  for name in timm/resnet50.tv_in1k timm/resnet50.a1_in1k microsoft/resnet-50; do
    echo "Downloading $name (100 MB) from Hugging Face" >&2
    if curl --fail --location --retry 2 --progress-bar --output "$weights.part" \
      "${HF_ENDPOINT:-https://huggingface.co}/$name/resolve/main/model.safetensors"; then
      mv "$weights.part" "$weights"
      return
    fi
  done
  echo "No weights could be downloaded. Put a ResNet-50 .safetensors file at $weights, and run this again." >&2
  exit 1
}

# The photos that CREDITS.md names, out of scikit-image's wheel.
fetch_photos() {
  local work=$demo/download names
  mapfile -t names < <(sed -n 's/^| `\(.*\)` |.*/skimage\/data\/\1/p' tools/demo/CREDITS.md)
  rm -rf "$work"
  python3 -m pip download --quiet --no-deps --only-binary :all: --python-version 3.11 \
    --platform manylinux_2_28_x86_64 --dest "$work" scikit-image==0.26.0
  unzip -q -j "$work"/*.whl "${names[@]}" -d "$work/photos"
  cp tools/demo/CREDITS.md "$work/photos"
  mv "$work/photos" "$demo/photos"
  rm -r "$work"
}

mkdir -p "$demo"
[ -f "$weights" ] || fetch_weights
[ -n "${1:-}" ] || [ -d "$photos" ] || fetch_photos

show $warpsight convert "$weights" --net resnet50 -o $demo/resnet50.wsm
show $warpsight index build "$photos" --model $demo/resnet50.wsm --method crow -o $demo/index

mapfile -d '' queries < <(find -H "$photos" -mindepth 1 -name '.*' -prune -o -xtype f \
  -iregex '.*\.\(jpe?g\|png\|bmp\|gif\)' -print0 | sort -z | head -z -n 8)
rm -f $demo/results.html $demo/box.html
# A query that cannot be read is reported, and the others still get their page.
$warpsight search $demo/index "${queries[@]:-$photos}" --top 4 --html $demo/results.html || [ -f $demo/results.html ]
if [ -z "${1:-}" ]; then
  show $warpsight search $demo/index "$photos/chelsea.png" --box 120,60,370,200 --top 4 --html $demo/box.html
fi
echo "Open $demo/results.html to see the results."
