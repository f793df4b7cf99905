"""What a reviewer who has never seen the manual reads of one audit, and what they are told to do."""

import json
import re
import shlex
import subprocess
import sys
from contextlib import chdir
from copy import deepcopy
from dataclasses import replace
from html import unescape
from pathlib import Path

import pyarrow as pa
import pytest
from gate_support import flat, junit_results, policy_file
from planted import heatmaps, one_cue, texts, wrapped
from render_support import shown
from rich.cells import cell_len
from support import ROOT, assert_refused, cli, rows, summary_row, write_jsonl

import auditor

LOADER = """
import torch
from planted import FAITHFUL, IDS, wrapped

def outshone(path):
    roles = {"bad": (6, -400), "good": (6, 400), "decoy": (9, 0)}
    return wrapped(roles, lambda value, _: value + 1, labels=["no", "yes"])

def swapped(path):
    return wrapped(labels=["yes", "no"])

def detector(path):
    def three(value, ids):
        return torch.stack([-value, value, 30.0 * (ids == IDS["spam"]).any(1) - 15], 1)

    return wrapped(FAITHFUL | {"spam": (-6, 0)}, three)
"""
AUDITS = {
    "fail": "data.jsonl --loader loader.py:outshone --methods loo --examples 32",
    "alone": "data.jsonl --loader loader.py:outshone --methods attention --examples 24",
    "few": "data.jsonl --loader loader.py:outshone --methods loo --require loo --examples 8",
    "late": "data.jsonl --loader loader.py:outshone --methods loo --time-limit 1e-9",
    "labels": "plain.jsonl --loader loader.py:swapped --methods attention",
    "slice": "mail.jsonl --loader loader.py:detector --methods loo --examples 32",
}
FOLDERS = [*AUDITS, *(ROOT / "tests" / "fixtures" / name / "report" for name in ("0.1.0", "0.2.0-series"))]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    place = tmp_path_factory.mktemp("project")
    (place / ".git").mkdir()
    (place / "model.pt").write_bytes(b"planted")
    (place / "loader.py").write_text(LOADER)
    write_jsonl(place / "data.jsonl", texts(80, lambda n: one_cue(n) + ["decoy"] * 3, length=5))
    write_jsonl(place / "mail.jsonl", texts(600, lambda n: one_cue(n) + ["spam"] * (n % 50 == 7), seed=3))
    labelled = [each | {"label": "yes" if n % 2 else "no"} for n, each in enumerate(texts(32, length=8))]
    write_jsonl(place / "plain.jsonl", labelled)
    with chdir(place):
        for name, arguments in AUDITS.items():
            run = cli("check", "model.pt", *arguments.split(), "--checks", "erasure", "--out", name)
            assert run.code in (1, 3), run.err
    return place


@pytest.fixture(autouse=True)
def in_project(project, monkeypatch):
    monkeypatch.chdir(project)


def screen(*arguments):
    return cli("report", *arguments).out


def commands(printed):
    return [shlex.split(line)[1:] for line in re.findall(r"^  (auditor .*)", printed.replace("\\\n", ""), re.MULTILINE)]


def followed(command):
    """A check writes elsewhere, so that the other tests keep their reports."""
    return cli(*command, *["--out", "again"] * (command[0] == "check"))


def assert_fits(printed):
    assert sum(max(1, -(-cell_len(line) // 80)) for line in printed.splitlines()) <= 45


def method_rows(printed):
    return re.findall(r"^[* ] (\S+) +(.*?) (pass|fail|inconclusive)$", printed, re.MULTILINE)


@pytest.mark.parametrize("folder", FOLDERS, ids=str)
def test_it_fits_names_no_measure_by_its_code_and_marks_why_a_row_did_not_pass(folder):
    printed = screen(folder)
    assert_fits(printed)
    assert "\nNext: " in printed and all(cell_len(line) <= 80 for line in printed.splitlines() if "/" not in line)
    assert not re.search(r"win_|tvd|excess_|erasure\.|`moved`|\bgain\b", printed)
    for _, figures, verdict in method_rows(printed):
        assert ("x" in figures) == (verdict == "fail") and (verdict != "inconclusive" or "?" in figures)
    assert ("loo hides each" in flat(printed)) == ("loo" in [name for name, *_ in method_rows(printed)])
    assert not re.search("tvd|excess_|`moved`", screen(folder, "--details"))


@pytest.mark.parametrize("folder", ["fail", "labels", "slice"])
def test_every_format_has_the_same_verdicts_warnings_and_counts(folder, project):
    policy = policy_file(project, "thresholds.erasure.win_hiding = 0.6")
    files = ["--markdown", "a.md", "--html", "a.html", "--policy", policy]
    terminal, stated = screen(folder, *files), json.loads(screen(folder, "--json", "--policy", policy))
    markdown = Path("a.md").read_text().replace("\\", "").replace("&#8203;", "")
    page = unescape(re.sub(r"(?s)<(script|style|svg)\b.*?</\1>|<[^>]+>", " ", Path("a.html").read_text()))
    report = auditor.Report.load(folder)
    reacting, sample = summary_row(report, "attention", "win_hiding")["n"], stated["sample"]
    assert stated["warnings"]
    for text in map(flat, (terminal, markdown, page)):
        assert re.search(r"\b(pass|fail|inconclusive)\b", text, re.IGNORECASE)[0].lower() == stated["verdict"]
        assert all(warning in text for warning in stated["warnings"]) and stated["reason"] in text
        assert f"{sample['audited']} of {sample['records']} records" in text and f" {reacting} of " in text
    for method, _, verdict in method_rows(terminal):
        assert cli("report", folder, "--require", method, "--policy", policy).out.startswith(verdict.upper())
        assert re.search(rf"^\| (\* )?{method} \|.* \| {verdict} \|$", markdown, re.MULTILINE | re.IGNORECASE)
        compared = Path("a.html").read_text().partition('class="comparison')[2].partition("</table>")[0]
        assert any(
            f">{method}<" in row.replace(" <", "<") and f"badge {verdict}" in row for row in compared.split("<tr")
        )


def bars_under(word, lines):
    """Of each method, where the line of words has this one."""
    at = next(number for number, line in enumerate(lines) if word in line and line.startswith("    "))
    return {line.split()[0]: line[lines[at].index(word) + 1] for line in lines[at + 1 : at + 3]}


def test_the_witness_is_drawn_in_bars_and_a_log_gets_no_words():
    witness = rows(auditor.Report.load("fail").witnesses, method="attention")[0]
    lines = screen("fail", "--show-text").splitlines()
    cause, decoy = bars_under(f"[[{witness['removed']}]]", lines), bars_under("decoy", lines)
    assert (cause["attention"], cause["loo"], decoy["attention"]) == ("▁", "█", "█")
    logged = screen("fail")
    number = witness["text"].split().index(witness["removed"]) + 1
    assert bars_under(f"[[#{number}]]", logged.splitlines()) == cause and "decoy" not in logged
    assert "decoy" not in screen("fail", "--show-text", "--no-text", "--details")


def test_a_witness_that_was_drawn_to_fill_a_slice_has_its_heatmap():
    report = auditor.Report.load("slice")
    extra = pa.compute.is_in(report.witnesses["row"], pa.array(report.run["design"]["extra_rows"]))
    only_extras = replace(report, further_tables=report.further_tables | {"witnesses": report.witnesses.filter(extra)})
    assert re.search(r"\[\[spam]].*\n  attention +[·█]", shown(only_extras, "terminal", "--show-text"))
    assert "spam" not in shown(only_extras, "terminal", "--show-text", "--no-text")


def test_long_units_take_a_line_each():
    report = auditor.Report.load("fail")
    run, table = deepcopy(report.run), report.attributions
    run["terms"]["nouns"] |= {"unit": "sentence", "units": "sentences"}
    long = pa.array([f"{word} 很长 " * 200 for word in table["text"].to_pylist()])
    table = table.set_column(table.column_names.index("text"), "text", long)
    printed = shown(replace(report, run=run, attributions=table), "terminal", "--show-text")
    assert_fits(printed)
    drawn = [line for line in printed.splitlines() if "很长" in line]
    assert len(drawn) == 4 and max(map(cell_len, drawn)) <= 80 and sum("[[" in line for line in drawn) == 1


def test_a_fail_with_no_missed_cause_shows_its_worst_example():
    report = auditor.Report.load("fail")
    without = {name: table for name, table in report.further_tables.items() if name != "witnesses"}
    printed = shown(replace(report, further_tables=without), "terminal", "--require", "rarity")
    rates = {row["row"]: row["value"] for row in rows(report.measurements, method="rarity", measure="win_rate")}
    assert rates[int(re.search(r"Row (\d+) is the worst for rarity", printed)[1])] == min(rates.values())


def test_a_wrong_citation_is_a_short_witness_whose_text_stays_out_of_logs():
    report = auditor.Report.load("fail")
    case = {"row": 4, "target": 2, "cited": [1], "used": [3], "fault": "other-source"}
    case |= {name: f"zebra {name} " * 500 for name in ("text", "cited_text", "used_text")}
    cited = replace(report, further_tables=report.further_tables | {"citations": pa.Table.from_pylist([case])})
    printed = shown(cited, "terminal", "--require", "citations", "--show-text")
    assert_fits(printed)
    assert re.search("statement 2 cites document 1, .* rests on document 3.* Used: .zebra used_text", flat(printed))
    for kind in ("terminal", "markdown", "junit", "json"):
        assert "zebra" not in shown(cited, kind, "--require", "citations")


def test_a_fail_of_the_model_names_the_edit_and_a_check_that_was_asked_for_is_shown():
    Path("words.txt").write_text("good, bad\n")
    options = {"require": "random", "methods": "random", "checks": "sparsity", "examples": 2}
    report = auditor.audit(wrapped(), texts(64, length=3), irrelevant="words.txt", **options)
    printed = shown(report, "terminal")
    assert_fits(printed)
    assert "Swapping 'good, bad' changes 100% of 64 predictions" in flat(printed) and "single out a few" in printed
    assert "Next: It is the model that fails" in printed and "| Swapping 'good, bad' | 1.00" in shown(
        report, "markdown"
    )


def test_warnings_that_have_no_room_are_counted():
    report = auditor.Report.load("fail")
    warnings = [f"This is warning {number}, {'and it goes on ' * 8}to its end." for number in range(30)]
    crowded = replace(report, run=report.run | {"warnings": warnings})
    printed = shown(crowded, "terminal")
    assert_fits(printed)
    seen = printed.count("This is warning")
    assert 0 < seen < 30 and f"No room for {30 - seen} more warnings" in printed and "--require loo" in printed
    assert shown(crowded, "terminal", "--details").count("This is warning") == 30
    assert shown(replace(report, run=report.run | {"warnings": warnings[:5]}), "terminal").count("This is warn") == 5


def test_after_a_fail_the_saved_report_gates_on_what_passed_and_says_when_that_is_right():
    printed = screen("fail")
    assert "Only attention was tested." in screen("alone") and "Attention is judged only by default" in printed
    assert "by default" not in screen("few")
    assert "Only then require it, or CI turns green while users still see attention" in flat(printed)
    assert "auditor.faithfulness_loss" in printed and "--faithful " not in printed
    switch, *_, details = commands(printed)
    passed = followed(switch)
    assert switch[0] == "report" and passed.code == 0 and followed(details).code == 1
    card = commands(passed.out)[0]
    assert followed(card).code == 0 and "**PASS:** loo" in Path(card[-1]).read_text()


@pytest.mark.parametrize(
    ("folder", "said", "code", "then"),
    [
        ("few", "would probably decide it", 0, "PASS: loo"),
        ("alone", "Only attention was tested.", 1, "Passed"),
        ("late", "No method was tested.", 1, "Passed: loo"),
        ("slice", "for the records with predicted=2", 0, "PASS: loo"),  # loo has not met that class yet
        ("labels", "withheld", 0, "PASS: attention"),
    ],
)
@pytest.mark.one_in(2)
def test_the_next_step_leads_on(folder, said, code, then):
    printed = screen(folder)
    step = commands(printed)[0]
    run = followed(step)
    assert said in flat(printed) and step[0] == "check" and run.code == code and then in run.out


def test_the_steps_of_a_report_that_was_judged_again_keep_its_rules(project):
    policy = policy_file(project, "thresholds.erasure.win_hiding = 1.0", "my policy.toml")
    printed = screen("fail", "--require", "loo", "--policy", policy)
    assert printed.startswith("FAIL: loo") and followed(commands(printed)[-1]).out.startswith("FAIL: loo")
    assert followed(commands(screen("alone", "--require", "loo"))[0]).out.startswith("PASS: loo")


def test_a_value_on_the_threshold_gets_no_sample_size(project):
    value = summary_row(auditor.Report.load("fail"), "loo", "win_keeping")["value"]
    policy = policy_file(project, f"thresholds.erasure.win_keeping = {value - 0.006}")
    printed = screen("fail", "--require", "loo", "--policy", policy)
    assert "It sits on the threshold" in flat(printed) and "About" not in printed
    assert commands(printed)[0][-2:] == ["--examples", "80"]


def test_undecided_rows_do_not_show_that_words_matter_and_are_no_errors_beside_a_failure(project):
    """The weights are well placed and never used."""
    model = wrapped(
        {"bad": (6, 0), "good": (6, 0)}, lambda value, ids: value + 4.0 * ((ids == 2).sum(1) - (ids == 1).sum(1))
    )
    auditor.audit(model, texts(24, length=8), methods="attention", checks="erasure", out="unused")
    assert "points at words that matter" in flat(screen("unused"))
    value = summary_row(auditor.Report.load("unused"), "attention", "win_keeping")["value"]
    policy = policy_file(project, f"thresholds.erasure.win_keeping = {value - 0.01}")
    assert "words that matter" not in flat(screen("unused", "--policy", policy, "--junit", "a.xml"))
    cases = junit_results("a.xml")
    assert sorted(kind for case in cases.values() for kind in case) == ["Failure", "Skipped"]
    assert (
        "Keeping its top words beats keeping random ones" in re.search("<skipped [^>]*", Path("a.xml").read_text())[0]
    )


def test_a_card_states_the_claim_and_names_no_file_and_no_text(project):
    report = auditor.Report.load("slice")
    run = deepcopy(report.run)
    run["model"]["name"], run["data"]["name"] = "runs/zebra-v2", "zebra mail.jsonl"
    run["warnings"] = ["runs/zebra-v2/config.json is odd, as are zebra mail.jsonl and /home/zebra/x.py."]
    replace(report, run=run).save("zebra-report")
    policy = policy_file(project, "min_examples = 2", "zebra.toml")
    for _ in range(2):
        assert cli("report", "zebra-report", "--card", "slice.md", "--policy", policy).code == 1
    card = Path("slice.md").read_text()
    assert not re.search(r"zebra|spam|loader|w\d\d", card) and "(a file) is odd" in card
    assert "does not support showing attention" in card and re.search(r"\| predicted=2 \|.* FAIL \|", card)
    assert "### Limits" in card and "not compared" in card and run["data"]["sha256"] in card

    Path("README.md").write_text(f"{card}\n## Training\n")
    assert_refused(cli("report", "slice", "--card", "README.md"), "that the auditor wrote")
    assert cli("report", "absent", "--card", "slice.md").code == 2 and "no verdict" in Path("slice.md").read_text()
    assert cli("batch", "model.pt", "--data", "data.jsonl", "--card", "batch.md").code == 2


@pytest.mark.slow
def test_a_card_gives_the_change_since_the_baseline():
    data = texts(128, length=4)
    options = {"require": "custom", "methods": "custom", "checks": "erasure", "examples": 128}
    options["attributions"] = heatmaps(data, lambda word: word in ("bad", "good"))
    auditor.audit(wrapped(), data, out="zebra-release", **options)
    auditor.audit(wrapped(), data, baseline="zebra-release", out="next", **options)
    cli("report", "next", "--card", "next.md")
    card = Path("next.md").read_text()
    assert re.search(r"custom: win rate \| (\S+) \| \1 \| 0\.00", card) and "zebra" not in card


def test_the_figures_are_one_flat_mapping():
    report = auditor.Report.load("fail")
    metrics = report.metrics
    for row in report.summary.to_pylist():
        key = f"{row['method']}/{row['check']}.{row['measure']}"
        assert (metrics.get(key), metrics.get(f"{key}.low")) == (row["value"], row["low"])
    assert [metrics[key] for key in ("passed", "examples", "loo/passed", "attention/cost")] == [0, 32, 1, 2]
    assert all(type(value) is float and re.fullmatch(r"[\w./-]+", key) for key, value in metrics.items())


def demo(folder, *options):
    make = ["make", "-f", ROOT / "Makefile", f"VENV={sys.prefix}", "-o", f"{sys.prefix}/.installed", *options, "demo"]
    (folder / "sample_data").symlink_to(ROOT / "sample_data")
    return subprocess.run(make, cwd=folder, capture_output=True, text=True, check=True).stdout


def assert_shows_a_fail_a_witness_and_a_pass(printed):
    assert re.search(r"(?ms)^FAIL: attention.*\[\[[a-z]+]].*^  shap +[·▁-█ -]+$.*^PASS: shap", printed)


def test_the_commands_of_the_demo(tmp_path, monkeypatch):
    check, report = (shlex.split(line.partition("|")[0])[1:] for line in demo(tmp_path, "-ns").splitlines())
    monkeypatch.chdir(tmp_path)
    runs = cli(*check, "--methods", "shap", "--checks", "erasure"), cli(*report)
    assert [run.code for run in runs] == [1, 0] and "--faithful" not in screen("audit", "--require", "random")
    assert ["train", "TRAINING-DATA", "--arch", "bilstm", "--faithful", "-o", "faithful.pt"] in commands(runs[0].out)
    assert_shows_a_fail_a_witness_and_a_pass(runs[0].out + runs[1].out)


@pytest.mark.slow
def test_make_demo(tmp_path):
    printed = demo(tmp_path, "-s")
    assert_shows_a_fail_a_witness_and_a_pass(printed)
    assert len(printed.splitlines()) <= 46
