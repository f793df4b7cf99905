"""No verdict is given on a model that looks untrained or wrongly loaded, and the doubt itself is right."""

import random

import pytest
import torch
from gate_support import policy_file
from support import assert_refused, audited, cli, rows
from torch import nn

import auditor

FILLER = ["one", "two", "three", "four", "five", "six", "seven", "eight"]
CUES = ["red", "green", "blue"]
IDS = {word: number for number, word in enumerate(["<unk>", *FILLER, *CUES, "poison"])}
SHIFTED = IDS | dict(zip([*CUES, *FILLER[:3]], [IDS[word] for word in (*FILLER[:3], *CUES)], strict=True))
QUICK = {"methods": "loo", "require": "loo", "checks": "erasure"}


class Cued(nn.Module):
    """Each cue adds to its own output. `read` turns the words' evidence into the model's output."""

    def __init__(self, read=lambda evidence, ids: evidence.sum(1)):
        super().__init__()
        table = torch.zeros(len(IDS), len(CUES))
        table[[IDS[cue] for cue in CUES]] = 6 * torch.eye(len(CUES))
        self.embed, self.read = nn.Embedding.from_pretrained(table), read

    def forward(self, ids):
        return self.read(self.embed(ids), ids)


def texts(count=120, cues=CUES):
    rng = random.Random(0)
    for number in range(count):
        words = rng.choices(FILLER, k=11)
        words.insert(rng.randrange(12), cue := cues[number % len(cues)])
        yield " ".join(words), cue


def labelled(label=lambda text, cue: cue, **options):
    return [{"text": text, "label": label(text, cue)} for text, cue in texts(**options)]


def audit(net, data, vocab=IDS, labels=CUES, task=None, tokenizer=str.split, **options):
    return auditor.audit(auditor.wrap(net, tokenizer, vocab, labels, task=task), data, **QUICK | options)


def doubted(report, words):
    reasons = {row["reason"] for row in rows(report.summary, required=True)}
    return report.exit_code == 3 and all(words in reason for reason in reasons)


def tags_of(text, cue):
    return [f"B-{word}" if word in CUES else "O" for word in text.split()]


TASKS = {
    "classes": (Cued(), CUES, lambda text, cue: cue),
    "multi-label": (Cued(lambda evidence, _: evidence.sum(1) - 3), CUES, lambda text, cue: [cue]),
    "score": (Cued(lambda evidence, _: evidence.sum(1) @ torch.arange(1.0, 4)), None, lambda _, c: 6 * CUES.index(c)),
    "tokens": (
        Cued(lambda evidence, _: nn.functional.pad(evidence, (1, 0), value=3)),
        ["O", *(f"B-{cue}" for cue in CUES)],
        tags_of,
    ),
}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.one_in(2)
def test_another_runs_vocabulary_withholds_the_verdict_in_every_task(task):
    net, labels, label = TASKS[task]
    assert audit(net, labelled(label), IDS, labels, task).verdict == "pass"
    assert doubted(audit(net, labelled(label), SHIFTED, labels, task), "untrained" if task == "score" else "chance")


def test_an_untrained_reader_of_answers_gets_no_verdict():
    import tiny
    from transformers import BertConfig, BertForQuestionAnswering

    torch.manual_seed(0)
    tokenizer = tiny.tokenizer()
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    net = BertForQuestionAnswering(BertConfig(vocab_size=len(tokenizer), initializer_range=0.5, **sizes))
    words, rng = sorted(word for word in tokenizer.get_vocab() if word.isalpha()), random.Random(0)
    contexts = [rng.sample(words, 16) for _ in range(80)]
    data = [{"context": " ".join(each), "question": " ".join(each[:2]), "answer": each[5]} for each in contexts]
    assert doubted(auditor.audit(auditor.wrap(net, tokenizer), data, examples=4, **QUICK), "near chance")


def test_a_fail_is_withheld_as_a_pass_is_until_the_policy_accepts_a_weak_model(tmp_path):
    report = audit(Cued(), labelled(), SHIFTED, require="random", examples=64, out=tmp_path / "audit")
    assert doubted(report, "near chance")
    assert "accept_weak_model" in cli("report", tmp_path / "audit").out
    accepting = policy_file(tmp_path, "accept_weak_model = true")
    again = cli("report", tmp_path / "audit", "--policy", accepting)
    assert again.code == 1 and "accepts a weak model" in again.out
    assert audit(Cued(), labelled(), SHIFTED, policy=accepting).verdict == "pass"


def test_a_tokenizer_that_forgets_to_lower_case_is_named_without_labels():
    data = [{"text": text.capitalize()} for text, _ in texts()]
    assert doubted(audit(Cued(), data), "capitals")
    assert audit(Cued(), data, tokenizer=lambda text: text.lower().split()).verdict == "pass"


@pytest.mark.parametrize("names", [["blue", "red", "green"], [2, 0, 1]])
@pytest.mark.one_in(2)
def test_following_the_advice_on_the_order_of_the_labels_ends_the_doubt(names, tmp_path):
    data = labelled(lambda _, cue: names[CUES.index(cue)])
    report = audit(Cued(), data, policy=policy_file(tmp_path, "accept_weak_model = true"))
    assert doubted(report, "another order")
    advice = report.run["warnings"][0].rpartition("--labels ")[2].rstrip(".")
    again = auditor.audit(auditor.wrap(Cued(), str.split, IDS, CUES), data, labels=advice, **QUICK)
    assert again.verdict == "pass" and again.run["sample"]["accuracy"] == 1


@pytest.mark.parametrize("bias", [-3, -7], ids=["flags at even odds", "flags at a low cutoff"])
@pytest.mark.parametrize("precision", [0.2, 0.5, 0.7, 1])
@pytest.mark.one_in(3)
def test_the_flagged_texts_of_a_good_detector_raise_no_doubt(precision, bias):
    rng = random.Random(1)
    data = labelled(lambda *_: "spam" if rng.random() < precision else "ok", cues=["red"])
    report = audit(Cued(lambda evidence, _: evidence.sum(1)[:, 0] + bias), data, labels=["ok", "spam"])
    assert report.run["warnings"] == [] and report.verdict == "pass"


def test_a_model_that_gives_one_class_to_anything_is_doubted():
    collapsed = Cued(lambda evidence, ids: 5 + ids.float().mean(1) / 4)
    data = labelled(lambda _, cue: cue, cues=CUES[:2])
    assert doubted(audit(collapsed, data, labels=CUES[:2]), "near chance")


def raising(evidence, ids):
    if (ids == IDS["poison"]).any():
        raise ValueError("cannot read the secret word")
    return evidence.sum(1)


def only_once_cut(evidence, ids):
    return raising(evidence, ids) if ids.shape[1] < 13 else evidence.sum(1)


def fussy_tokenizer(text):
    if "poison" in text:
        raise ValueError(f"secret: {text}")
    return text.split()


FAILURES = {
    "raises": {"net": Cued(raising)},
    "NaN": {"net": Cued(lambda evidence, ids: evidence.sum(1) / (ids != IDS["poison"]).all(1, keepdim=True))},
    "raises once words are hidden": {"net": Cued(only_once_cut)},
    "tokenizer": {"net": Cued(), "tokenizer": fussy_tokenizer},
}


def poisoned(rows):
    return [{"text": text + " poison" * (row in rows)} for row, (text, _) in enumerate(texts(60), 1)]


@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.one_in(2)
def test_a_record_that_the_model_fails_on_is_skipped_counted_and_named(failure):
    clean = audit(Cued(), poisoned(()), examples="all")
    bad = sorted(example["row"] for example in audited(audit(Cued(), poisoned(range(61)), examples=3)))
    report = audit(data=poisoned(bad), examples="all", **FAILURES[failure])
    assert report.verdict == "pass" and sum(report.run["sample"]["skipped"].values()) == 3
    assert sorted(example["row"] for example in report.examples.to_pylist() if example["skipped"]) == bad
    assert f"rows {', '.join(map(str, bad))}" in report.run["warnings"][0] and "secret" not in str(report.run)
    # Only rarity depends on the other records.
    kept, found = (
        [row for row in each.measurements.to_pylist() if row["method"] != "rarity"] for each in (clean, report)
    )
    assert sorted(map(str, found)) == sorted(str(row) for row in kept if row["row"] not in bad)


@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.one_in(2)
def test_too_many_failures_withhold_the_verdict_and_nothing_but_failures_is_bad_input(failure):
    assert doubted(audit(data=poisoned(range(20)), **FAILURES[failure]), "fails on")
    if failure == "raises once words are hidden":  # where that holds for every record, masks take their place
        assert audit(data=poisoned(range(61)), **FAILURES[failure]).run["used"]["hide"] == "mask"
        return
    with pytest.raises(auditor.AuditError, match=r"failed|not finite") as refusal:
        audit(data=poisoned(range(61)), **FAILURES[failure])
    assert "secret" not in str(refusal.value)


def test_running_out_of_memory_in_a_backward_pass_takes_smaller_batches():
    class Hungry(torch.autograd.Function):
        @staticmethod
        def forward(context, values):
            return values.clone()

        @staticmethod
        def backward(context, slopes):
            if len(slopes) > 4:
                raise RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes")
            return slopes

    options = {"methods": "integrated-gradients", "examples": 4}
    found, plain = (
        audit(net, labelled(), **options) for net in (Cued(lambda each, _: Hungry.apply(each.sum(1))), Cued())
    )
    assert found.attributions["score"].to_pylist() == pytest.approx(plain.attributions["score"].to_pylist(), abs=1e-5)


def test_a_head_that_lives_in_the_call_counts_in_the_models_hash():
    def sha256(scale):
        head = scale * torch.eye(3)
        model = auditor.wrap(Cued(), str.split, IDS, call=lambda net, ids: net(ids) @ head)
        return auditor.audit(model, labelled(), examples=2, **QUICK).run["model"]["sha256"]

    assert sha256(1) == sha256(1) != sha256(2)


@pytest.mark.parametrize("table", ["tool.Auditor", "tool.auditer", "tools.auditor", "auditor", "Tool.auditor"])
def test_a_misspelt_table_of_the_policy_is_refused(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pyproject.toml").write_text(f"[{table}]\nmin_examples = 500\n")
    assert_refused(cli("check", "model.pt", "data.jsonl"), f"[{table}]", "[tool.auditor]")
