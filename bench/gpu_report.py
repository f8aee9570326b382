"""On a GPU machine, offline: builds from the kit, runs the tests and compute-sanitizer, then the benchmarks.

Every step has a time limit and a failure does not stop the later ones, so that one run always gives a whole report.
With `--device cpu` it is a dry run of the same steps.
"""

import argparse
import contextlib
import importlib.util
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import report
import torch

BUILD = report.ROOT / "build" / "gpu-report"
TESTS = str(BUILD / "bin" / "warpsight-tests")
SANITIZER_TOOLS = ("memcheck", "racecheck", "initcheck", "synccheck")
BUDGET_SECONDS = 460


def step(name: str, command: list[str], seconds: float) -> report.Row:
    start = time.monotonic()
    with subprocess.Popen(
        command,
        cwd=report.ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            output = process.communicate(timeout=seconds)[0]
            result = "passed" if process.returncode == 0 else "FAILED"
        except subprocess.TimeoutExpired:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            output, result = process.communicate()[0], "TIMED OUT"
    row: report.Row = {
        "step": name,
        "result": result,
        "seconds": round(time.monotonic() - start),
        "output": output[-20000:],
    }
    print(f"{name}: {result} in {row['seconds']} s" + ("" if result == "passed" else "\n" + output[-2000:]), flush=True)
    return row


def configure_command(on_gpu: bool) -> list[str]:
    command = ["cmake", "--preset", "gpu-report"] + ["-GNinja"] * bool(shutil.which("ninja"))
    # Only this card's code, which halves the build. Hopper's own instructions need the "a".
    major, minor = torch.cuda.get_device_capability() if on_gpu else (9, 0)
    command.append(f"-DWARPSIGHT_CUDA_ARCHITECTURES={major}{minor}{'a' * (major == 9)}-real")
    if (nvidia := importlib.util.find_spec("nvidia")) and nvidia.submodule_search_locations:
        command.append(f"-DCUDNN_ROOT={Path(nvidia.submodule_search_locations[0]) / 'cudnn'}")
    return command


def check_steps(device: str, only: str) -> list[report.Row]:
    """The probes go first: a wrong belief about an instruction explains whatever fails after it."""
    tests = [TESTS, f"--device={device}"]
    chosen = [f"--source-file={','.join(f'*{name}*' for name in only.split(','))}"] * bool(only)
    # A process for each, because a probe that hangs or faults takes its CUDA context with it.
    names = re.findall(r'TEST_CASE\("(probe: [^"]+)"', (report.ROOT / "tests/kernels/probes_test.cu").read_text())
    with ThreadPoolExecutor(4) as pool:
        steps = list(pool.map(lambda name: step(name, [*tests, f"--test-case={name}"], 20), names))
    steps.append(step("Hopper path", [*tests, "--test-case=hopper:*"], 40))
    if device == "cpu":
        steps = [row | {"result": "skipped"} if row["result"] == "passed" else row for row in steps]
        print("Those steps have nothing to run on the CPU, and count as skipped.")
    elif any(row["result"] != "passed" for row in steps):
        tests.append("--test-case-exclude=probe*,hopper:*")
    jobs = [("tests", tests + chosen)]
    if device == "cuda" and shutil.which("compute-sanitizer"):
        sanitizer = ["compute-sanitizer", "--error-exitcode=1", "--report-api-errors=no"]
        jobs += [(tool, [*sanitizer, f"--tool={tool}", *tests, *chosen]) for tool in SANITIZER_TOOLS]
    else:
        print("compute-sanitizer: skipped")
        steps.append({"step": "compute-sanitizer", "result": "skipped"})
    with ThreadPoolExecutor(len(jobs)) as pool:
        return steps + list(pool.map(lambda job: step(job[0], job[1], 120), jobs))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda")
    parser.add_argument("--only", default="", help="suites, with commas between; also picks the test files")
    parser.add_argument("--output", type=Path, default=BUILD)
    options = parser.parse_args()
    on_gpu, start = options.device == "cuda", time.monotonic()
    if on_gpu and not torch.cuda.is_available():
        raise SystemExit("there is no GPU here; `make gpu-report DEVICE=cpu` is a dry run")
    if not (report.ROOT / "build" / "gpu-kit").exists():
        raise SystemExit("build/gpu-kit is missing; `make gpu-kit` makes it, on a machine that can install packages")

    targets = ["warpsight-tests"] + [f"bench-{suite}" for suite in report.suite_names(options.only)]
    steps = [step("configure", configure_command(on_gpu), 120)]
    steps.append(step("build", ["cmake", "--build", str(BUILD), f"-j{os.cpu_count()}", "--target", *targets], 1800))
    figures: report.Row = {"rows": []}
    if all(row["result"] == "passed" for row in steps):
        steps += check_steps(options.device, options.only)
        seconds = max(180, BUDGET_SECONDS - (time.monotonic() - start))
        arguments = [f"--build={BUILD}", f"--device={options.device}", f"--only={options.only}", f"--seconds={seconds}"]
        # torch.compile takes too long to start for the whole report.
        arguments += ["--quick"] if not on_gpu else ["--compile"] * bool(options.only)
        figures = report.run_report(report.parse_options(arguments))
    if on_gpu and shutil.which("nvidia-smi"):
        figures["driver"] = subprocess.getoutput("nvidia-smi --query-gpu=driver_version --format=csv,noheader")

    options.output.mkdir(parents=True, exist_ok=True)
    (options.output / "report.json").write_text(json.dumps({"steps": steps} | figures, indent=1))
    print(
        "; ".join(f"{row['step']} {row['result']}" for row in steps), f"\nAll of it is in {options.output}/report.json"
    )
    return int(
        any(row["result"] not in ("passed", "skipped") for row in steps)
        or any("failure" in row for row in figures["rows"])
    )


if __name__ == "__main__":
    sys.exit(main())
