"""Reports and batches in every format, as `auditor report` gives them."""

import json
import tempfile
from pathlib import Path

from support import cli

FILES = ("html", "markdown", "junit")


def save_batch(folder, named):
    """`named` holds each checkpoint's name, with its report or the message of its error."""
    entries = []
    for number, (name, report) in enumerate(named):
        if isinstance(report, str):
            entries.append({"checkpoint": name, "folder": None, "error": report})
        else:
            report.save(folder / str(number))
            entries.append({"checkpoint": name, "folder": str(number)})
    folder.mkdir(exist_ok=True)
    index = {"format": "auditor-batch", "format_version": 1, "checkpoints": entries}
    (folder / "batch.json").write_text(json.dumps(index))


def shown(source, kind, *options):
    """A report, a list for `save_batch` or a saved folder, in one format: "terminal", "json" or one of FILES."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, file = Path(scratch, "audit"), Path(scratch, "shown")
        if isinstance(source, Path):
            folder = source
        elif isinstance(source, list):
            save_batch(folder, source)
        else:
            source.save(folder)
        asked = {"terminal": [], "json": ["--json"]}.get(kind, [f"--{kind}", file])
        run = cli("report", folder, *asked, *options)
        assert run.out, run.err
        return file.read_bytes().decode() if kind in FILES else run.out


def page_of(source):
    return shown(source, "html")


def said_of(source, *options):
    """At a terminal, in detail, without its line breaks."""
    return " ".join(shown(source, "terminal", "--details", *options).split())
