"""The comparison, on copies of one report whose measurements are planted."""

import json
import re
import shlex
from dataclasses import replace
from html import unescape

import numpy as np
import pyarrow as pa
import pytest
from markdown_it import MarkdownIt
from render_support import said_of, save_batch, shown
from scipy.stats import binomtest
from support import ROOT, cli, rows

from auditor import Report
from auditor._results import changes as sign_tests
from auditor._results.accuracy import accuracy_of
from auditor._results.ranking import Contender, Ranking
from auditor._results.results import summary_table, table
from auditor._results.summary import Measurement


@pytest.fixture
def planted(sample_report):
    def report(moved, first_row=1, require=("attention",), right=None, warnings=()):
        """Erasure passes, and `moved` has the given values. `right` has the predictions on the whole data."""
        numbers = range(first_row, first_row + len(moved))
        wins = {"win_hiding": 1.0, "win_keeping": 1.0, "shown": 1.0, "gain": 0.5}
        measurements = [
            {"row": row, "check": check, "method": method, "measure": measure, "value": value, "reason": None}
            for row, share in zip(numbers, moved, strict=True)
            for method in require
            for check, values in (("erasure", wins), ("permutation", {"moved": float(share)}))
            for measure, value in values.items()
        ]
        run = sample_report.run | {"policy": sample_report.run["policy"] | {"require": require}, "warnings": warnings}
        run["design"] = run["design"] | {"methods": require, "rounds": [len(moved)], "skipped": {}, "estimates": []}
        run["design"] |= {"slices": [], "extra_rows": []}
        tables = {"measurements": measurements, "examples": [{"row": row} for row in numbers], "attributions": []}
        unjudged = replace(sample_report, **{name: table(name, content) for name, content in tables.items()}, run=run)
        summary = unjudged.judge.summarise((Measurement(**each) for each in measurements), unjudged.info.design)
        judged = {"verdict": summary.verdict, "causes": summary.cause_codes()}
        further = {}
        if right is not None:
            further["accuracy"] = pa.table({"row": np.arange(len(right)), "right": right})
            run["accuracy"] = {"labelled": len(right)}
        return replace(unjudged, summary=summary_table(summary), run=run | judged, further_tables=further)

    return report


def ones(count):
    return np.arange(100) < count


def right(count):
    return np.arange(1000) < count


def table_in(text):
    return {line.split()[0]: line.split()[1:] for line in text.splitlines() if re.match(r"\S+\.pt  ", line)}


def changes(reports):
    return [(c["since"], c["at"]) for c in json.loads(shown(reports, "json"))["changes"]]


@pytest.mark.slow
def test_the_table_shows_where_faithfulness_changed(planted):
    reports = [(f"run/epoch-{n}.pt", planted(ones(count))) for n, count in enumerate((95, 96, 20, 21), 1)]
    reports.insert(2, ("run/broken.pt", "It is [/b]damaged\x1b[2J."))
    text = shown(reports, "terminal")
    cells = table_in(text)
    assert cells["epoch-2.pt"] == ["1=", "pass", "1.00", "1.00", "1.00", "0.96"]
    assert cells["epoch-3.pt"] == ["3=", "fail", "1.00", "1.00", "1.00", "0.20x"]
    assert cells["broken.pt"] == ["error"]
    said = " ".join(text.split())
    assert said.startswith("ERROR: of 5 checkpoints, for attention, 2 passed, 2 failed and 1 could not be audited.")
    title = reports[0][1].definitions.measure("permutation.moved").title.format(units="words")
    assert f'epoch-3.pt: pass became fail; "{title}" fell to 0.20, from 0.95 at epoch-1.pt.' in said
    assert f"shuffle: {title} (needs 0.67)" in said
    assert "epoch-2.pt:" not in said and "[/b]damaged\\x1b[2J" in said
    details = shown(reports, "terminal", "--details")
    assert all(label in details and label not in text for label in ("SHA-256", "Versions", "Date", "Policy", "Models"))


def test_a_slow_drift_shows_once_the_sign_test_proves_it(planted):
    reports = [(str(step), planted(ones(90 - 2 * step))) for step in range(8)]
    first = next(step for step in range(1, 8) if binomtest(0, 2 * step).pvalue < 0.05 / (4 * 7))
    assert changes(reports) == [("0", str(first))]


def test_noise_is_rarely_called_a_change(planted):
    rng = np.random.default_rng(0)
    gates, gate = sign_tests.Gates.of("", planted(ones(70))), ("permutation.moved", "attention")

    def noisy():
        values = (rng.random(100) < 0.7).astype(float)
        return replace(gates, means={gate: replace(gates.means[gate], value=values.mean())}, values={gate: values})

    assert np.mean([any(sign_tests.changes([noisy() for _ in range(10)])) for _ in range(300)]) <= 0.05


def test_different_examples_are_announced(planted):
    reports = [("a", planted(ones(90))), ("b", planted(ones(90), first_row=4))]
    assert "100 each, and 97 in common" in " ".join(shown(reports, "terminal").split())
    assert json.loads(shown(reports, "json"))["warnings"] and not changes(reports)


def test_long_names_and_several_methods_fit(planted):
    report = planted(ones(70), require=("attention", "integrated-gradients"))
    names = [f"{letter}/{'字' * 15}-{'x' * 20}.pt" for letter in "ab"]
    text = shown([(name, report) for name in names], "terminal")
    assert max(map(len, text.splitlines())) <= 80
    assert all(name in text.splitlines() for name in names) and text.count("\n  integrated-gradients") == 2


def test_those_that_pass_come_first_then_the_more_accurate_then_the_more_faithful(planted):
    figures = {"a": (100, 800), "b": (88, 900), "c": (100, 899), "d": (20, 950), "e": (100, 802)}
    reports = [(f"{name}.pt", planted(ones(moved), right=right(hits))) for name, (moved, hits) in figures.items()]
    text = shown(reports, "terminal")
    cells, said = table_in(text), " ".join(text.split())
    assert [cells[f"{name}.pt"][0] for name in "abcde"] == ["3=", "2", "1", "5", "3="]
    low, high = binomtest(899, 1000).proportion_ci()
    assert cells["c.pt"][2:4] == ["89.9%", f"+-{89.9 - 100 * low:.1f}"] and "on all 1,000 labelled" in said
    assert f"89.9% [{100 * low:.1f},{100 * high:.1f}]" in shown(reports, "terminal", "--details")
    assert "Best: c.pt. It ties on accuracy with 1 other, and is more faithful." in said
    assert "d.pt predicts better (95.0% against 89.9%), but did not pass." in said


def test_the_pick_says_what_it_gives_up(planted):
    reports = [("a.pt", planted(ones(50), right=right(700))), ("b.pt", planted(ones(10), right=right(800)))]
    said = said_of(reports)
    assert "Best: b.pt. It is the most accurate of all. No checkpoint passed. a.pt is more faithful, but less" in said


def test_equals_are_rarely_told_apart(planted):
    rng, gates = np.random.default_rng(0), sign_tests.Gates.of("", planted(ones(70)))
    accuracy = accuracy_of(planted(ones(70), right=right(800)))

    def noisy():
        hits, moved = rng.random(1000) < 0.8, {("permutation.moved", "attention"): 1.0 * (rng.random(100) < 0.7)}
        own = replace(accuracy, right=hits, value=hits.mean())
        return Contender("", "fail", own, replace(gates, values=gates.values | moved))

    assert np.mean([len(Ranking([noisy() for _ in range(4)]).groups) > 1 for _ in range(200)]) <= 0.1


def test_a_batch_of_an_earlier_release_says_that_its_accuracy_is_of_the_sample(sample_report):
    said = said_of([("a.pt", sample_report), ("b.pt", sample_report)])
    assert "Tied for best: a.pt and b.pt." in said and "the audited examples alone (32 labelled records)" in said


def test_rankers_are_compared_by_map():
    report = Report.load(ROOT / "tests" / "fixtures" / "0.2.0-ranker" / "report")
    (row,) = rows(report.summary, measure="map")
    text = shown([("a.pt", report), ("b.pt", report)], "terminal")
    assert table_in(text)["a.pt"][2] == f"{row['value']:.1%}" and "map: Mean average precision" in " ".join(
        text.split()
    )


def test_many_checkpoints_fit_one_screen_whose_next_step_works(planted, tmp_path, monkeypatch):
    monkeypatch.setattr("auditor._render.formats.terminal.batch.HEIGHT", 36)  # spares saving forty reports
    good, bad = planted(ones(95), right=right(900)), planted(ones(20), right=right(800))
    save_batch(tmp_path, [(f"epoch-{number}.pt", bad if number % 4 else good) for number in range(1, 13)])
    text = cli("report", tmp_path).out
    assert len(text.splitlines()) <= 36 and "--details lists the other" in text
    assert {"epoch-4.pt", "epoch-12.pt"} < set(table_in(text))
    assert cli(*shlex.split(re.search("^  auditor (.*)", text.replace("\\\n", ""), re.M)[1])).code == 0


def test_every_format_has_the_same_verdicts_warnings_and_counts(planted, tmp_path):
    reports = [
        ("a.pt", planted(ones(20), right=right(700), warnings=["It is <odd>."])),
        ("b.pt", planted(ones(95), first_row=4, right=right(900))),
        ("c.pt", planted(ones(75), right=right(800))),
        ("d.pt", "It is cut short."),
    ]
    save_batch(tmp_path / "audit", reports)
    terminal = cli("report", tmp_path / "audit", "--html", tmp_path / "html", "--markdown", tmp_path / "md").out
    pages = [(tmp_path / "html").read_text(), MarkdownIt().enable("table").render((tmp_path / "md").read_text())]
    visible = [unescape(re.sub(r"(?s)<(script|style)\b.*?</\1>|<[^>]+>|[✓✕!?]", " ", page)) for page in pages]
    expected = [
        "of 4 checkpoints, for attention, 1 passed, 1 failed, 1 inconclusive and 1 could not be audited.",
        "they have 100 each, and 97 in common",
        "a.pt: it is <odd>.",
        "best: b.pt. it is the only one that passed.",
        "where faithfulness changed b.pt: fail became pass",
        "it is cut short.",
        "on all 1,000 labelled records",
    ]
    for text in (terminal, *visible):
        said = " ".join(text.replace("\u200b", "").lower().split())
        assert said.count("warning:") == 2 and all(sentence in said for sentence in expected), said
        for name, rank, figures in (("a", 3, "fail 70.0%"), ("b", 1, "pass 90.0%"), ("c", 2, "inconclusive 80.0%")):
            assert f"{name}.pt {rank} {figures}" in said or f"{rank} {name}.pt {figures}" in said
