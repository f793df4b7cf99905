"""What the pages hold. test_html_browser.py drives them."""

import copy
import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from render_support import page_of
from support import SAMPLE_MODEL, audited, rows, sample_records

import auditor
from auditor._checks import erasure
from auditor._render.formats.html import charts
from auditor._render.plain_text import inert
from auditor._render.sections.audit import Account
from auditor._render.sections.blocks import Histogram, Scale
from auditor._render.sections.classes import top_words
from auditor._render.views.text import marked_units, passages
from auditor._results.attributions import Attributions
from auditor._results.results import SCHEMAS, table
from auditor._util.words import word_spans


def data_of(page):
    return json.loads(re.search(r'<script type="application/json" id="data">(.*?)</script>', page, re.S)[1])


def units_of(text, segment=0):
    return [{"text": text[a:b], "segment": segment, "start": a, "end": b} for a, b in word_spans(text)]


def enlarged(report, examples, words):
    """The report with this many examples of this length, each with every heatmap."""
    rng, first = np.random.default_rng(0), audited(report)[0]
    methods = report.attributions["method"].unique().to_pylist()
    row, method, unit = (axis.ravel() for axis in np.indices((examples, len(methods), words)))
    columns = [row + 1, pa.array(methods).take(method), unit, pa.repeat("words", len(row)), 0 * unit]
    columns += [6 * unit, 6 * unit + 5, rng.normal(size=len(row))]
    names = SCHEMAS["attributions"].names
    attributions = pa.table([*columns, *(pa.nulls(len(row)) for _ in names[len(columns) :])], names)
    copies = [first | {"row": number + 1, "text": "words " * words} for number in range(examples)]
    measured = [
        entry | {"row": number + 1, "value": number / examples}
        for entry in rows(report.measurements, row=first["row"], check="erasure")
        for number in range(examples)
    ]
    tables = {"examples": table("examples", copies), "measurements": table("measurements", measured)}
    return replace(report, attributions=attributions, **tables)


def test_the_verdict_comes_first_and_every_row_is_there(sample_report):
    page = page_of(sample_report)
    assert sample_report.verdict in re.search("<main>\\s*<header.*?</h1>", page, re.S)[0]
    for row in sample_report.summary.to_pylist():
        if row["verdict"] != "skipped":
            assert f'data-method="{row["method"]}" data-measure="{row["measure"]}"' in page
    assert "the model has no self-attention layers" in page and sample_report.run["data"]["sha256"] in page


def test_it_is_rendered_from_the_saved_report_without_torch(sample_report, tmp_path):
    sample_report.save(tmp_path / "audit")
    script = (
        "import sys, auditor; sys.stdout.buffer.write(auditor.Report.load(sys.argv[1])._repr_html_().encode());"
        "assert 'torch' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "audit"], capture_output=True, check=True)
    assert done.stdout.decode() == sample_report._repr_html_()


def test_the_page_gives_every_measure_a_meaning_and_every_method_its_sign(sample_report):
    page = page_of(sample_report)
    assert '<th scope="row"> <small>' not in page and "{units}" not in page
    signed = {method["name"] for method in data_of(page)["methods"] if method["signed"]}
    assert signed == {"gradient", "integrated-gradients", "loo", "shap"}


def test_every_measure_and_method_has_its_definition_even_if_the_page_has_never_heard_of_it(sample_report):
    run = copy.deepcopy(sample_report.run)
    measure = {"name": "share", "title": "Its top {unit} is short", "share": True, "threshold": 0.25}
    run["definitions"]["checks"].append({"name": "brevity", "question": "Is it brief?", "measures": [measure]})
    row = {"check": "brevity", "method": "loo", "measure": "share", "value": 0.5, "threshold": 0.25, "n": 3}
    extra = table("summary", [row | {"required": False, "verdict": "pass"}])
    report = replace(sample_report, run=run, summary=pa.concat_tables([sample_report.summary, extra]))
    for page in (page_of(report), page_of([("a.pt", report)])):
        entries = dict(re.findall(r'(?s)<div popover class="definition" id="([^"]+)">(.*?)</div>', page))
        assert set(re.findall('popovertarget="([^"]+)"', page)) <= set(entries) and "{unit" not in page
        assert "Leave-one-out" in entries["define-loo"] and "half of the time" in entries["define-erasure.win_hiding"]
        said = ("Its top word is short", "Is it brief?", "a share of the examples", "at least 0.25")
        assert all(part in entries["define-brevity.share"] for part in said)


@pytest.mark.slow
def test_a_batch_shares_its_room_among_its_reports(sample_report, monkeypatch):
    monkeypatch.setattr("auditor._render.formats.html.MOST_BYTES_OF_BATCH", 800_000)
    page = page_of([(name, enlarged(sample_report, 64, 250)) for name in "ab"])
    reports = [json.loads(each) for each in re.findall('<script type="application/json">(.*?)</script>', page)]
    assert [0 < len(data_of(each)["examples"]) < 64 and "leaves out" in each for each in reports] == [True, True]


def test_an_erasure_curve_averages_each_percent_own_k(sample_report):
    expected = []
    for example in audited(sample_report):
        points = rows(sample_report.curves, row=example["row"], method="loo", series="hiding")
        at_k = {round(point["x"] * example["units"]): point["y"] for point in points}
        sizes = [min(example["units"] - 1, -(-percent * example["units"] // 100)) for percent in erasure.PERCENTS]
        expected.append([at_k[size] for size in sizes])
    percents, effects = zip(*Account(sample_report).erasure.charts["loo"][0].curves[0].points, strict=True)
    assert percents == erasure.PERCENTS and effects == pytest.approx(np.mean(expected, axis=0))


def test_a_histogram_puts_values_in_their_bins():
    chart = charts.drawn(Histogram("", {"values": [0.01, 0.99, 1.0, 1.0]}, Scale(0, 1)))
    points, y = chart["lines"][0]["points"], chart["y"]
    assert [point[1] for point in points[1:-1:2]] == pytest.approx([y.at(25), *[y.at(0)] * 18, y.at(75)])


@given(st.lists(st.floats(-1e6, 1e6), max_size=5))
def test_an_axis_covers_its_values(values):
    axis = charts.Axis.of(Scale.around(values), 0, 100)
    least, most = axis.least, axis.most
    assert least < most and all(least - 1e-6 <= value <= most + 1e-6 for value in values)
    assert 2 <= len(axis.ticks) <= 7


def test_top_words_are_not_merely_the_commonest(sample_report):
    texts = [f"the {'cue' if number < 3 else f'other{number}'}" for number in range(8)]
    first = audited(sample_report)[0]
    examples = [first | {"row": row, "text": text} for row, text in enumerate(texts)]
    attributions = [
        unit | {"row": row, "method": "loo", "unit": number, "score": float(number == (row < 4))}
        for row, text in enumerate(texts)
        for number, unit in enumerate(units_of(text))
    ]
    heatmaps = Attributions(replace(sample_report, attributions=table("attributions", attributions)))
    assert top_words(heatmaps, "loo", examples) == [("cue", 3, 3), ("other3", 1, 1), ("the", 4, 8)]


@given(st.text(st.characters(exclude_categories=["Cs"]), max_size=40))
def test_cuts_find_each_word_in_any_text(text):
    (passage,) = passages([text, None], units_of(text))
    ends = np.cumsum(passage["cuts"])
    words = [passage["text"][start:end] for start, end in zip(ends[::2], ends[1::2], strict=False)]
    assert words == [inert(unit["text"]) for unit in units_of(text)]


def test_an_answer_is_marked_in_the_text_that_holds_it():
    units = units_of("Who won") + units_of("Ann won", segment=1)
    assert marked_units(units, (0, 3), "Ann") == [2]
    assert marked_units(units, (0, 3), "") == []  # withheld, and the offsets fit either text


def test_512_long_examples_fit_in_5_mb(sample_report):
    page = page_of(enlarged(sample_report, 512, 250))
    assert len(page.encode()) < 5_000_000 and len(data_of(page)["examples"]) == 512


def test_past_its_size_a_page_keeps_the_worst_and_says_so(sample_report, monkeypatch):
    monkeypatch.setattr("auditor._render.formats.html.MOST_BYTES", 300_000)
    page = page_of(enlarged(sample_report, 64, 250))
    kept = [example["row"] for example in data_of(page)["examples"]]
    assert len(page.encode()) < 320_000 and 0 < len(kept) < 64 and kept == list(range(1, len(kept) + 1))
    assert f"leaves out {64 - len(kept)}." in page


def test_a_report_of_no_examples_says_why():
    report = auditor.audit(SAMPLE_MODEL, sample_records(40), time_limit=1e-6)
    page = page_of(report)
    assert not audited(report) and "time limit" in page and "no example to show" in page
    assert "time limit" in page_of([("late.pt", report)])


@pytest.mark.slow
def test_a_regression_is_shown_with_its_rule(tmp_path):
    options = {"require": ["random"], "methods": ["random"], "checks": ["erasure"], "examples": 128}
    auditor.audit(SAMPLE_MODEL, sample_records(140), out=tmp_path, **options)
    report = auditor.audit(SAMPLE_MODEL, sample_records(140), baseline=tmp_path, **options)
    for page in (page_of(report), page_of([("new.pt", report)])):
        assert 'data-measure="win_rate_change"' in page and "an estimate of at least -0.05" in page


def test_a_batch_of_errors_alone_has_a_page():
    page = page_of([("a.pt", "It is <b>broken</b>.")])
    assert "Of 1 checkpoint, 1 could not be audited" in page and "It is &lt;b&gt;broken" in page
