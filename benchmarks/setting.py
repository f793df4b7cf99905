"""What the benchmarks share: the model, the data, the processes and the tables."""

import io
import json
import os
import subprocess
import sys
import tarfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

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


def timed(command: Sequence[Any]) -> tuple[float, float]:
    """The wall seconds and peak gigabytes of a whole process."""
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1, 3):
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - began, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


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
