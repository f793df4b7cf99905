"""Small checkpoints and data for the batch's tests."""

import itertools
import time

import psutil
import pyarrow.parquet as pq
import torch
from support import write_jsonl

from auditor._batch.auditing import take_step
from auditor._batch.fingerprint import Fingerprinter
from auditor._batch.job import Identified
from auditor._nets.checkpoint import Checkpoint
from auditor._nets.pooled import PooledClassifier, PooledSettings
from auditor._util.progress import Progress

WORDS = ["good", "bad", "dull", "fine", "plot", "cast", "film"]
QUICK = ["--require", "loo", "--methods", "loo", "--checks", "erasure"]
TABLES = ("summary", "examples", "measurements", "attributions", "curves")

# The checkpoint is a text file: a number that scales the weights, or a way to fail.
LOADER = """
import json, os, re, signal, subprocess, time
from pathlib import Path
import torch
import auditor
from net import Net

HERE = Path(__file__).parent

def load(path):
    print("noise from the loader")
    with open(HERE / "calls.log", "a") as log:
        print(Path(path).name, os.getpid(), os.getppid(), file=log)
    content = Path(path).read_text()
    if content == "exit":
        os._exit(0)
    if content == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if content == "bug":
        auditor._engine.audit.decide = lambda *_: {}["SEC" + "RET"]
        content = "1"
    if content == "refuse":
        raise auditor.AuditError("Row 3 is bad.", quote="SEC" + "RET")
    if content == "hang":
        children = [subprocess.Popen(["sleep", "600"], start_new_session=own).pid for own in (False, True)]
        (HERE / "children.json").write_text(json.dumps(children))
    if content in ("hang", "spin"):
        re.match("(a+)+b", "a" * 99)  # no other thread runs meanwhile
    if content == "stall":
        auditor._engine.audit.decide = lambda *_: time.sleep(600)
        content = "1"
    if content == "edit":
        Path(path).write_text(content := "1")
    while (HERE / f"hold-{Path(path).stem}").exists():
        time.sleep(0.05)
    words = json.loads((HERE / "words.json").read_text())
    vocab = {word: number for number, word in enumerate(words, 2)}
    return auditor.wrap(Net(float(content)), tokenizer=str.split, vocab=lambda w: vocab.get(w, 1), labels=["no", "yes"])
"""
NET = """
import torch

built = []

class Net(torch.nn.Module):
    def __init__(self, scale):
        super().__init__()
        built.append(self)
        self.words = torch.nn.Embedding(9, 2)
        self.words.weight.data = torch.arange(18.0).sin().view(9, 2) * scale * len(built)

    def forward(self, ids):
        return self.words(ids).sum(1)
"""


def outcome_of(work, step):
    answer = take_step(work, step, 0, Fingerprinter(work), Progress())
    return outcome_of(work, answer) if isinstance(answer, Identified) else answer


def run_without_workers(work, jobs, processes):
    """In the place of `run_locally`, since each worker takes seconds to import torch."""
    return ((job, outcome_of(work, job)) for job in jobs)


def write_data(path, count=140):
    texts = itertools.islice(itertools.permutations(WORDS, 3), count)
    return write_jsonl(path, [{"text": " ".join(text), "label": "yes" if "good" in text else "no"} for text in texts])


def write_checkpoint(path, seed):
    torch.manual_seed(seed)
    settings, vocabulary = PooledSettings(8, 8), ["<pad>", "<unk>", *WORDS]
    net = PooledClassifier("average", len(vocabulary), 2, settings)
    for parameter in net.parameters():
        parameter.data.normal_()  # large enough that hiding a word changes the output
    Checkpoint("average", settings, vocabulary, ["no", "yes"], 16, net).save(path)
    return path


def write_loader(folder):
    folder.mkdir(exist_ok=True)
    (folder / "loader.py").write_text(LOADER)
    (folder / "net.py").write_text(NET)
    (folder / "words.json").write_text(str(WORDS).replace("'", '"'))
    return f"{folder / 'loader.py'}:load"


def write_texts(folder, **contents):
    folder.mkdir(exist_ok=True)
    for name, content in contents.items():
        (folder / f"{name}.pt").write_text(content)
    return folder


def calls(folder):
    """Each call of the loader: the checkpoint, the worker process and that process's parent."""
    log = folder / "calls.log"
    lines = log.read_text().splitlines() if log.exists() else []
    return [(name, int(worker), int(parent)) for name, worker, parent in map(str.split, lines)]


def loads(folder):
    """The checkpoints that were loaded, in order. One that is audited is loaded twice."""
    return [name for name, *_ in calls(folder)]


def summary(out):
    return pq.read_table(out / "summary.parquet")


def errors(out):
    rows = summary(out).to_pylist()
    return {row["checkpoint"].rpartition("/")[2]: row["reason"] for row in rows if row["verdict"] == "error"}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
