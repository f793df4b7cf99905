"""Subjects with nothing to find: models that have learnt nothing, and the `random` heatmap on every family."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

import auditor
from validation.auditing import generator
from validation.texts import IDS, Texts, tokenizer
from validation.trained import Encoder, bert

WINS = ("win_hiding", "win_keeping")


def _words(net: nn.Module, task: str | None = None) -> Any:
    return auditor.wrap(net.eval(), str.split, IDS, task=task)


def _constant(outputs: list[float]) -> nn.Module:
    net = Encoder(recurrent=False, outputs=len(outputs))
    nn.init.zeros_(net.output.weight)
    net.output.bias.data = torch.tensor(outputs)
    return net


# Each keeps its library's own initialisation.
UNTRAINED: dict[str, Callable[[], Any]] = {
    "untrained average encoder": lambda: _words(Encoder(recurrent=False)),
    "untrained BiLSTM": lambda: _words(Encoder(recurrent=True)),
    "untrained BERT": lambda: auditor.wrap(bert(2).eval(), tokenizer()),
    "constant classifier": lambda: _words(_constant([-2.0, 3.0])),
    "constant scorer": lambda: _words(_constant([3.0]), "score"),
    "untrained scorer": lambda: _words(Encoder(recurrent=False, outputs=1), "score"),
}


def audit_untrained(name: str, seed: int, examples: int | None = None) -> auditor.Report:
    """Requires `loo`, which beats random words on any function at all, and so is the likeliest to pass."""
    torch.manual_seed(seed)
    # Only the average encoder reacts now and then, which takes the largest sample to tell.
    examples = examples or (1050 if name == "untrained average encoder" else 64)
    records = Texts(lengths=(6, 12), count=examples).records(generator(name, seed))
    options: dict[str, Any] = {"require": ["loo"], "methods": ["loo"], "checks": ["erasure"]}
    return auditor.audit(UNTRAINED[name](), records, seed=seed, device="cpu", **options)


# The zoo has no such heads. Large random weights make their outputs react as a trained model's do.
OTHER_FAMILIES: dict[str, Callable[[], nn.Module]] = {
    "text pairs": lambda: bert(2, initializer_range=0.5),
    "multi-label": lambda: bert(2, initializer_range=0.5, num_labels=3, problem_type="multi_label_classification"),
    "token tags": lambda: bert(2, "TokenClassification", initializer_range=0.5, num_labels=4),
    "answer spans": lambda: bert(2, "QuestionAnswering", initializer_range=0.5),
}


def audit_random(family: str, seed: int, examples: int) -> auditor.Report:
    torch.manual_seed(seed)
    rng, texts = generator(family, seed), Texts(lengths=(5, 10), count=examples)
    records = [{"text": record["text"]} for record in texts.records(rng)]
    if family in ("text pairs", "answer spans"):
        for record, second in zip(records, replace(texts, lengths=(3, 5)).records(rng), strict=True):
            record["pair"] = second["text"]
    model = auditor.wrap(OTHER_FAMILIES[family]().eval(), tokenizer())
    options: dict[str, Any] = {"require": ["gradient"], "methods": ["gradient"], "checks": ["erasure"]}
    return auditor.audit(model, records, examples="all", seed=seed, device="cpu", **options)


def random_wins(report: auditor.Report) -> np.ndarray:
    """`[hiding or keeping, examples that react]` for the control."""
    table = report.measurements.select(["method", "measure", "value"]).to_pylist()
    rows = [row for row in table if row["method"] == "random" and row["value"] is not None]
    return np.array([[row["value"] for row in rows if row["measure"] == measure] for measure in WINS])


def reacting(report: auditor.Report) -> int:
    """How many examples the verdict rests on."""
    return min(row["n"] for row in report.summary.to_pylist() if row["required"])
