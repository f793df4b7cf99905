"""However a command ends, its exit code and its files say so."""

import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from gate_support import junit_results, saved
from support import COMMAND, SAMPLE_DATA, SAMPLE_MODEL, assert_refused, cli, cli_process

from auditor import AuditError
from auditor._cli import run

RENDERINGS = ("--html", "a.html", "--markdown=a.md", "--junit", "a.xml")
FAILS = ["report", "audit", "--require", "random"]


@pytest.fixture(autouse=True)
def after_a_pass(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("report", saved(tmp_path / "audit"), *RENDERINGS).code == 0


def assert_files_state(words):
    assert junit_results("a.xml") == {"audit": ["Error"]}
    for name in ("a.html", "a.md", "a.xml"):
        text = Path(name).read_text()
        assert words in text and "PASS" not in text and "secret" not in text


def raising(monkeypatch, error):
    def load(_):
        raise error

    monkeypatch.setattr("auditor._report.report.Report.load", load)


def with_report_loaded_by(code, *options):
    """The real program, with `code` where a user's would run. It spares importing torch."""
    script = f"""
import atexit, ctypes, os, time, auditor.__main__ as program
def run(arguments, real=program.run):
    from auditor import Report
    def load(folder, real=Report.load):
        {code}
        return real(folder)
    Report.load = load
    return real(arguments)
program.run = run
program.main()
"""
    return [sys.executable, "-c", script, *FAILS, *RENDERINGS, *options]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["check", SAMPLE_MODEL, "absent.jsonl"], "no data file"),
        (["check", SAMPLE_MODEL, SAMPLE_DATA, "--sed", 1], "No such option"),
        (["batch", SAMPLE_MODEL], "Missing option"),
        (["batch", SAMPLE_MODEL, "--data", SAMPLE_DATA, "--timeout", 0], "seconds above 0"),
        (["batch", SAMPLE_MODEL, "--data", SAMPLE_DATA, "--timeout", "nan"], "seconds above 0"),
        (["report", "<absent>"], "no report folder &lt;absent&gt;"),
    ],
)
@pytest.mark.one_in(2)
def test_a_refusal_replaces_an_earlier_pass(arguments, words):
    assert cli(*arguments, *RENDERINGS).code == 2
    assert_files_state(words)
    assert cli("report", "audit", *RENDERINGS).code == 0


def test_help_changes_no_file():
    assert cli("check", *RENDERINGS, "--help").code == 0 and "PASS" in Path("a.md").read_text()


@pytest.mark.parametrize(
    ("error", "code", "words"),
    [
        (AuditError("Row 3 is wrong.", quote="secret\x1b[2J"), 2, "Row 3 is wrong."),
        (EOFError("secret"), 4, "EOFError"),
        (GeneratorExit("secret"), 4, "GeneratorExit"),
        (PermissionError(13, "Permission denied", "place"), 2, "place: Permission denied"),
        (KeyboardInterrupt(), 130, "interrupted"),
    ],
)
@pytest.mark.parametrize("shown_on", ["a log", "a terminal", "a terminal with --no-text"])
def test_only_a_terminal_is_shown_what_an_error_quotes(monkeypatch, error, code, words, shown_on):
    raising(monkeypatch, error)
    monkeypatch.setattr(sys, "stderr", stderr := io.StringIO())
    stderr.isatty = lambda: "terminal" in shown_on
    assert run(["report", "audit", *RENDERINGS, *(["--no-text"] if "--no-text" in shown_on else [])]) == code
    assert_files_state(words)
    quotes = "secret" in f"{error} {getattr(error, 'quote', '')}"
    assert ("secret" in stderr.getvalue()) == (quotes and shown_on == "a terminal")
    assert "\x1b" not in stderr.getvalue() and ("Traceback" in stderr.getvalue()) == (code == 4)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("report absent 2>/dev/full", 2),
        ("report absent 2>&-", 2),
        ("report --wrong 2>/dev/full", 2),
        ("report audit 2>&- >&- <&-", 0),
        ("report audit --markdown a.md >/dev/full 2>&1", 2),
    ],
)
@pytest.mark.one_in(2)
def test_a_closed_or_full_stream_gives_no_verdict_of_its_own(arguments, code):
    done = subprocess.run(["sh", "-c", f'exec "$@" {arguments}', "sh", *COMMAND], capture_output=True)
    assert (done.returncode, done.stdout) == (code, b"")
    assert ("PASS" in Path("a.md").read_text()) == ("a.md" not in arguments)


def test_a_loader_that_ends_the_process_gives_no_pass():
    Path("loader.py").write_text("import os\ndef load(path):\n    os._exit(0)\n")
    done = cli_process("check", SAMPLE_MODEL, SAMPLE_DATA, "--loader", "loader.py:load", *RENDERINGS)
    assert_refused(done, "os._exit")
    assert_files_state("ended the process")


@pytest.mark.parametrize(
    ("code", "status"),
    [("os._exit(1)", 2), ("ctypes.CDLL(None).exit(0)", 2), ("atexit.register(os._exit, 0)", 1)],
)
def test_no_status_but_the_verdict_gets_through(code, status):
    assert subprocess.run(with_report_loaded_by(code), capture_output=True).returncode == status


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_kill_leaves_no_process_and_no_pass(number):
    command = with_report_loaded_by("os.write(1, b'started\\n'); time.sleep(60)")
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        assert process.stdout.readline() == b"started\n"
        os.kill(process.pid, number)
        assert process.stdout.read() == b""  # it ends when the child does, which would else print a verdict
    assert process.returncode == (130 if number == signal.SIGINT else -number)
    assert_files_state("gave no verdict")
