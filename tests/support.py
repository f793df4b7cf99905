"""What many test files use."""

import io
import json
import re
import subprocess
import sys
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import typer.main

ROOT = Path(__file__).parent.parent
SAMPLE_MODEL = ROOT / "sample_data" / "model.pt"
SAMPLE_DATA = ROOT / "sample_data" / "data.jsonl"
WHOLE_DATA_CHECKS = ("stability", "ranking", "answers", "calibration", "abstention")
COMMAND = [sys.executable, "-m", "auditor"]
# Attention is required by default, and its permutations are half the work of a small audit.
NO_ATTENTION = {"require": ["random"], "methods": ["random"], "checks": ["erasure"]}
# typer would build every command's parser again for each call.
_parser_of = cache(typer.main.get_command)


class Printed(str):
    """Holds a phrase wherever its line was wrapped, which depends on the length of the paths beside it."""

    def __contains__(self, phrase):
        return super().__contains__(phrase) or phrase in re.sub(r"\n *", " ", self)


@dataclass
class Run:
    code: int
    out: str
    err: str

    def __post_init__(self):
        self.out = Printed(self.out)


def cli(*arguments):
    """Runs the command in this process, which saves importing torch again."""
    from auditor._cli import main

    out, err = io.StringIO(), io.StringIO()
    with (
        redirect_stdout(out),
        redirect_stderr(err),
        mock.patch("sys.argv", ["auditor", *map(str, arguments)]),
        mock.patch("typer.main.get_command", _parser_of),
    ):
        try:
            main()
        except SystemExit as stop:
            return Run(stop.code, out.getvalue(), err.getvalue())
    raise AssertionError("the command did not exit")


def cli_process(*arguments, command=COMMAND, **options):
    done = subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True, **options)
    return Run(done.returncode, done.stdout, done.stderr)


def assert_refused(run, *words):
    assert run.code == 2, run.err
    assert run.out == ""
    assert len(re.findall("^Error:", run.err, re.MULTILINE)) == 1 and "Traceback" not in run.err
    for word in words:
        assert word in run.err


def distinct_states(folders, each=1):
    """Most moments of a kill leave the disk as the one before did. Gives up to `each` folders of every state."""
    seen = Counter()
    for folder in folders:
        entries = [
            (re.sub(r"partial[^/]*", "", str(path.relative_to(folder))), path.is_file() and hash(path.read_bytes()))
            for path in folder.rglob("*")
        ]
        seen[state := tuple(sorted(entries))] += 1
        if seen[state] <= each:
            yield folder


def sample_records(count=None):
    return [json.loads(line) for line in SAMPLE_DATA.read_text().splitlines()][:count]


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def rows(table, **equal):
    return [row for row in table.to_pylist() if all(row[name] == value for name, value in equal.items())]


def summary_row(report, method, measure):
    (row,) = rows(report.summary, method=method, measure=measure)[:1]
    return row


def skipped_methods(report):
    """But for the checks that need labels or samples."""
    return {row["method"] for row in rows(report.summary, verdict="skipped") if row["check"] not in WHOLE_DATA_CHECKS}


def scores(report, method, row):
    return np.array([entry["score"] for entry in rows(report.attributions, method=method, row=row)])


def audited(report):
    return rows(report.examples, skipped=None)
