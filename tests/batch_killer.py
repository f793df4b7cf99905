"""Runs a batch on a copy of `before`, again and again, with kill -9 one disk operation later each time.

The audits' outcomes are read from a file, so no torch is imported and each run is a cheap fork.
"""

import itertools
import os
import pickle
import shutil
import signal
import sys
from pathlib import Path

from auditor._batch import inputs, running  # noqa: F401 - imported before forking
from auditor._cli import main
from auditor._render.formats import json, terminal  # noqa: F401

CHANGES = ("os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.link", "os.chmod", "ctypes.dlsym")


def replay(work, jobs, processes):
    outcomes = pickle.loads(Path("outcomes.pickle").read_bytes())
    yield from ((job, outcomes[job.checkpoint]) for job in jobs)


def run_until(step, out):
    steps = itertools.count()

    def hook(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in CHANGES) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    running.run_locally = replay
    sys.argv += ["--out", out]
    sys.addaudithook(hook)
    try:
        main()
    finally:
        os._exit(0)


if __name__ == "__main__":
    for step in itertools.count():
        out = shutil.copytree("before", f"killed/{step}")
        if not (child := os.fork()):
            run_until(step, out)
        if not os.WIFSIGNALED(os.waitpid(child, 0)[1]):
            break
