"""The comparison, on copies of one report whose measurements are planted."""

import json
from dataclasses import replace

import numpy as np
import pytest
from render_support import shown
from scipy.stats import binomtest

from auditor._results import changes as sign_tests
from auditor._results.results import summary_table, table
from auditor._results.summary import Measurement


@pytest.fixture
def planted(sample_report):
    def report(moved, first_row=1, require=("attention",)):
        """Erasure passes, and `moved` has the given values."""
        numbers = range(first_row, first_row + len(moved))
        wins = {"win_hiding": 1.0, "win_keeping": 1.0, "shown": 1.0, "gain": 0.5}
        measurements = [
            {"row": row, "check": check, "method": method, "measure": measure, "value": value, "reason": None}
            for row, share in zip(numbers, moved, strict=True)
            for method in require
            for check, values in (("erasure", wins), ("permutation", {"moved": float(share)}))
            for measure, value in values.items()
        ]
        run = sample_report.run | {"policy": sample_report.run["policy"] | {"require": require}, "warnings": []}
        run["design"] = run["design"] | {"methods": require, "rounds": [len(moved)], "skipped": {}, "estimates": []}
        run["design"] |= {"slices": [], "extra_rows": []}
        tables = {"measurements": measurements, "examples": [{"row": row} for row in numbers], "attributions": []}
        unjudged = replace(sample_report, **{name: table(name, content) for name, content in tables.items()}, run=run)
        summary = unjudged.judge.summarise((Measurement(**each) for each in measurements), unjudged.info.design)
        judged = {"verdict": summary.verdict, "causes": summary.cause_codes()}
        return replace(unjudged, summary=summary_table(summary), run=run | judged)

    return report


def ones(count):
    return np.arange(100) < count


def changes(reports):
    return [(c["since"], c["at"]) for c in json.loads(shown(reports, "json"))["changes"]]


def test_the_table_shows_where_faithfulness_changed(planted):
    reports = [(f"run/epoch-{n}.pt", planted(ones(count))) for n, count in enumerate((95, 96, 20, 21), 1)]
    reports.insert(2, ("run/broken.pt", "It is [/b]damaged\x1b[2J."))
    text = shown(reports, "terminal")
    cells = {line.split()[0]: line.split()[1:] for line in text.splitlines() if line.startswith(("epoch", "broken"))}
    assert cells["epoch-2.pt"][0] == "pass" and cells["epoch-2.pt"][2:] == ["1.00", "1.00", "1.00", "0.96", "attention"]
    assert cells["epoch-3.pt"][0] == "fail" and cells["epoch-3.pt"][2:] == ["1.00", "1.00", "1.00", "0.20x", "none"]
    assert cells["broken.pt"] == ["error"]
    said = " ".join(text.split())
    assert said.startswith("ERROR: of 5 checkpoints, for attention, 2 passed, 2 failed and 1 could not be audited.")
    assert "epoch-3.pt: pass became fail; attention moved fell to 0.20, from 0.95 at epoch-1.pt." in said
    assert "epoch-2.pt:" not in said and "[/b]damaged\\x1b[2J" in said
    assert all(label in text for label in ("SHA-256", "Versions", "Date", "Policy", "Models"))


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
