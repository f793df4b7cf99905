"""A check that the renderers have never heard of, drawn from the saved report alone."""

import json
import re
import shlex
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
from gate_support import policy_file
from junitparser import JUnitXml
from markdown_it import MarkdownIt
from render_support import FILES, page_of, said_of, shown
from rich.cells import cell_len
from support import SAMPLE_DATA, SAMPLE_MODEL, audited, sample_records

import auditor

QUESTION = "Does it keep to few {units}?"
AWKWARD = "# <b>*c*</b> | [f](g) [/b] @team \x1b[31m\n\n<script>x</script>"
OPTIONS = {"require": "loo", "methods": "gradient", "examples": 128}


def parity(question=QUESTION, title="The record's number is even", **options):
    """Its first measure shares a name with a built-in one, and is about 0.5 whatever the method."""
    measures = [
        auditor.Measure("win_hiding", title, threshold=0.9),
        auditor.Measure("tvd", bounds=None, higher_is_better=False),
    ]

    @auditor.check("parity", measures, question=question, **options)
    def check(model, example, scores):
        return {"win_hiding": float(example.record.row % 2 == 0), "tvd": len(scores) / 10_000}

    return check


@pytest.fixture(scope="module")
def report():
    return auditor.audit(SAMPLE_MODEL, SAMPLE_DATA, checks=["erasure", parity()], **OPTIONS)


def even_share(report):
    return np.mean([example["row"] % 2 == 0 for example in audited(report)])


@pytest.mark.parametrize("kind", ["terminal", "markdown", "html"])
def test_it_has_a_section(report, kind):
    text = unescape(shown(report, kind, "--details")).replace("\u200b", "")
    section = " ".join(re.sub("<[^>]+>", " ", text.partition("Does it keep to few words?")[2]).split())
    assert "The record's number is even" in section and "at least 0.9" in section
    for method in ("loo", "gradient", "random"):
        assert re.search(rf"{method}\D+{even_share(report):.2f}\D+0\.\d\d\D+0\.\d\d.{{0,20}}128\W+fail", section, re.I)
    small = np.mean([example["units"] for example in audited(report)]) / 10_000
    assert f"{small:.{3 if kind == 'html' else 4}f}" in section


def test_it_has_a_column_with_its_title_where_it_gates(report):
    screen = shown(report, "terminal")
    assert re.search(rf"\* loo .* {even_share(report):.2f}x +128 .* fail", screen)
    assert "The record's number is even (needs 0.90)" in screen


def test_it_is_a_test_case_where_it_gates(report):
    (suite,) = JUnitXml.fromstring(shown(report, "junit").encode())
    assert {case.name.partition(" (")[0]: case.is_passed for case in suite} == {
        "loo: erasure.win_hiding": True,
        "loo: erasure.win_keeping": True,
        "loo: erasure.shown": True,
        "loo: parity.win_hiding": False,
    }


@pytest.mark.parametrize(
    ("threshold", "answer", "reason"),
    [
        (0.9, "FAIL: loo does not meet the policy.", "and the policy wants at least 0.9."),
        (0.1, "PASS: loo passed every required check.", "and it passes parity."),
        (0.5, "INCONCLUSIVE: this audit cannot tell whether loo meets the policy.", 'number is even" is 0.'),
    ],
)
def test_the_headline_does_not_take_it_for_faithfulness(report, tmp_path, threshold, answer, reason):
    said = said_of(report, "--policy", policy_file(tmp_path, f"thresholds.parity.win_hiding = {threshold}"))
    assert said.startswith(answer) and reason in said
    assert "wrong words" not in said and "faithful" not in said


def test_it_is_in_a_batch(report):
    named = [("a.pt", report), ("b.pt", report)]
    lines = shown(named, "terminal").splitlines()
    headings, first = (
        next(line.split() for line in lines if line.startswith(start)) for start in ("checkpoint", "a.pt")
    )
    cells = dict(zip(reversed(headings), reversed(first), strict=False))
    assert cells["win"] == f"{even_share(report):.2f}x" and float(cells["hide"]) > 0.8
    assert 0 < float(cells["tvd"]) < 0.01
    for text in (shown(named, "markdown"), page_of(named)):
        assert "number is even" in text and "parity.tvd" in text


def test_it_says_why_it_was_skipped(tmp_path):
    report = auditor.audit(
        SAMPLE_MODEL, sample_records(4), checks=["erasure", parity()], require="loo", methods="loo", out=tmp_path / "a"
    )
    policy = policy_file(tmp_path, 'require = ["shap"]')
    for kind in ("terminal", "markdown"):
        assert "Skipped for shap: it was not measured." in shown(report, kind, "--policy", policy, "--details")
    assert "shap: it was not measured" in shown(report, "html", "--policy", policy).partition("few words?")[2]


def test_its_words_stay_text():
    long_name = auditor.method("長" * 40)(lambda model, example: np.ones(len(example.units)))
    report = auditor.audit(SAMPLE_MODEL, sample_records(4), checks=[parity(AWKWARD, AWKWARD)], methods=[long_name])
    report = replace(report, run=report.run | {"plugins": {AWKWARD: "ab" * 32}})
    for source in (report, [("a.pt", report)]):
        texts = {kind: shown(source, kind, "--details") for kind in ("terminal", *FILES)}
        for kind, text in texts.items():
            assert "\x1b" not in text and "[31m" in text and "ab" * 6 in text, kind
        assert max(map(cell_len, texts["terminal"].splitlines())) <= 80
        assert "<script>x" not in texts["html"] and "<b>*c*" not in texts["html"]
        markdown = MarkdownIt("commonmark").enable("table").render(texts["markdown"])
        assert not set(re.findall(r"<(\w+)", markdown)) & {"a", "b", "em", "script", "h1"} and "@team" not in markdown
    screen = shown(report, "terminal")
    assert (
        "長" * 40 in "".join(screen.split()) and "\x1b" not in screen and max(map(cell_len, screen.splitlines())) <= 80
    )
    assert json.loads(shown(report, "json"))["plugins"] == {AWKWARD: "ab" * 32}


def test_the_suggested_command_names_each_plug_in(report, tmp_path):
    settings = report.run["settings"] | {"plugin": ["my checks,1.py", "other"]}
    policy = policy_file(tmp_path, 'require = ["shap"]\nchecks = ["erasure"]')
    run = report.run | {"settings": settings, "used": report.run["used"] | {"from_files": True}}
    text = shown(replace(report, run=run), "markdown", "--policy", policy)
    words = shlex.split(re.search("auditor check.*", text)[0])
    assert [words[at + 1] for at, word in enumerate(words) if word == "--plugin"] == settings["plugin"]
