#!/bin/bash
# Reads the text in a picture with the starter model. It needs no network.
set -euo pipefail

command=(build/bin/warpsight spot models/fots-small.wsm tools/demo/signs.jpg --draw build/demo)
echo "+ ${command[*]}" >&2
"${command[@]}"
echo "Open build/demo/signs-words.jpg to see the boxes and the text."
