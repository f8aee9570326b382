"""Runs the benchmark binaries, checks and times the peers on each case's own data, and prints one table."""

import argparse
import importlib
import importlib.metadata
import json
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import peers
import torch

ROOT = Path(__file__).resolve().parent.parent
Row = dict[str, Any]


def suite_names(only: str) -> list[str]:
    """`only` is a list of suites, with commas; empty for all."""
    names = sorted(path.name.removesuffix("_bench.cpp") for path in (ROOT / "bench").glob("*_bench.cpp"))
    if unknown := set(filter(None, only.split(","))) - set(names):
        raise SystemExit(f"there is no suite {', '.join(unknown)}; there are {', '.join(names)}")
    return [name for name in names if not only or name in only.split(",")]


def time_peers(suite: str, row: Row, dump: Path, options: argparse.Namespace) -> None:
    """A peer that is missing or disagrees is named in the row, and does not cost the others."""
    row |= {"binding": {}, "problems": []}
    if not (ROOT / "bench" / "peers" / f"{suite}.py").exists():
        return
    try:
        contenders = getattr(importlib.import_module(f"peers.{suite}"), row["op"], lambda _: ())
        case = peers.Case(row["params"], peers.read_tensors(dump, options.device), options.compile)
        for contender in contenders(case):
            try:
                peers.check(contender)
                milliseconds = peers.median_milliseconds(contender, case.on_gpu, 3 if options.quick else 15)
                row["binding" if contender.name.startswith("warpsight") else "peers"][contender.name] = milliseconds
            except (ValueError, RuntimeError) as error:
                row["problems"].append(f"{contender.name}: {str(error).splitlines()[0]}")
    except (ImportError, RuntimeError) as error:
        row["problems"].append(str(error).splitlines()[0])


def run_suite(suite: str, options: argparse.Namespace, seconds: float) -> list[Row]:
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as folder:
        dump = Path(folder) / "case.safetensors"
        command = [
            str(options.build / "bin" / f"bench-{suite}"),
            f"--device={options.device}",
            f"--dump={dump}",
            f"--threads={torch.get_num_threads()}",
            f"--filter={options.filter}",
        ] + ["--quick"] * options.quick
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
            assert process.stdin and process.stdout
            watchdog = threading.Timer(seconds, process.kill)
            watchdog.daemon = True
            watchdog.start()
            for line in process.stdout:
                rows.append(row := {"suite": suite} | json.loads(line))
                if "milliseconds" in row:
                    time_peers(suite, row, dump, options)
                    if process.poll() is None:
                        process.stdin.write(b"\n")
                print(table_line(row), flush=True)
            watchdog.cancel()
    if process.returncode != 0:
        reason = "ran out of time or was killed" if process.returncode == -9 else f"exited with {process.returncode}"
        rows.append({"suite": suite, "name": f"bench-{suite}", "failure": reason})
        print(table_line(rows[-1]), flush=True)
    return rows


def table_line(row: Row) -> str:
    start = f"| {row['suite']} | {row['name']} |"
    if "failure" in row:
        return f"{start} FAILED | | {row['failure']} |"
    if "value" in row:
        return f"{start} {row['value']:.1f} {row['unit']} | | |"
    ours = row["milliseconds"]
    rate = (
        f"{row['flops'] / ours / 1e6:.0f} GFLOP/s"
        if row["flops"]
        else f"{row['bytes'] / ours / 1e6:.0f} GB/s"
        if row["bytes"]
        else ""
    )
    others = [f"{name} {ms:.4g} ms ({ms / ours:.2f}x)" for name, ms in (row["peers"] | row["yardsticks"]).items()]
    others += [f"{name} {ms:.4g} ms" for name, ms in row["binding"].items()]
    return f"{start} {ours:.4g} ms ±{row['spread']:.0%} | {rate} | {'; '.join(others + row['problems'])} |"


def mean_ratios(rows: list[Row]) -> list[str]:
    ratios: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for row in (row for row in rows if "milliseconds" in row):
        for ours, our_time in ({"C++": row["milliseconds"]} | row["binding"]).items():
            for peer, peer_time in row["peers"].items():
                ratios[row["op"], ours, peer].append(peer_time / our_time)
    return [
        f"| {' | '.join(key)} | {statistics.geometric_mean(values):.2f}x | {min(values):.2f}x |"
        for key, values in ratios.items()
    ]


def peer_versions() -> dict[str, str]:
    installed = {package.name.lower(): package.version for package in importlib.metadata.distributions()}
    return {name: installed[name] for name in ("torch", "torchvision", "onnxruntime") if name in installed}


def parse_options(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--only", default="", help="suites, with commas between")
    parser.add_argument("--filter", default="", help="only the cases whose names hold this")
    parser.add_argument("--quick", action="store_true", help="one case of each op, and few samples")
    parser.add_argument("--compile", action="store_true", help="also time torch.compile, which is slow to start")
    parser.add_argument("--seconds", type=float, default=3600, help="the time limit for all suites together")
    parser.add_argument("--json", type=Path, help="also write every figure here")
    return parser.parse_args(arguments)


def run_report(options: argparse.Namespace) -> Row:
    torch.backends.cudnn.benchmark = True
    print("| Suite | Case | Ours | Rate | Peers (their time over ours) |\n| --- | --- | --- | --- | --- |")
    rows: list[Row] = []
    suites, deadline = suite_names(options.only), time.monotonic() + options.seconds
    for index, suite in enumerate(suites):
        # Up to three times its share, so that a long suite can finish and a hung one leaves time for the rest.
        remaining = len(suites) - index
        rows += run_suite(suite, options, (deadline - time.monotonic()) * 3 / (remaining + 2))
    print(
        "\n| Op | Ours | Peer | Geometric mean | Worst |\n| --- | --- | --- | --- | --- |", *mean_ratios(rows), sep="\n"
    )
    device, versions = next((row["device"] for row in rows if "device" in row), options.device), peer_versions()
    print(f"\nOn {device}, with", ", ".join(f"{name} {version}" for name, version in versions.items()))
    return {"device": device, "versions": versions, "rows": rows}


def main() -> int:
    options = parse_options()
    report = run_report(options)
    if options.json:
        options.json.write_text(json.dumps(report, indent=1))
    return int(any("failure" in row for row in report["rows"]))


if __name__ == "__main__":
    sys.exit(main())
