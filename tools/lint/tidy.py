"""Runs clang-tidy on every C, C++ and CUDA source.

The CUDA files are read as the emulator compiles them, because clang does not follow the newest CUDA toolkits.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Flags that only GCC knows, and OpenMP, whose header belongs to the compiler.
DROPPED_FLAGS = re.compile(r" (--param=\S+|-fopenmp|-Werror)(?= )")


def commands() -> dict[str, dict[str, str]]:
    entries = {
        entry["file"]: entry
        | {
            "command": DROPPED_FLAGS.sub("", entry["command"])
            + " -DHWY_COMPILE_ONLY_STATIC -march=haswell -maes" * ("foreach_target" in Path(entry["file"]).read_text())
        }
        for entry in json.loads(Path("build/compile_commands.json").read_text())
        if "nvcc" not in entry["command"]
    }
    # Stand-ins for other configurations take the flags of any file of the library.
    model = next(entry for name, entry in entries.items() if name.endswith("kernels/core/shape.cpp"))
    for folder in ("bench", "kernels", "nets"):
        for name in map(str, Path(folder).resolve().rglob("no_*.cpp")):
            entries.setdefault(name, model | {"file": name, "command": model["command"].replace(model["file"], name)})
    return entries


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("only", nargs="*", help="only files whose paths hold one of these")
    options = parser.parse_args()
    entries = commands()
    files = [name for name in entries if not options.only or any(text in name for text in options.only)]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        Path(folder, "compile_commands.json").write_text(json.dumps(list(entries.values())))
        results = pool.map(
            lambda name: subprocess.run(["clang-tidy", "--quiet", "-p", folder, name], capture_output=True, text=True),
            files,
        )
        failures = [result for result in results if result.returncode != 0]
    print(
        *(result.stdout or result.stderr for result in failures),
        f"{len(files)} files, {len(failures)} with findings",
        sep="\n",
    )
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
