"""Checks the machine code of the tile engine's kernels in a built library. It needs no GPU."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

PRODUCTS_PER_STEP = 4


@dataclass(frozen=True)
class Family:
    name: str
    architecture: str
    symbol: str  # Matches part of the mangled name.
    needs: tuple[str, ...]  # Each matches the start of some instruction.


WIDE_LOAD, WIDE_STORE, WIDE_COPY = r"LDG\.E\.128", r"STG\.E\.128", r"LDGSTS\S*\.128"
HOPPER = ("HGMMA", r"UTMALDG\.2D", WIDE_LOAD, WIDE_STORE)
FAMILIES = (
    Family("dense, sm_80", "sm_80", "tile_product.*ChunkLoader.*DenseProblem", ("HMMA", "LDSM", WIDE_COPY, WIDE_STORE)),
    Family("deformable, sm_80", "sm_80", "tile_product.*ChunkLoader.*SamplingProblem", ("HMMA", "LDSM", WIDE_LOAD)),
    Family("dense, copied", "sm_90a", "hopper_product.*CopierFeed", (*HOPPER, r"UTMALDG\.4D\.IM2COL")),
    Family("dense, loaded", "sm_90a", "hopper_product.*LoaderFeed", (*HOPPER, WIDE_COPY)),
    Family("deformable", "sm_90a", "hopper_deform", HOPPER),
    Family("deformable with its own offsets", "sm_90a", "hopper_offset_conv", HOPPER),
)


def cuobjdump(*arguments: str) -> str:
    """From the toolkit, or else from NVIDIA's wheels. It looks for nvdisasm on the path."""
    wheels = Path(sysconfig.get_path("purelib")) / "nvidia" / "cu13" / "bin"
    path = os.pathsep.join([os.environ.get("PATH", ""), str(wheels)])
    program = shutil.which("cuobjdump", path=path)
    if not program:
        raise SystemExit("cuobjdump is missing: pip install nvidia-cuda-cuobjdump nvidia-cuda-nvdisasm")
    done = subprocess.run(
        [program, *arguments], env=os.environ | {"PATH": path}, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        raise SystemExit(done.stderr.strip())
    return done.stdout


def kernels_of(binary: Path, family: Family) -> dict[str, list[str]]:
    """The instructions of each kernel, without their predicates."""
    listing = cuobjdump("-arch", family.architecture, "-res-usage", str(binary))
    symbols = [name for name in re.findall(r"Function (\w+):", listing) if re.search(family.symbol, name)]
    if not symbols:
        return {}
    code = cuobjdump("-arch", family.architecture, "-sass", "-fun", ",".join(symbols), str(binary))
    return {
        text.split()[0]: re.findall(r"/\*[0-9a-f]{4,}\*/\s+(?:@\S+\s+)?([^;]+);", text)
        for text in code.split("Function : ")[1:]
    }


def problems_in(instructions: list[str], family: Family) -> list[str]:
    problems = [f"no {need}" for need in family.needs if not any(re.match(need, line) for line in instructions)]
    if any(line.startswith(("LDL", "STL")) for line in instructions):
        problems.append("uses local memory")
    # Only the last product of a group signals its end. Where ptxas serialises them (its note C7510), every one does.
    products = [line for line in instructions if line.startswith("HGMMA")]
    if sum("gsb" in line for line in products) * PRODUCTS_PER_STEP != len(products):
        problems.append("its wgmma instructions are serialised")
    return problems


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="for example build/lib/libwarpsight.so")
    binary = parser.parse_args().binary
    failed = False
    for family in FAMILIES:
        kernels = kernels_of(binary, family)
        problems = [f"{name}: {found}" for name, code in kernels.items() for found in problems_in(code, family)]
        if not kernels:
            problems.append(f"no {family.architecture} kernel matches {family.symbol}")
        print(
            f"{family.name}: {len(kernels)} kernels, {'FAILED' if problems else 'as expected'}", *problems, sep="\n  "
        )
        failed |= bool(problems)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
