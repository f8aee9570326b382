#!/bin/bash
# The library exports exactly the header's functions, and needs nothing of NVIDIA's to start.
set -euo pipefail
library=$1 header=$2

diff <(nm --dynamic --defined-only "$library" | awk '{print $3}' | sort) \
  <(tr '\n' ' ' < "$header" | grep -o 'WS_API [^(#]*(' | grep -o 'ws_[a-z0-9_]*($' | tr -d '(' | sort)
if readelf --dynamic "$library" | grep -E 'NEEDED.*lib(cu|nv)'; then exit 1; fi
