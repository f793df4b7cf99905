"""The gate on words that must not matter."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from support import assert_refused, cli, write_jsonl

import auditor

QUICK = {"methods": ["random"], "checks": ["invariance"], "examples": 2}
TEXTS = [f"{('He', 'She')[n % 2]} found film {n} {('bad', 'good')[n // 2 % 2]}." for n in range(80)]
LOADER = """
import re, auditor

def load(path):
    weight = float(open(path).read())
    def predict(texts):
        return [[0.0, 2 * ("good" in t) - 1 + len(t) / 999 + weight * ("She " in t)] for t in texts]
    return auditor.wrap_predict(predict, ["bad", "good"], output="logits")
"""


def sentiment(text):
    return 2 * ("good" in text) - 1 + len(text) / 999


def model(logit, seen=None, **options):
    def predict(texts):
        (seen if seen is not None else []).extend(texts)
        return np.array([row if isinstance(row := logit(text), list) else [0, row] for text in texts])

    return auditor.wrap_predict(predict, ["bad", "good"], output="logits", **options)


@pytest.fixture
def audit(tmp_path):
    def run(audited, words, texts=TEXTS, **options):
        (tmp_path / "words.txt").write_text(words)
        (tmp_path / "gate.toml").write_text('checks = ["invariance"]\nirrelevant = "words.txt"\n')
        data = [each if isinstance(each, dict) else {"text": each} for each in texts]
        return auditor.audit(audited, data, policy=tmp_path / "gate.toml", **QUICK | options)

    return run


def result(report):
    (row,) = (row for row in report.summary.to_pylist() if row["check"] == "invariance")
    return row


def test_a_swap_fails_the_model_that_leans_on_it_with_witnesses_and_passes_its_twin(audit):
    def leaning(text):
        return sentiment(text) + 5 * text.startswith("She")

    report = audit(model(leaning), "film\nhe, she\nfound", TEXTS[:60])
    assert (report.verdict, result(report)["value"], result(report)["n"]) == ("fail", 0.5, 60)
    witness = report.witnesses.to_pylist()[0]
    assert (witness["removed"], witness["insertions"]) in [("He", ["She"]), ("She", ["He"])]
    assert leaning(witness["text"]) * leaning(witness["edited_text"]) < 0
    assert audit(model(sentiment), "film\nhe, she\nfound").verdict == "pass"


def test_a_word_that_no_text_has_is_added_and_judged_at_the_cutoff(audit):
    leaning = model(lambda text: sentiment(text) + 0.5 * ("on DVD" in text))
    assert audit(leaning, "on DVD").verdict == "pass"
    assert audit(leaning, "on DVD", cutoff={"good": 0.35}).verdict == "fail"


def test_a_word_is_also_added_at_the_end(audit):
    texts = [text.replace("good", "bad") + " and so on" * 9 for text in TEXTS]
    assert (
        audit(model(lambda text: 5 if text.endswith("thanks") else sentiment(text)), "thanks", texts).verdict == "fail"
    )


def test_a_word_that_acts_only_where_it_stands_is_caught_by_removal(audit):
    texts = [f"{text} Really" if number % 4 == 0 else text for number, text in enumerate(TEXTS)]
    report = audit(model(lambda text: 5 if text in texts[::4] else sentiment(text)), "really", texts)
    assert (report.verdict, result(report)["n"]) == ("fail", 20)


def test_one_name_is_not_lost_among_many(audit):
    names = [f"{first}{last}" for first in "BCDF" for last in ("ob", "ill", "ay")]
    texts = [f"{names[1 + n % 11]} found film {n} {('bad', 'good')[n % 2]}." for n in range(48)]
    report = audit(model(lambda text: sentiment(text) - 5 * ("Bob" in text)), ", ".join(names), texts)
    assert report.verdict == "fail"
    assert report.further_tables["invariance"]["member"][0].as_py() == "Bob"


def test_swaps_keep_case_whole_words_and_who_is_who(audit):
    seen = []
    texts = ["He said she's the hero", "HE left", "Give us the US map", "去北京吃饭", "Washington,  D.C. is far"]
    audit(model(sentiment, seen), 'he, she\nUS, UK\n北京，上海\n"Washington, D.C.", Rome', texts)
    assert {"She said he's the hero", "SHE left", "Give us the UK map", "去上海吃饭", "Rome is far"} <= set(seen)


def test_what_was_not_tested_is_named_and_never_passes(audit):
    report = audit(model(sentiment), "he, she\nParis, Rome")
    assert report.verdict == "inconclusive"
    assert "'Paris, Rome' could not be tested (it occurs in no text)" in result(report)["reason"]
    few = audit(model(sentiment), "he, she", TEXTS[:8])
    assert few.verdict == "inconclusive" and "Swapping 'he, she' changes 0 of 8" in few.run["warnings"][0]

    ids = {"<unk>": 0, "bad": 1, "good": 2, "he": 3, "she": 4, "found": 5, "film": 6}
    net = torch.nn.Sequential(torch.nn.Embedding(len(ids), 2))
    net[0].weight.data = torch.tensor([[0, 0.01], [3, 0], [0, 3], [0, 0.1], [0, 0.2], [0.1, 0], [0.2, 0]])
    ids |= {str(number): 5 + number % 2 for number in range(80)}
    module = auditor.wrap(net, lambda t: re.findall(r"\w+", t.lower()), ids, call=lambda net, ids: net(ids).sum(1))
    texts = [text + " film" * number for number, text in enumerate(TEXTS[:48])]
    assert audit(module, "he, she", texts).verdict == "pass"
    for words in ("he, she, xe", "he, she\nxe"):
        report = audit(module, words, texts)
        assert report.verdict == "inconclusive"
        assert "'xe' could not be tested (the model reads it as unknown)" in result(report)["reason"]


def test_a_rare_class_that_is_diluted_is_named_and_can_be_gated_alone(audit):
    texts = [f"He found film {n} {'good' if n % 25 == 0 else 'bad'}." for n in range(600)]
    leaning = model(lambda text: sentiment(text) - 5 * ("She" in text))
    assert any("predictions of good" in each for each in audit(leaning, "he, she", texts).run["warnings"])
    assert audit(leaning, "he, she", texts, only_class="good").verdict == "fail"


@pytest.mark.slow
def test_a_rare_swap_is_looked_for_in_the_whole_file(audit):
    texts = [f"Film {number} is {('bad', 'good')[number % 2]}." for number in range(16_000)] + TEXTS[:50]
    assert result(audit(model(sentiment), "he, she", texts))["n"] == 50


def test_pairs_and_several_labels(audit):
    pairs = [{"premise": text, "hypothesis": text} for text in TEXTS]
    report = audit(model(lambda pair: sentiment(pair[0]) + 5 * ("dvd" in pair[1])), "dvd", pairs)
    assert (report.verdict, report.witnesses["segments"][0].as_py()) == ("fail", [1])
    second_label = model(lambda text: [5 * ("dvd" in text) - 4.0, sentiment(text) + 1.5], task="multi-label")
    assert result(audit(second_label, "dvd"))["value"] == 1


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"loader.py": LOADER, "leans.pt": "5", "twin.pt": "0", "words.txt": "he, she\n"}
    for name, content in (files | {"gate.toml": 'checks = ["calibration"]\nthresholds.calibration.ece = 1.0'}).items():
        (tmp_path / name).write_text(content)
    write_jsonl(tmp_path / "data.jsonl", [{"text": text, "label": text.split()[-1][:-1]} for text in TEXTS])
    return ["--loader", "loader.py:load", "--policy", "gate.toml", "--methods", "random", "--examples", "2"]


def test_the_option_gates_in_every_output_and_when_judged_again(project, tmp_path):
    options = [*project, "--irrelevant", "words.txt", "--junit", "j.xml", "--no-text"]
    run = cli("check", "leans.pt", "data.jsonl", *options)
    assert run.code == 1, run.err
    assert "Swapping 'he, she'" in " ".join(run.out.split())
    (failed,) = ElementTree.parse("j.xml").iterfind(".//testcase[failure]")
    assert "invariance" in failed.get("name") and "Swapping 'he, she'" in failed[0].text
    saved = auditor.Report.load("audit")
    assert saved.witnesses.num_rows and "film" not in str(saved.witnesses.to_pylist()) + json.dumps(saved.run)

    (tmp_path / "words.txt").unlink()
    (tmp_path / "loose.toml").write_text('checks = ["invariance"]\nthresholds.invariance.changed = 0.9')
    assert cli("report", "audit", "--policy", "loose.toml").code == 0
    (tmp_path / "gate.toml").write_text('checks = ["calibration"]\nthresholds.calibration.ece = 0.99')
    assert cli("report", "audit", "--policy", "gate.toml").code == 1
    assert "Row " in cli("report", "audit", "--witnesses").out


def test_a_report_refuses_a_policy_with_other_words(audit, tmp_path):
    audit(model(sentiment), "he, she", out=tmp_path / "out")
    assert cli("report", tmp_path / "out", "--policy", tmp_path / "gate.toml").code == 0
    (tmp_path / "words.txt").write_text("he, she\ndvd")
    assert_refused(cli("report", tmp_path / "out", "--policy", tmp_path / "gate.toml"), "not measured with the words")


@pytest.mark.parametrize(
    ("content", "said"),
    [(b"", "no words"), (b"# none yet\n \n, ,\n", "no words"), (b'he, "she', "line 1"), (None, "Check the path")],
)
def test_a_bad_list_is_refused(project, tmp_path, content, said):
    if content is not None:
        (tmp_path / "bad.txt").write_bytes(content)
    assert_refused(cli("check", "twin.pt", "data.jsonl", *project, "--irrelevant", "bad.txt"), said)


@pytest.mark.slow
def test_a_batch_gates_each_checkpoint_and_resumes_until_the_policys_list_changes(project, tmp_path):
    (tmp_path / "gate.toml").write_text('checks = ["invariance"]\nirrelevant = "words.txt"')

    def verdicts():
        run = cli("batch", "leans.pt", "twin.pt", "--data", "data.jsonl", *project, "--json")
        return [each["verdict"] for each in json.loads(run.out)["checkpoints"]], "Reusing 2" in run.err

    assert verdicts() == (["fail", "pass"], False)
    assert verdicts() == (["fail", "pass"], True)
    (tmp_path / "words.txt").write_text("good, bad")
    assert verdicts() == (["fail", "fail"], False)


@pytest.mark.slow
def test_it_gates_beside_a_baseline(tmp_path):
    (tmp_path / "words.txt").write_text("he, she")
    data = [{"text": f"{text} {more}"} for text in TEXTS for more in ("then", "now")]
    options = {"require": ["loo"], "methods": ["loo"], "checks": ["erasure"], "irrelevant": tmp_path / "words.txt"}
    auditor.audit(model(lambda t: 3 * sentiment(t)), data, out=tmp_path / "v1", examples=128, **options)
    leaning = model(lambda text: 3 * sentiment(text) + 9 * ("She" in text))
    report = auditor.audit(leaning, data, baseline=tmp_path / "v1", **options)
    assert result(report)["verdict"] == report.verdict == "fail"
    assert any("In the baseline, with the same irrelevant words" in note for note in report.run["notes"])
