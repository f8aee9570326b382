#!/bin/sh
# Installs the Debian or Ubuntu packages of one group that are missing, and says which.
set -eu

case "$1" in
  build)
    packages="g++ cmake ninja-build ccache libhwy-dev libfmt-dev nlohmann-json3-dev libxxhash-dev libeigen3-dev
              libstb-dev libexif-dev libcli11-dev doctest-dev libboost-context-dev libonnx-dev libprotobuf-dev
              libpng-dev libpugixml-dev fonts-dejavu-core" ;;
  demo) packages="ca-certificates curl python3-pip unzip" ;;
  python) packages="python3 python3-venv" ;;
  lint) packages="clang-format clang-tidy" ;;
esac

if ! command -v apt-get > /dev/null; then
  echo "This is not Debian or Ubuntu. Make sure that you have the equivalents of:" $packages >&2
  exit 0
fi

missing=""
for package in $packages; do
  dpkg-query -W -f '${Status}' "$package" 2> /dev/null | grep -q 'ok installed' || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing:$missing" >&2
as_root=""
[ "$(id -u)" = 0 ] || as_root=sudo
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
