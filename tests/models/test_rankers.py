"""Training and auditing the answer rankers."""

import json

import numpy as np
import pytest
import torch
from made_up import WORDS, questions, ranker, save_ranker
from nets.test_ranker_nets import by_the_equations, over_every_order
from scipy.spatial.distance import jensenshannon
from support import assert_refused, audited, cli, rows, scores, summary_row, write_jsonl
from torch import nn

import auditor
from auditor._nets.rankers import MASK

RECORDS = questions(6)
IDS = {word: number for number, word in enumerate(WORDS, 2)}
SMALL = ("--hidden-size", 12, "--embedding-size", 24)
QUICK = {"methods": "loo", "require": "loo", "checks": "ranking", "examples": 2}


def plain(records):
    """Without the question word, which the made-up vocabulary lacks."""
    return [record | {"question": record["question"].split(maxsplit=1)[1]} for record in records]


def ids_of(example):
    return [[IDS[word] for word in example[text].split()] for text in ("text", "pair")]


def train(folder, *options, records=RECORDS):
    data = write_jsonl(folder / "train.jsonl", records)
    return cli("train", data, "-o", folder / "model.pt", "--epochs", 1, *SMALL, *options)


def ranking(report):
    return [summary_row(report, "model", name)["value"] for name in ("map", "mrr", "top_1")]


@pytest.mark.parametrize("architecture", ["oarnn", "iarnn-word", "iarnn-context", "iarnn-gate"])
@pytest.mark.one_in(2)
def test_every_method_and_check_runs_over_the_answers_words(architecture, tmp_path):
    net = ranker(architecture)
    report = auditor.audit(save_ranker(tmp_path / "model.pt", net), plain(RECORDS), examples=2)
    measured = {(row["check"], row["method"]) for row in report.summary.to_pylist() if row["n"]}
    checks = {"erasure", "permutation", "agreement", "adversarial", "position", "completeness", "ranking"}
    assert {check for check, _ in measured} == checks
    assert summary_row(report, "integrated-gradients", "missed")["value"] == 0
    assert ("auditor's own definition" in report.run["model"]["attention"]) == (architecture == "iarnn-gate")
    spread = report.run["used"]["score_spread"]
    for example in audited(report):
        (question, answer), row = ids_of(example), example["row"]
        score, shown = by_the_equations(net, question, answer)
        units = rows(report.attributions, row=row, method="attention")
        assert [(unit["segment"], unit["text"]) for unit in units] == [(1, word) for word in example["pair"].split()]
        assert scores(report, "attention", row) == pytest.approx(shown, abs=1e-5)
        without = [by_the_equations(net, question, answer[:at] + answer[at + 1 :])[0] for at in range(len(answer))]
        assert scores(report, "loo", row) * spread == pytest.approx(score - np.array(without), abs=1e-5)
        masked = by_the_equations(net, question, [MASK] * len(answer))[0]
        assert scores(report, "integrated-gradients", row).sum() * spread == pytest.approx(score - masked, rel=0.05)

        other, (found,) = scores(report, "adversarial", row), rows(report.measurements, row=row, measure="jsd")
        assert found["value"] == pytest.approx(jensenshannon(shown, other) ** 2, abs=1e-4)
        assert found["value"] > 0.005 and other.min() >= 0 and other.max() <= 1


def test_gates_are_shuffled_as_they_are_and_the_adversarys_keep_the_score(tmp_path):
    net = ranker("iarnn-word")
    records = [{"question": "w1 w2", "answer": answer} for answer in ("w3 w1", "w2 w9", "w7 w8")]
    report = auditor.audit(save_ranker(tmp_path / "m.pt", net), records, methods="attention", examples="all")
    for example in audited(report):
        question, answer = (torch.tensor([ids]) for ids in ids_of(example))

        def change(gates, question=question, answer=answer):
            vector, weights = net.questions(question), torch.tensor(gates.copy()).float()[None, None]
            edited = net.score(vector, net.answers(net.embedding(answer), vector, weights=weights).vectors)
            return abs(edited - net(question, answer)).item() / report.run["used"]["score_spread"]

        row = example["row"]
        (shuffled,) = rows(report.measurements, row=row, check="permutation", measure="tvd")
        assert shuffled["value"] == pytest.approx(change(scores(report, "attention", row)[::-1]), abs=1e-4)
        assert change(scores(report, "adversarial", row)) <= 0.0101


def test_the_plain_gru_has_no_attention_and_says_so(tmp_path):
    run = cli(
        *("check", save_ranker(tmp_path / "m.pt", ranker("gru")), write_jsonl(tmp_path / "data.jsonl", RECORDS)),
        *("--out", tmp_path / "out", "--methods", "loo", "--details"),
    )
    assert run.code == 3 and "the model has no attention" in run.out and "MAP" in run.out


def test_map_and_mrr_match_brute_force_and_count_the_questions_that_they_cannot_use(tmp_path):
    net, records = ranker("oarnn"), plain(RECORDS)
    unanswerable = [record | {"label": 0, "group": "none right"} for record in records[:3]]
    easy = [record | {"label": 1, "group": "none wrong"} for record in records[4:6]]
    everything = records + unanswerable + easy
    report = auditor.audit(save_ranker(tmp_path / "m.pt", net), everything, **QUICK)

    expected = []
    for group in {record["group"] for record in records + easy}:
        own = [record for record in everything if record["group"] == group]
        found = [by_the_equations(net, *ids_of({"text": r["question"], "pair": r["answer"]}))[0] for r in own]
        expected.append(over_every_order(found, [record["label"] for record in own]))
    assert ranking(report) == pytest.approx(np.mean(expected, axis=0))
    row = summary_row(report, "model", "map")
    assert (row["verdict"], row["n"], row["reason"]) == ("info", 7, "1 left out: the question has no right answer")
    assert report.run["ranking"]["questions"] == {"all": 8, "no_right": 1, "no_wrong": 1}


def test_a_stray_label_is_left_out_of_the_ranking_and_a_scale_of_labels_has_none(tmp_path):
    model = save_ranker(tmp_path / "m.pt", ranker("gru"))
    report = auditor.audit(model, [*RECORDS, RECORDS[0] | {"answer": "w1 w2", "label": "?!"}], **QUICK)
    assert summary_row(report, "model", "map")["n"] == 6
    assert any("leave out 1 record: it has a label that says neither" in note for note in report.run["notes"])
    graded = auditor.audit(model, [record | {"label": at % 5} for at, record in enumerate(RECORDS)], **QUICK)
    assert summary_row(graded, "model", "map")["verdict"] == "skipped"


def test_questions_are_grouped_by_their_text_and_found_by_their_columns_name(tmp_path):
    model = save_ranker(tmp_path / "m.pt", ranker("gru"))
    expected = ranking(auditor.audit(model, RECORDS, **QUICK))
    renamed = [{"context": r["answer"], "question": r["question"], "label": bool(r["label"])} for r in RECORDS[::-1]]
    report = auditor.audit(model, renamed, **QUICK)
    assert ranking(report) == pytest.approx(expected)
    assert set(report.attributions["segment"].to_pylist()) == {0}


def test_a_constant_scorer_gets_chance_whatever_the_order_of_the_file():
    net = nn.Embedding(62, 1)
    model = auditor.wrap(net, str.split, IDS, task="score", call=lambda net, ids, pair_ids: 0 * net(ids).sum(1))
    records = plain(questions(20))
    for ordered in (records, records[::-1]):
        report = auditor.audit(model, ordered, **QUICK)
        assert ranking(report) == pytest.approx([(1 + 1 / 2 + 1 / 3 + 1 / 4) / 4] * 2 + [1 / 4])
        assert any("near chance" in warning for warning in report.run["warnings"])


@pytest.mark.slow
def test_training_learns_reports_what_the_audit_measures_and_ignores_the_files_order(tmp_path):
    def by_kind(records):
        """An untrained ranker already matches shared words, so here the right answer shares none."""
        for record in records:
            asked = record["question"].split()[0]
            cue = "person" if (asked == "who") == record["label"] else "method"
            yield record | {"question": asked, "answer": f"{record['answer']} {cue}"}

    records, dev = [*by_kind(questions(160))], write_jsonl(tmp_path / "dev.jsonl", by_kind(questions(40, seed=1)))
    options = ("--arch", "iarnn-context", "--dev", dev, "--epochs", 16, "--keep-epochs", tmp_path / "epochs")
    run = train(tmp_path, *options, records=records)
    saved = torch.load(tmp_path / "model.pt", weights_only=True)
    facts, first = saved["training"], torch.load(tmp_path / "epochs" / "epoch-1.pt", weights_only=True)
    assert f"MAP {facts['dev_map']:.3f}, MRR {facts['dev_mrr']:.3f}, top-1 accuracy" in run.out
    assert facts["dev_map"] > max(0.75, first["training"]["dev_map"])
    assert torch.equal(saved["weights"]["embedding.weight"], first["weights"]["embedding.weight"])
    measured = ranking(auditor.audit(tmp_path / "model.pt", dev, **QUICK))
    assert measured == pytest.approx([facts["dev_map"], facts["dev_mrr"], facts["dev_top_1"]])

    assert train(tmp_path, *options[:4], records=records[::-1]).code == 0
    again = torch.load(tmp_path / "model.pt", weights_only=True)["weights"]
    assert all(torch.equal(again[name], values) for name, values in first["weights"].items())


def test_occam_lowers_the_total_attention(tmp_path):
    totals = []
    for options in ((), ("--occam",)):
        data = write_jsonl(tmp_path / "dev.jsonl", RECORDS)
        train(tmp_path, "--arch", "iarnn-word", "--epochs", 30, "--dev", data, "--keep-epochs", tmp_path, *options)
        report = auditor.audit(tmp_path / "epoch-30.pt", RECORDS, methods="attention", checks="erasure", examples=8)
        totals.append(sum(row["score"] for row in rows(report.attributions, method="attention")))
    assert totals[1] < totals[0]


def test_training_counts_the_questions_that_it_cannot_use(tmp_path):
    records = [record | {"label": {"q0": 0, "q1": 1}.get(record["group"], record["label"])} for record in RECORDS]
    run = train(tmp_path, "--arch", "gru", "--one-direction", "--similarity", "gesd", records=records)
    assert "1 of the 6 questions have no right answer" in run.err and "1 of the 6 questions have no wrong" in run.err
    facts = torch.load(tmp_path / "model.pt", weights_only=True)["training"]
    assert facts["train_questions"] + facts["dev_questions"] == 4


def test_an_unknown_word_matches_itself(tmp_path):
    model = save_ranker(tmp_path / "m.pt", ranker("gru"))
    same, other = (
        float(json.loads(cli("explain", model, "Zanzibar", answer, "--json", "--methods", "loo").out)["prediction"])
        for answer in ("zanzibar", "quito")
    )
    assert same == pytest.approx(1) and other < 0.99


@pytest.mark.parametrize(
    ("options", "records", "words"),
    [
        (("--arch", "iarnn-gate", "--occam"), RECORDS, ["--occam does not apply to iarnn-gate", "iarnn-word"]),
        (("--arch", "oarnn", "--attention", "dot"), RECORDS, ["--attention does not apply"]),
        (("--arch", "bilstm", "--similarity", "cosine"), RECORDS, ["--similarity does not apply"]),
        (("--arch", "ua", "--one-direction"), RECORDS, ["--one-direction does not apply"]),
        (("--arch", "gru", "--similarity", "euclid"), RECORDS, ["cosine, gesd"]),
        (("--arch", "gru"), [r | {"label": 0} for r in RECORDS], ["both a right and a wrong answer"]),
        (("--arch", "gru"), [*RECORDS, RECORDS[0] | {"label": "maybe"}], ["record 25", "neither right nor wrong"]),
        (("--arch", "gru"), [{"text": "a b", "label": 1}], ["no second text", "--pair-field"]),
    ],
)
def test_bad_training_input_is_refused(options, records, words, tmp_path):
    assert_refused(train(tmp_path, *options, records=records), *words)
    assert not (tmp_path / "model.pt").exists()


@pytest.mark.shared_data
@pytest.mark.slow
def test_wikiqa_is_read_as_its_published_figures_count_it(shared, tmp_path):
    report = auditor.audit(save_ranker(tmp_path / "m.pt", ranker("gru")), shared / "wikiqa" / "test.jsonl", **QUICK)
    assert summary_row(report, "model", "map")["n"] == 243
    assert report.run["ranking"]["questions"] == {"all": 633, "no_right": 390, "no_wrong": 6}
