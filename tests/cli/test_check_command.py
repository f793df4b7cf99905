"""`auditor check`, as a user and a pipeline see it."""

import gzip
import json
import os
import pty
import random
import shlex
import signal
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
from support import (
    COMMAND,
    NO_ATTENTION,
    SAMPLE_DATA,
    SAMPLE_MODEL,
    assert_refused,
    audited,
    cli,
    rows,
    sample_records,
    summary_row,
    write_jsonl,
)

import auditor

QUICK = ("--methods", "loo", "--checks", "erasure")
COLUMNS = {
    "summary": "check method measure value low high threshold n required verdict reason",
    "examples": "row id key text pair label prediction probability units truncated skipped",
    "measurements": "row check method measure value reason",
    "attributions": "row method unit text segment start end score",
    "curves": "row check method series x y",
}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check(*options, data=SAMPLE_DATA):
    return cli("check", SAMPLE_MODEL, data, *options)


def test_a_pass_writes_the_promised_folder(tmp_path):
    run = check("--require", "shap", "--examples", 32)
    assert (run.code, run.out[:5]) == (0, "PASS:")
    assert "\x1b" not in run.out + run.err
    assert all(len(line) <= 80 for line in run.out.splitlines() if str(SAMPLE_DATA.parent) not in line)
    for name, columns in COLUMNS.items():
        table = pq.read_table(tmp_path / "audit" / f"{name}.parquet")
        assert len(table) and set(columns.split()) <= set(table.column_names)
    described = json.loads((tmp_path / "audit" / "run.json").read_text())
    assert (described["format_version"], described["verdict"]) == (2, "pass")
    assert described["stages"]["shap"]["rows"] > 0


def test_a_fail_offers_a_command_that_passes():
    failed = check("--require", "random", "--hide", "mask", *QUICK)
    assert (failed.code, failed.out[:5]) == (1, "FAIL:")
    assert "is not a faithful explanation" in failed.out
    command = failed.out[failed.out.index("  auditor report") :].splitlines()[0]
    assert cli(*shlex.split(command)[1:]).code == 0


def test_too_few_examples_are_inconclusive_and_say_how_many_would_do():
    run = check("--require", "loo", "--examples", 10, *QUICK)
    assert (run.code, run.out[:13]) == (3, "INCONCLUSIVE:")
    assert "--examples" in run.out.split("\n\n")[1]


def test_a_required_method_that_cannot_run_is_no_pass():
    run = check("--require", "rollout", "--require", "loo", *QUICK)
    assert run.code == 3 and "no self-attention layers" in " ".join(run.out.split())


def test_json_is_all_that_stdout_holds():
    run = check("--json", "--examples", 4)
    printed = json.loads(run.out)
    assert printed["summary"] == auditor.Report.load("audit").summary.to_pylist()
    assert (printed["verdict"], run.code) == ("inconclusive", 3)


def test_required_work_runs_whatever_is_selected():
    report = auditor.audit(SAMPLE_MODEL, SAMPLE_DATA, methods=["gradient"], checks=["agreement"], examples=3)
    assert set(report.attributions["method"].to_pylist()) == {"attention", "gradient", "rarity", "random"}
    assert set(report.summary["check"].to_pylist()) == {"erasure", "permutation", "agreement"}
    assert [row["measure"] for row in rows(report.summary, required=True)] == [
        "win_hiding",
        "win_keeping",
        "shown",
        "moved",
    ]


@pytest.mark.slow
def test_numbers_repeat_whatever_the_order_of_the_file_or_its_copies(sample_report, tmp_path):
    records = sample_records() * 2
    random.Random(1).shuffle(records)
    (tmp_path / "data.jsonl.gz").write_bytes(gzip.compress(write_jsonl(tmp_path / "plain", records).read_bytes()))
    again = auditor.audit(SAMPLE_MODEL, tmp_path / "data.jsonl.gz", examples=32)
    assert again.summary == sample_report.summary
    assert again.attributions["score"] == sample_report.attributions["score"]
    assert again.run["sample"]["copies"] == 400
    reseeded = auditor.audit(SAMPLE_MODEL, SAMPLE_DATA, examples=32, seed=1, **NO_ATTENTION)
    assert reseeded.examples["key"] != sample_report.examples["key"]


def test_numbers_do_not_depend_on_the_batch_size_or_the_other_methods(sample_report):
    alone = auditor.audit(SAMPLE_MODEL, SAMPLE_DATA, examples=32, methods=["loo"], checks=["erasure"], batch_tokens=200)
    for row in alone.summary.to_pylist():
        assert row["value"] == pytest.approx(
            summary_row(sample_report, row["method"], row["measure"])["value"], abs=1e-4
        )


def test_unusable_and_long_texts_are_counted(tmp_path):
    texts = [
        "",
        "   ",
        "delicious",
        "the soup was good " * 9,
        "the lamb was bad",
        "The LAMB was bad",
        "[/b] \x1b[2J ok",
    ]
    run = check("--max-length", 12, *QUICK, data=write_jsonl(tmp_path / "d.jsonl", [{"text": text} for text in texts]))
    report = auditor.Report.load("audit")
    assert sorted(report.examples["row"].to_pylist()) == [1, 2, 3, 4, 5, 6, 7]
    assert len(audited(report)) == 3
    assert [(row["row"], row["units"]) for row in rows(report.examples, truncated=True)] == [(4, 12)]
    assert sorted(report.run["sample"]["skipped"].values()) == [1, 1, 2]
    details = cli("report", "audit", "--details").out
    assert "4 skipped, 1 cut short" in " ".join(run.out.split()) and "one word" in details and "Accuracy" not in details


def test_swapped_labels_are_a_warning_in_the_headline():
    run = check("--labels", "positive,negative", "--examples", 24, *QUICK)
    assert "another order of the labels. Give --labels negative,positive" in " ".join(run.out.split("\n\n")[0].split())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--methods", "shapp"], "Did you mean 'shap'"),
        (["--require", "integrated_gradients"], "Did you mean 'integrated-gradients'"),
        (["--checks", "erase"], "Did you mean 'erasure'"),
        (["--examples", "0"], "at least 1"),
        (["--examples", "many"], "'all' or 'auto'"),
        (["--hide", "blur"], "delete, mask"),
        (["--device", "cuda:99"], "--device cpu"),
        (["--max-length", "1"], "--max-length"),
        (["--time-limit", "0"], "seconds"),
        (["--out", SAMPLE_DATA], "is a file"),
    ],
)
def test_bad_options_are_refused(options, words):
    assert_refused(check(*options), words)


@pytest.mark.parametrize(
    ("content", "words"),
    [(None, "no data file"), ('{"text": "a b"}\n{"text": oops}\n', "line 2"), ('{"text": "one"}\n', "no usable text")],
)
def test_bad_data_is_refused(content, words, tmp_path):
    if content:
        (tmp_path / "d.jsonl").write_text(content)
    assert_refused(check(data="d.jsonl"), words)


def test_a_bug_never_looks_like_a_verdict(monkeypatch):
    monkeypatch.setattr("auditor._checks.permutation._priorities", lambda *_: 1 / 0)
    run = check("--examples", 2)
    assert run.code == 4 and "bug in the auditor" in run.err


@pytest.mark.parametrize(("rounds_in_time", "examples"), [(0, 0), (1, 32)])
def test_a_time_limit_judges_the_last_completed_round(rounds_in_time, examples, monkeypatch):
    from auditor._engine.runner import Runner

    measure, calls = Runner.measure, []

    def with_a_clock_that_runs_out(self, *arguments):
        self._audit.meter.deadline = float("inf") if len(calls) < rounds_in_time else 0
        calls.append(measure(self, *arguments))
        return calls[-1]

    monkeypatch.setattr(Runner, "measure", with_a_clock_that_runs_out)
    run = check("--time-limit", 1000, "--examples", 100, "--require", "shap", *QUICK)
    report = auditor.Report.load("audit")
    assert len(audited(report)) == len(set(report.measurements["row"].to_pylist())) == examples
    assert run.code == (0 if examples else 3) and "may not repeat" in " ".join(run.out.split())


def test_running_out_of_memory_halves_the_batch(monkeypatch):
    from auditor._nets.pooled import PooledClassifier

    options = {"examples": 4, "methods": ["shap", "integrated-gradients"], "checks": ["erasure"]}
    roomy, forward = auditor.audit(SAMPLE_MODEL, SAMPLE_DATA, **options), PooledClassifier.forward

    def cramped(self, ids, *rest, **named):
        if ids.numel() > 100:
            raise RuntimeError("DefaultCPUAllocator: can't allocate memory")
        return forward(self, ids, *rest, **named)

    monkeypatch.setattr(PooledClassifier, "forward", cramped)
    found = auditor.audit(SAMPLE_MODEL, SAMPLE_DATA, **options)
    assert found.attributions["score"].to_pylist() == pytest.approx(roomy.attributions["score"].to_pylist(), abs=1e-3)


def test_a_terminal_shows_the_time_left_and_ctrl_c_keeps_the_earlier_report(sample_report, tmp_path):
    sample_report.save("audit")
    before = {path.name: path.read_bytes() for path in (tmp_path / "audit").iterdir()}
    screen, terminal = pty.openpty()
    command = [*COMMAND, "check", SAMPLE_MODEL, SAMPLE_DATA, "--examples", "all"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "100"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        shown = b""
        while b" s left" not in shown and b" min left" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        while b"Interrupted" not in shown:
            shown += os.read(screen, 4096)
        assert process.wait() == 130 and process.stdout.read() == b""
    os.close(screen)
    assert b"Traceback" not in shown
    assert {path.name: path.read_bytes() for path in (tmp_path / "audit").iterdir()} == before


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [(["--help"], "torch"), (["check", SAMPLE_MODEL, SAMPLE_DATA, "--examples", "1"], "transformers")],
)
def test_nothing_slow_is_imported_without_need(arguments, absent):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and absent not in imported and done.stdout


def test_the_python_api_refuses_what_the_command_would():
    with pytest.raises(auditor.AuditError, match="Did you mean 'examples'"):
        auditor.audit(SAMPLE_MODEL, SAMPLE_DATA, example=3)
    assert auditor.__all__ == [
        *("AuditCallback", "AuditError", "Explainer", "Measure", "Report"),
        *("audit", "check", "faithfulness_loss", "method", "shortcuts", "wrap", "wrap_predict", "wrap_series"),
    ]


@pytest.mark.parametrize("long", ["z" * 10**6, "two words\n" * 10**5], ids=["word", "lines"])
@pytest.mark.parametrize("option", ["MODEL", "DATA", "--seed", "--methods", "--text-field", "--policy", "--plugin"])
def test_no_message_quotes_more_than_a_few_lines_of_an_argument(option, long):
    model, data = (
        long if option == name else usual for name, usual in (("MODEL", SAMPLE_MODEL), ("DATA", SAMPLE_DATA))
    )
    run = cli("check", model, data, *([option, long] if option.startswith("--") else []))
    assert run.code == 2 and len(run.err) < 1200 and run.err.count("\n") < 6
