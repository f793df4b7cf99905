"""What the benchmarks share: the model, the data, the processes and the tables."""

import io
import json
import subprocess
import sys
import tarfile
import time
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import auditor
from auditor._data import Fields, open_dataset
from auditor._data.sampling import pages

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
LAST_RELEASE = "715924a"  # 0.2.0
ROOT = Path(__file__).parent.parent
WORK = ROOT / "runs" / "bench"
COMMAND = [sys.executable, "-m", "auditor"]


def texts(path: Path) -> list[str]:
    """In the order that an audit draws them."""
    return [record.text for record in next(pages(open_dataset(path, Fields()), 0)).records]


def bilstm(data: Path, name: str) -> Path:
    path = WORK / f"{name}-bilstm.pt"
    if not path.exists():
        train, dev = (next((data / name).glob(f"{split}.jsonl*")) for split in ("train", "dev"))
        options: list[Path | str] = ["--dev", dev, "--arch", "bilstm", "--epochs", "2", "-o", path]
        subprocess.run([*COMMAND, "train", train, *options], check=True)
    return path


def last_release() -> list[str]:
    """The command that runs it, from this repository's history."""
    if not (folder := WORK / LAST_RELEASE).exists():
        archive = subprocess.run(["git", "archive", LAST_RELEASE, "auditor"], cwd=ROOT, check=True, capture_output=True)
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
    return ["env", f"PYTHONPATH={folder}", sys.executable, "-P", "-m", "auditor"]


class Timed(NamedTuple):
    seconds: float
    peak: float  # gigabytes
    to_verdict: float  # seconds to the first line of its output


def timed(command: Sequence[Any]) -> Timed:
    """Through a small process, since a child's peak memory starts at that of its parent."""
    through = [sys.executable, ROOT / "benchmarks" / "peak_memory.py", peak := WORK / "peak", *command]
    began = time.perf_counter()
    with subprocess.Popen(list(map(str, through)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout is not None
        process.stdout.readline()
        to_verdict = time.perf_counter() - began
        process.stdout.read()
    if process.returncode not in (0, 1, 3):
        raise subprocess.CalledProcessError(process.returncode, command)
    return Timed(time.perf_counter() - began, int(peak.read_text()) / 1e9, to_verdict)


@cache
def checked(release: str, model: Any, data: Path, *options: Any) -> tuple[Timed, auditor.Report]:
    """`auditor check` of "this" release or of the "last"."""
    command = COMMAND if release == "this" else last_release()
    times = timed([*command, "check", model, data, "--out", folder := WORK / f"{release}-report", *options])
    return times, auditor.Report.load(folder)


def value_of(report: auditor.Report, method: str, measure: str) -> float:
    wanted = (each for each in report.summary.to_pylist() if (each["method"], each["measure"]) == (method, measure))
    return next(wanted)["value"]


def run_tool(name: str, python: Any, sentences: list[str], options: dict[str, Any] | None = None) -> dict[str, Any]:
    file = WORK / "texts.json"
    file.write_text(json.dumps(sentences))
    command = [python, "-m", f"benchmarks.tools.with_{name}", DISTILBERT, file, json.dumps(options or {})]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    if done.returncode:
        raise SystemExit(f"{name} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
