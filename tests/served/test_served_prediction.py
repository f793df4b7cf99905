"""The explained prediction is the one that the user serves."""

import copy
import json
import re
import shlex

import made_up
import numpy as np
import planted
import pytest
import tiny
import torch
import transformers
from batch_support import run_without_workers
from hypothesis import given
from hypothesis import strategies as st
from planted import GATE, IDS
from support import (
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
from auditor._data import Record
from auditor._models.inputs.subwords import SubwordEncoder

TEXTS = [record["text"] for record in sample_records(60)]
SQUAD = "distilbert/distilbert-base-cased-distilled-squad"
# Flagged texts get a probability of about 0.43, and the others 0.02.
DETECTOR = {"spam": (9, 3.7)}, lambda value, _: value - 4
RARE = planted.texts(1500, lambda number: ["spam"] * (number % 33 == 0))


def detector():
    return planted.wrapped(*DETECTOR, labels=["ok", "flagged"])


def advised(message, option):
    """The words that follow the option in a message, as a user would paste them."""
    return shlex.split(re.search(rf"{option} ('[^']*'|[\w=.-]*\w)", str(message))[1])[0]


@pytest.mark.parametrize("only", [None, "flagged"])
@pytest.mark.parametrize(("sign", "verdict"), [(1, "pass"), (-1, "fail")])
@pytest.mark.one_in(4)
def test_heatmaps_toward_a_rare_flagged_class_are_judged_at_its_cutoff(tmp_path, sign, verdict, only):
    rng = np.random.default_rng(0)
    file = write_jsonl(
        tmp_path / "h.jsonl", planted.heatmaps(RARE, lambda w: sign * (w == "spam") + rng.normal(0, 0.02))
    )
    options = {"methods": ["custom"], "checks": ["erasure"], "cutoff": "flagged=0.2", "only_class": only}
    report = auditor.audit(detector(), RARE, attributions=file, **options)
    assert report.verdict == verdict
    for example in audited(report):
        assert (example["prediction"] == "flagged") == ("spam" in example["text"]) == (example["probability"] < 0.5)
    assert set(report.run["sample"]["predicted"]) == ({"flagged"} if only else {"flagged", "ok"})


@pytest.mark.slow
def test_a_cutoff_is_judged_as_the_same_bias_would_be():
    data = planted.texts(32, lambda number: ["spam"] * (number % 2))
    with_cutoff = auditor.audit(detector(), data, cutoff={"FLAGGED": 0.2})
    biased = auditor.audit(planted.wrapped(DETECTOR[0], lambda value, _: value - 4 + np.log(4)), data)
    for one, other in zip(with_cutoff.summary.to_pylist(), biased.summary.to_pylist(), strict=True):
        if one["check"] == "adversarial":  # a search, which rounding can send another way
            continue
        assert (one["verdict"], one["value"]) == (other["verdict"], pytest.approx(other["value"], abs=2e-3)), one


def test_among_several_classes_a_cutoff_goes_first(tmp_path):
    net = tiny.saved(tmp_path, labels=("a", "b", "c"))
    chances = {text: net(**tiny.tokenizer()(text, return_tensors="pt")).logits[0].softmax(-1) for text in TEXTS[:16]}
    for cutoff in np.quantile([each[1].item() for each in chances.values()], [0.1, 0.9]):
        for example in audited(auditor.audit(tmp_path, TEXTS[:16], cutoff=f"b={cutoff}", **NO_ATTENTION)):
            a, b, c = chances[example["text"]]
            assert example["prediction"] == ("b" if b > cutoff else "a" if a > c else "c")


def test_the_policys_cutoff_holds_in_every_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("auditor._batch.running.run_locally", run_without_workers)
    text = next(record["text"] for record in sample_records() if record["label"] == "negative")
    (tmp_path / "pyproject.toml").write_text("[tool.auditor]\ncutoff = { positive = 1e-12 }\n")
    assert json.loads(cli("explain", SAMPLE_MODEL, text, "--json", "--methods", "loo").out)["prediction"] == "positive"
    quick = ["--examples", "8", "--methods", "attention", "--checks", "erasure"]
    assert "positive is predicted above" in cli("check", SAMPLE_MODEL, SAMPLE_DATA, *quick).out
    cli("batch", SAMPLE_MODEL, "--data", SAMPLE_DATA, "--out", "many", *quick)
    for folder in ("audit", next(tmp_path.glob("many/*/run.json")).parent):
        assert auditor.Report.load(folder).run["sample"]["predicted"] == {"positive": 8}
    (tmp_path / "other.toml").write_text('cutoff = "positive=0.3"\n')
    assert_refused(cli("report", "audit", "--policy", "other.toml"), "another cutoff")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cutoff": "0.2"}, "such as spam=0.2"),
        ({"cutoff": "flagged=20"}, "between 0 and 1"),
        ({"cutoff": "flaged=0.2"}, "Did you mean 'flagged'"),
        ({"cutoff": "ok=0.9,flagged=0.2"}, "Leave out one class"),
        ({"only_class": "spam"}, "Unknown class"),
        ({"cutoff": "1=0.2", "task": "score"}, "model with classes"),
        ({"explain": "second"}, "needs a pair"),
        ({"top": 1}, "scores pairs"),
        ({"stride": 8}, "extracts answers"),
    ],
)
def test_a_way_of_serving_that_does_not_apply_is_refused(options, message):
    with pytest.raises(auditor.AuditError, match=message):
        auditor.audit(detector(), RARE[:4], **options)


def test_with_no_record_of_the_class_there_is_no_verdict(tmp_path):
    report = auditor.audit(detector(), RARE[:100], only_class="flagged", out=tmp_path / "out")
    assert report.verdict == "inconclusive" and "100: it is not predicted as flagged" in report.run["warnings"][0]
    files = [part for kind in ("html", "markdown", "junit") for part in (f"--{kind}", tmp_path / kind)]
    assert cli("report", tmp_path / "out", *files).code == 3


def test_a_baseline_must_be_served_alike(tmp_path):
    auditor.audit(detector(), RARE[:128], examples=128, out=tmp_path, **GATE)
    with pytest.raises(auditor.AuditError, match=r"--cutoff was not used and is now flagged=0\.2"):
        auditor.audit(detector(), RARE[:128], baseline=tmp_path, cutoff="flagged=0.2", **GATE)


@torch.no_grad()
def by_sliding_windows(net, tokenizer, question, context, limit, stride):
    options = {"truncation": "only_second", "return_overflowing_tokens": True, "return_offsets_mapping": True}
    windows, spans = tokenizer(question, context, max_length=limit, stride=stride, **options), []
    for number, offsets in enumerate(windows["offset_mapping"]):
        output = net(**{name: torch.tensor([windows[name][number]]) for name in tokenizer.model_input_names})
        starts, ends = output.start_logits[0].tolist(), output.end_logits[0].tolist()
        inside = [at for at, part in enumerate(windows.sequence_ids(number)) if part == 1]
        spans += [
            (starts[a] + ends[b], offsets[a][0], offsets[b][1]) for a in inside for b in inside if a <= b < a + 30
        ]
    return max(spans)[1:]


@pytest.mark.parametrize("stride", [0, 12])
def test_answers_come_from_sliding_windows(tmp_path, stride):
    net, question = tiny.saved(tmp_path, head="span"), "was the soup good"
    contexts = [" ".join(TEXTS[at::8]) for at in range(8)]
    spans = [by_sliding_windows(net, tiny.tokenizer(), question, context, 48, stride) for context in contexts]
    answers = [context[start:end] for context, (start, end) in zip(contexts, spans, strict=True)]
    data = [
        {"sentence1": question, "sentence2": context, "answer": answer.upper() if number % 2 else "zzz"}
        for number, (context, answer) in enumerate(zip(contexts, answers, strict=True))
    ]
    report = auditor.audit(tmp_path, data, max_length=48, stride=stride, methods=["attention"], checks=["answers"])
    assert len(audited(report)) == 8 and not report.run["sample"]["truncated"]
    for example in audited(report):
        assert (example["target_start"], example["target_end"]) == spans[example["row"] - 1]
        assert example["prediction"] == answers[example["row"] - 1]
    assert summary_row(report, "model", "exact_match")["value"] == summary_row(report, "model", "f1")["value"] == 0.5
    with pytest.raises(auditor.AuditError, match="Lower --stride"):
        auditor.audit(tmp_path, data, max_length=48, stride=44)


@pytest.mark.hub
@pytest.mark.shared_data
def test_on_squad_every_answer_is_that_of_a_plain_loop(shared):
    data = [json.loads(line) for line in (shared / "squad" / "dev.jsonl").read_text().splitlines()[:6]]
    net = transformers.AutoModelForQuestionAnswering.from_pretrained(SQUAD).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(SQUAD)
    policy = {"require": ["random"], "methods": ["random"], "checks": ["answers"]}
    report = auditor.audit(SQUAD, data, max_length=48, stride=8, examples=3, **policy)
    assert report.run["sample"]["windowed"] == 6 and summary_row(report, "model", "f1")["n"] == 6
    for example in audited(report):
        start, end = by_sliding_windows(net, tokenizer, example["pair"], example["text"], 48, 8)
        assert example["prediction"] == example["text"][start:end]


@given(st.integers(1, 30), st.integers(0, 30), st.integers(5, 40), st.sampled_from(["left", "right"]))
def test_a_pair_is_cut_as_its_tokenizer_cuts_it(first, second, limit, side):
    tokenizer, words = copy.deepcopy(tiny.tokenizer()), " ".join(TEXTS).split()
    tokenizer.truncation_side = side
    texts = " ".join(words[:first]), " ".join(words[50 : 50 + second]) or None
    example = SubwordEncoder(tokenizer, None).encode(Record(1, *texts), limit)
    assert example.inputs["input_ids"].tolist() == tokenizer(*texts, truncation=True, max_length=limit)["input_ids"]


def test_a_pair_of_very_long_texts_is_audited():
    text = "the soup was good " * 13_000
    report = auditor.audit(
        auditor.wrap(tiny.model(), tiny.tokenizer()), [{"premise": text, "hypothesis": text}], **GATE
    )
    assert report.run["sample"]["truncated"] == 1


@pytest.mark.slow
def test_no_limit_is_invented_and_too_many_long_records_withhold_the_verdict():
    late = [{"text": f"{record['text']} bad"} for record in planted.texts(1, lambda _: [], length=4200)]
    report = auditor.audit(planted.wrapped(), late, **GATE)
    assert report.run["sample"]["max_length"] is None and all(each["units"] == 4201 for each in audited(report))

    data = planted.texts(40) + planted.texts(10, length=16_400)
    report = auditor.audit(planted.wrapped(), data, **GATE)
    assert report.verdict == "inconclusive" and "--max-length" in report.run["warnings"][0]
    assert report.run["sample"]["skipped"]["it is too long to audit whole"] > 0
    assert auditor.audit(planted.wrapped(), data, max_length=100, **GATE).verdict == "pass"


def reranking(count=48):
    return [{"query": TEXTS[number % 12], "passage": TEXTS[12 + number]} for number in range(count)]


@pytest.mark.parametrize(("explain", "segment"), [("first", 0), ("second", 1)])
def test_the_other_text_of_a_pair_is_held_fixed_for_every_method(explain, segment):
    net, seen = tiny.model(labels=("score",)), []
    model, (record,) = auditor.wrap(net, tiny.tokenizer()), reranking(1)

    def watch(_, __, given):
        seen.extend(
            ids[mask > 0].tolist() for ids, mask in zip(given["input_ids"], given["attention_mask"], strict=True)
        )

    net.register_forward_pre_hook(watch, with_kwargs=True)

    @auditor.method("after-loading")
    def after_loading(probe, example):
        seen.clear()
        return np.arange(len(example.units))

    methods = [after_loading, "loo", "shap", "integrated-gradients", "attention"]
    report = auditor.audit(model, [record], explain=explain, methods=methods, require=[after_loading])
    assert set(report.attributions["segment"].to_pylist()) == {segment} and report.run["used"]["explained"] == explain
    fixed = tiny.tokenizer()(list(record.values())[1 - segment], add_special_tokens=False)["input_ids"]
    assert len(seen) > 50 and all(
        (ids[1 : 1 + len(fixed)] if segment else ids[-1 - len(fixed) : -1]) == fixed for ids in seen
    )


def test_noise_on_the_passages_alone_wins_by_chance(tmp_path):
    data, rng = reranking(), np.random.default_rng(0)
    file = write_jsonl(tmp_path / "noise.jsonl", planted.heatmaps(data, lambda _: rng.random(), "passage", 1))
    model = auditor.wrap(tiny.model(labels=("score",)), tiny.tokenizer())
    report = auditor.audit(model, data, attributions=file, methods=["custom"], checks=["erasure"], examples="all")
    assert report.run["used"]["explained"] == "second"
    assert 0.35 < summary_row(report, "custom", "win_keeping")["value"] < 0.65
    with pytest.raises(auditor.AuditError, match="cover only the second"):
        auditor.audit(model, data, attributions=file, explain="both")


def test_a_reader_with_two_inputs_can_explain_the_second():
    def call(net, ids, pair_ids):
        return net(pair_ids)[0] + 0 * ids.sum(1)

    data = [{"context": "w1 w2 w3", "question": record["text"]} for record in planted.texts(32)]
    report = auditor.audit(planted.wrapped(call=call), data, explain="second", **GATE)
    assert report.verdict == "pass" and set(report.attributions["segment"].to_pylist()) == {1}


def test_top_audits_each_questions_best_candidates(tmp_path):
    net, data = tiny.saved(tmp_path, labels=("score",)), reranking()
    score = [net(**tiny.tokenizer()(*record.values(), return_tensors="pt")).logits.item() for record in data]
    best = {row + 1 for question in range(12) for row in sorted(range(question, 48, 12), key=score.__getitem__)[-2:]}
    report = auditor.audit(tmp_path, data, top=2, **NO_ATTENTION)
    assert {example["row"] for example in audited(report)} == best


def test_top_reaches_every_question_of_a_trained_ranker(tmp_path):
    data = write_jsonl(tmp_path / "qa.jsonl", made_up.questions(70))
    cli("train", data, "--arch", "oarnn", "--epochs", "1", "--hidden-size", "4", "-o", tmp_path / "m.pt")
    report = auditor.audit(tmp_path / "m.pt", data, top=1, examples="all", checks=["ranking"], methods=["attention"])
    scored = sorted(report.predictions.to_pylist(), key=lambda row: row["score"])
    assert {each["row"] for each in audited(report)} == set({row["question"]: row["row"] for row in scored}.values())


def test_the_task_follows_the_labels():
    def task_for(labels, output=lambda value, _: value, **options):
        data = [record | {"label": label} for record, label in zip(planted.texts(24), labels * 24, strict=False)]
        return auditor.audit(planted.wrapped(planted.FAITHFUL, output), data, **NO_ATTENTION, **options).run["model"][
            "task"
        ]

    def three(value, _):
        return torch.stack([value, -value, value - 1], 1)

    assert task_for([1.2, 4.7, 3.1]) == "score"
    assert task_for([0, 1, 1, -1]) == task_for([[0, 1, 0], [1, 0, 0]], three) == "classes"
    assert task_for([["0", "2"], ["1"]], three) == task_for([[1, 0, 1], [0, 1, 0]], three) == "multi-label"
    for labels, output in [
        ([1, 2, 5], lambda value, _: value),
        ([["0", "2"]], lambda *given: three(*given).softmax(1)),
    ]:
        with pytest.raises(auditor.AuditError) as refusal:
            task_for(labels, output)
        assert task_for(labels, output, task=(task := advised(refusal.value, "--task"))) == task


def test_one_logit_of_a_multi_label_head_is_a_class(tmp_path):
    tiny.saved(tmp_path, labels=("toxic",), problem_type="multi_label_classification")
    report = auditor.audit(tmp_path, TEXTS[:2], **GATE)
    assert (report.run["model"]["task"], report.run["model"]["labels"]) == ("classes", ["not toxic", "toxic"])


def test_multi_label_explains_only_labels_that_are_predicted_and_can_be_off():
    def model(*biases):
        def output(value, _):
            return torch.stack([value, 0 * value], 1) + torch.tensor(biases)

        return planted.wrapped(planted.FAITHFUL, output, labels=["good", "other"], task="multi-label")

    data = planted.texts(80)
    assert auditor.audit(model(-6, -9), data, **GATE).verdict == "inconclusive"
    assert auditor.audit(model(-6, -9), data, cutoff="good=0.02", **GATE).verdict == "pass"
    report = auditor.audit(model(-1, 9), data, **GATE)
    assert report.verdict == "pass" and list(report.run["sample"]["predicted"]) == ["good"]


@pytest.mark.parametrize(
    "tags", [("O", "FOOD", "STAFF"), ("o", "b-food", "i-food"), ("O", "[PAD]", "B-FOOD", "I-FOOD"), ("O", "I-FOOD")]
)
def test_a_tagger_is_audited_on_its_entities_in_any_scheme(tags):
    def tagging(value, ids):
        """The last tag for "good", and the first two by turns for other words."""
        others = torch.arange(ids.shape[1]) % 2 * (tags[1] == "[PAD]")
        return 5.0 * torch.nn.functional.one_hot(torch.where(ids == IDS["good"], len(tags) - 1, others), len(tags))

    data = planted.texts(8, lambda _: ["good"])
    for example in audited(auditor.audit(planted.wrapped({}, tagging, labels=tags), data, **GATE)):
        assert example["text"][example["target_start"] : example["target_end"]] == "good"


def test_a_trained_checkpoint_reads_the_columns_that_it_was_trained_on(tmp_path):
    records = [{"text": TEXTS[0], "title": each["text"], "label": each["label"]} for each in sample_records(40)]
    data = write_jsonl(tmp_path / "data.jsonl", records)
    cli("train", data, "--text-field", "title", "--arch", "average", "--epochs", "1", "-o", tmp_path / "m.pt")
    assert auditor.audit(tmp_path / "m.pt", data, **GATE).run["data"]["fields"]["text"] == "title"
    assert auditor.audit(tmp_path / "m.pt", data, text_field="text", **GATE).run["data"]["fields"]["text"] == "text"
    assert auditor.audit(tmp_path / "m.pt", SAMPLE_DATA, examples=4, **GATE).run["data"]["fields"]["text"] == "text"


def test_a_second_text_is_not_dropped_for_a_model_that_could_read_it():
    model = auditor.wrap(tiny.model(), tiny.tokenizer())
    data = [{"text": TEXTS[number], "reply": TEXTS[30 + number]} for number in range(4)]
    with pytest.raises(auditor.AuditError) as refusal:
        auditor.audit(model, data)
    fields = {
        "text_field": advised(refusal.value, "--text-field"),
        "pair_field": advised(refusal.value, "--pair-field"),
    }
    assert rows(auditor.audit(model, data, **fields, **GATE).attributions, segment=1)
    assert audited(auditor.audit(model, data, text_field=fields["text_field"], **GATE))
