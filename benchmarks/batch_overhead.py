"""What a batch adds to its audits, in processor time and in memory.

    python benchmarks/batch_overhead.py [--sizes 2 10 40] [-- options for the audits]

A batch should cost one start-up, N audits and N more loads, and its peak memory should not depend on N.
Times are CPU seconds of all the processes, on one thread each, so a busy machine changes them little.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import torch

SAMPLE = Path(__file__).parent.parent / "sample_data"
DATA = str(SAMPLE / "data.jsonl")

# The same audits in one process that has already done one: the least that N checkpoints could cost.
WARM = """
import sys, time
from auditor._cli import app
count, *options = sys.argv[1:]
for number in range(-1, int(count)):
    began = began if number > 0 else time.process_time()
    app(["check", f"epoch-{max(number, 0)}.pt", *options], standalone_mode=False)
print(time.process_time() - began)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    main_megabytes: float
    worker_megabytes: float


def measured(arguments: list[str], folder: Path) -> Cost:
    before = os.times()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen([sys.executable, "-m", "auditor", *arguments], cwd=folder, **quiet)
    main = worker = 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            main = max(main, process.memory_info().rss)
            worker = max([worker, *(child.memory_info().rss for child in process.children())])
        time.sleep(0.1)
    if process.returncode not in (0, 1, 3):
        sys.exit(f"auditor {' '.join(arguments)} ended with {process.returncode}")
    after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return Cost(seconds, main / 2**20, worker / 2**20)


def write_checkpoints(folder: Path, count: int) -> None:
    torch.manual_seed(0)
    content = torch.load(SAMPLE / "model.pt", weights_only=True)
    for number in range(count):
        weights = {name: value + 0.001 * torch.randn_like(value) for name, value in content["weights"].items()}
        torch.save(content | {"weights": weights}, folder / f"epoch-{number}.pt")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sizes", type=int, nargs="+", default=[2, 10, 40])
    parser.add_argument("options", nargs="*", default=["--examples", "128"])
    arguments = parser.parse_args()
    options = arguments.options
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_checkpoints(folder, max(arguments.sizes))
        single = measured(["check", "epoch-0.pt", DATA, *options], folder)
        print(f"One `auditor check`: {single.seconds:.1f} s, {single.main_megabytes:.0f} MB")
        print("    N  batch s  warm audits s  ratio  less one start-up  of N checks  resume s  main MB  worker MB")
        for size in arguments.sizes:
            script = [sys.executable, "-c", WARM, str(size), DATA, *options]
            warm = float(subprocess.run(script, cwd=folder, capture_output=True, check=True).stdout.split()[-1])
            checkpoints = [f"epoch-{number}.pt" for number in range(size)]
            command = ["batch", *checkpoints, "--data", DATA, "--out", f"batch-{size}", *options]
            cost, resumed = measured(command, folder), measured(command, folder)
            start_up = single.seconds - warm / size
            print(
                f"{size:5}{cost.seconds:9.1f}{warm:15.1f}{cost.seconds / warm:7.2f}"
                f"{(cost.seconds - start_up) / warm:19.2f}{cost.seconds / (size * single.seconds):13.2f}"
                f"{resumed.seconds:10.1f}{cost.main_megabytes:9.0f}{cost.worker_megabytes:11.0f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
