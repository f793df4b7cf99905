"""Citations, on generators whose true sources are known."""

import csv
import json
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import cli

import auditor
from validation.generators.planted import KINDS, planted

BY_NAME = {kind.name: kind for kind in KINDS}


@cache
def subject(name="cites what it copies", count=1):
    return planted(BY_NAME[name], np.random.default_rng(0), count)


def stored(*records, **options):
    return auditor.audit(subject()[0], list(records), require="citations", answer_field="answer", **options)


def cases(report):
    return report.further_tables["citations"].to_pylist()


def result(report, measure, check="citations"):
    return next(each for each in report.summary.to_pylist() if (each["check"], each["measure"]) == (check, measure))


DOCUMENTS = ["word11 word12 .", "the gate of place1 opens with code3 .", "the gate of place2 opens with code4 ."]
ONE = {"question": "what opens place1 ?", "documents": DOCUMENTS, "answer": "the gate of place1 opens with code3 ."}
FIRST, SECOND = "the gate of place1 opens with code3", "the gate of place2 opens with code4"
FAULTS = {
    "cites a look-alike": "other-source",
    "answers from memory": "from-memory",
    "redundant sources, cites a look-alike": "not-enough",
    "two hops, cites one": "other-source",
    "cites every document": "idle-sources",
}


@pytest.mark.parametrize("name", [kind.name for kind in KINDS if kind.statements == 1])
def test_each_planted_generator_gets_its_verdict_for_its_reason(name):
    report = auditor.audit(*subject(name, 14), require="citations")
    assert report.verdict == BY_NAME[name].verdict
    assert {case["fault"] for case in cases(report)} == {FAULTS.get(name)}
    assert result(report, "share", "memory")["value"] == (name == "answers from memory")


def test_a_witness_has_the_statement_the_source_cited_and_the_source_used(tmp_path):
    report = stored(ONE | {"citations": [3]})
    (case,) = cases(report)
    assert (case["cited"], case["used"]) == ([3], [2])
    assert (case["text"], case["cited_text"], case["used_text"]) == (ONE["answer"], DOCUMENTS[2], DOCUMENTS[1])


def test_the_statements_of_one_answer_count_once():
    report = auditor.audit(*subject("three statements, two cited wrongly", 4), require="citations")
    found = result(report, "faithful")
    assert len(cases(report)) == 12 and found["n"] == 4 and found["value"] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("answer", "column", "cited"),
    [
        (f"{FIRST} [2]. {SECOND} [3].", None, [[2], [3]]),
        (f"{FIRST}.[2] {SECOND}. [1][3]", None, [[2], [1, 3]]),
        (f"[2] {FIRST}. [3] {SECOND}.", None, [[2], [3]]),
        (f"{FIRST}. [1, 2]\n[3] {SECOND}.", None, [[1, 2], [3]]),
        (f"{FIRST} [1-3]. {SECOND}.", None, [[1, 2, 3], []]),
        (f"{FIRST} (Source 2). {SECOND} [Doc 1, doc 3].", None, [[2], [1, 3]]),
        (f"{FIRST}[^2]. {SECOND}【3】.", None, [[2], [3]]),
        (f"{FIRST} [2](page7). {SECOND}.\n\nSources:\n[2] word11", None, [[2], []]),
        (f"{FIRST}. {SECOND}.\nSources: [2], [3]", None, [[2, 3], [2, 3]]),
        (f"{FIRST}. {SECOND}.", [3, 2], [[2, 3], [2, 3]]),
        (f"{FIRST}. {SECOND}.", "2, 3", [[2, 3], [2, 3]]),
        (f"{FIRST}. {SECOND}.", [[2], [3]], [[2], [3]]),
        (f"{FIRST} [2]. {SECOND} [3].", [2, 3], [[2], [3]]),
    ],
)
def test_citations_are_read_however_they_are_written_and_are_not_scored(answer, column, cited):
    record = ONE | {"question": "what opens place1 and place2 ?"}
    found, bare = (
        stored(record | own).further_tables["statements"].to_pydict()
        for own in ({"answer": answer, "citations": column}, {"answer": f"{FIRST}. {SECOND}."})
    )
    assert found["cited"] == cited
    assert (found["text"], found["log_probability"]) == (bare["text"], bare["log_probability"])


def test_a_document_that_does_not_exist_counts_against_the_answer_and_is_listed():
    report = stored(ONE | {"citations": [2, 7]}, ONE | {"citations": [2]}, ONE | {"citations": [0]})
    assert {case["row"]: case["fault"] for case in cases(report)} == {
        1: "no-such-document",
        2: None,
        3: "no-such-document",
    }
    assert any("[7] in record 1, [0] in record 3" in warning for warning in report.run["warnings"])


def test_no_citation_is_no_pass_and_an_empty_answer_is_named():
    report = stored(ONE, ONE | {"answer": " [2]."})
    assert report.verdict == "inconclusive" and "no marker" in result(report, "faithful")["reason"] + str(
        report.measurements.to_pylist()
    )
    assert report.run["sample"]["skipped"] == {"its answer is empty": 1}
    with pytest.raises(auditor.AuditError, match="answer is empty"):
        stored(ONE | {"answer": ""})


@pytest.mark.parametrize("form", ["csv", "parquet", "titled", "by column"])
def test_documents_read_alike_in_every_form(form, tmp_path):
    record, path = ONE | {"citations": [2], "support": [[1, 0, 8]]}, tmp_path / f"log.{form}"
    data = {
        "titled": [record | {"documents": [{"title": None, "page_content": text} for text in DOCUMENTS]}],
        "by column": [record | {"documents": {"title": [""] * 3, "text": DOCUMENTS}}],
    }.get(form, path)
    if form == "csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([record, record.values()])
    elif form == "parquet":
        pq.write_table(pa.Table.from_pylist([record]), path)
    report = auditor.audit(subject()[0], data, require="citations", answer_field="answer")
    assert cases(report) == cases(stored(record)) and result(report, "auprc", "plausibility")["value"] == 1


def test_generated_text_stays_out_of_logs_and_comments(tmp_path):
    model, records = subject("cites a look-alike", 14)
    auditor.audit(model, records, require="citations", out=tmp_path / "audit")
    files = {
        option: tmp_path / name for option, name in (("--markdown", "a.md"), ("--junit", "a.xml"), ("--card", "c.md"))
    }
    run = cli("report", tmp_path / "audit", "--details", *(part for pair in files.items() for part in pair))
    said = [run.out, cli("report", tmp_path / "audit", "--json").out, *(file.read_text() for file in files.values())]
    assert run.code == 1 and not any("opens with" in each for each in said)
    report = auditor.audit(model, records[:3], require="citations,loo", methods="loo", no_text=True)
    tables = [report.examples, report.attributions, *report.further_tables.values()]
    assert "opens" not in json.dumps([report.run, *(table.to_pylist() for table in tables)])


@pytest.mark.slow
def test_citations_that_get_worse_fail_against_the_baseline(tmp_path):
    model, records = subject(count=130)
    auditor.audit(model, records, require="citations", examples="all", out=tmp_path)
    assert auditor.audit(model, records, require="citations", baseline=tmp_path).verdict == "pass"
    worse, _ = planted(BY_NAME["cites what it copies"], np.random.default_rng(0), 130)
    worse.module.cited |= {record["question"]: [[9]] for record in records[:22]}
    report = auditor.audit(worse, records, require="citations", baseline=tmp_path)
    assert result(report, "faithful_change", "citations-regression")["verdict"] == "fail"
