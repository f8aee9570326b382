"""Checks that includes point one way, and that CUDA's headers and inline PTX stay where they belong."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LEVELS = ["kernels", "runtime", "layers", "nets", "api", "tools"]
# The ONNX converter, and plumbing that the command shares with the library. Everything else it gets through the C API.
CLI_MAY_INCLUDE = {
    "api/warpsight.h",
    "tools/convert/convert.h",
    "kernels/core/dtype.h",
    "kernels/core/error.h",
    "runtime/file.h",
    "runtime/unicode.h",
    "kernels/nms/geometry.h",
}
REFERENCES_MAY_INCLUDE = {"kernels/core/shape.h"}


def violations(path: Path) -> Iterator[str]:
    text = (
        re.sub(r"#ifdef __CUDACC__.*?#endif", "", path.read_text(), flags=re.DOTALL)
        if path.suffix == ".h"
        else path.read_text()
    )
    for name in re.findall(r'^#include "(.*)"', text, re.MULTILINE):
        folder = name.split("/")[0]
        if path.is_relative_to("tests/reference"):
            allowed = name.startswith("tests/reference/") or name in REFERENCES_MAY_INCLUDE
        elif path.is_relative_to("tools/cli"):
            allowed = name.startswith("tools/cli/") or name in CLI_MAY_INCLUDE
        else:
            allowed = folder in LEVELS[: LEVELS.index(path.parts[0]) + 1]
        if not allowed or (name.endswith(".cuh") and path.suffix not in (".cu", ".cuh")):
            yield f"may not include {name}"
    if path.suffix not in (".cu", ".cuh") and re.search(r"^#include <(cuda|cub/|nvtx)", text, re.MULTILINE):
        yield "may not include CUDA's headers"
    if path.suffix in (".cu", ".cuh") and not path.is_relative_to("kernels/device") and re.search(r"\basm\b", text):
        yield "may not hold inline PTX"


def main() -> int:
    paths = [
        path
        for folder in [*LEVELS, "tests/reference"]
        for path in Path(folder).rglob("*")
        if path.suffix in (".h", ".cpp", ".cu", ".cuh")
    ]
    problems = [f"{path} {problem}" for path in sorted(paths) for problem in violations(path)]
    print(*problems, f"{len(paths)} files, {len(problems)} misplaced includes", sep="\n")
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
