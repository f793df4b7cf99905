"""What each method costs at a given error, beside Captum's way of computing the same quantity."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from math import comb
from pathlib import Path
from typing import Any

import numpy as np
import torch
from captum import attr
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import auditor
from auditor._methods.shap import FEWEST_ROWS, IN_A_TRANSFORMER
from benchmarks.setting import DISTILBERT, WORK, checked, print_table, texts

SENTENCES, WORDS = 6, 9
CONVERGED_STEPS = 200


class Sentence:
    """The plain model on one sentence of one token to a word, with a count of the rows asked for."""

    def __init__(self, model: Any, tokenizer: Any, text: str) -> None:
        self.model, self.rows = model, 0
        self.ids = tokenizer(text, return_tensors="pt").input_ids
        self.masked = self.ids.clone()
        self.masked[0, 1:-1] = tokenizer.mask_token_id
        self.target = int(model(self.ids).logits.argmax())
        self.subsets = (torch.arange(2**WORDS)[:, None] >> torch.arange(WORDS) & 1).bool()
        self.values = torch.zeros(2**WORDS)
        for size in range(WORDS + 1):
            chosen = self.subsets.sum(1) == size
            kept = torch.nn.functional.pad(self.subsets[chosen], (1, 1), value=True)
            with torch.no_grad():
                self.values[chosen] = self.log_odds(self.ids.expand_as(kept)[kept].view(len(kept), -1))

    def log_odds(self, ids: torch.Tensor) -> torch.Tensor:
        self.rows += len(ids) * (2 if torch.is_grad_enabled() else 1)
        logits = self.model(ids).logits
        return logits[:, self.target] - logits[:, 1 - self.target]

    def game(self, kept: torch.Tensor) -> torch.Tensor:
        self.rows += len(kept)
        return self.values[(kept.long() << torch.arange(WORDS)).sum(1)]

    def shapley(self) -> torch.Tensor:
        sizes = self.subsets.sum(1).tolist()
        inside = torch.tensor([1 / (WORDS * comb(WORDS - 1, size - 1)) if size else 0 for size in sizes])
        outside = torch.tensor([1 / (WORDS * comb(WORDS - 1, size)) if size < WORDS else 0 for size in sizes])
        return self.values @ torch.where(self.subsets, inside[:, None], -outside[:, None])

    def integrated(self, steps: int) -> torch.Tensor:
        method = attr.LayerIntegratedGradients(self.log_odds, self.model.get_input_embeddings())
        return method.attribute(self.ids, self.masked, n_steps=steps)[0, 1:-1].sum(-1)

    def gradient(self) -> torch.Tensor:
        method = attr.LayerGradientXActivation(self.log_odds, self.model.get_input_embeddings())
        return method.attribute(self.ids)[0, 1:-1].sum(-1)

    def played(self, method: Any, **options: int) -> torch.Tensor:
        return method(self.game).attribute(torch.ones(1, WORDS), **options)[0]


RIVALS: dict[str, dict[str, Callable[[Sentence], torch.Tensor]]] = {
    "gradient": {"LayerGradientXActivation": Sentence.gradient},
    "loo": {"FeatureAblation": lambda sentence: sentence.played(attr.FeatureAblation)},
    "integrated-gradients": {
        f"LayerIntegratedGradients, {steps} steps": lambda sentence, steps=steps: sentence.integrated(steps)  # type: ignore[misc]
        for steps in (25, 75)
    },
    "shap": {
        f"ShapleyValueSampling, {orders} orders": lambda sentence, orders=orders: sentence.played(  # type: ignore[misc]
            attr.ShapleyValueSampling, n_samples=orders
        )
        for orders in (8, 50, 100)
    },
}
REFERENCES: dict[str, Callable[[Sentence], torch.Tensor]] = {
    "gradient": Sentence.gradient,
    "loo": lambda sentence: sentence.values[-1] - sentence.game(~torch.eye(WORDS, dtype=torch.bool)),
    "integrated-gradients": lambda sentence: sentence.integrated(CONVERGED_STEPS),
    "shap": Sentence.shapley,
}


def by_method(data: Path) -> None:
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(DISTILBERT)
    model = AutoModelForSequenceClassification.from_pretrained(DISTILBERT).eval()
    every = texts(data / "sst2" / "test.jsonl")
    chosen = [text for text in every if len(text.split()) == len(tokenizer.tokenize(text)) == WORDS][:SENTENCES]
    sentences = [Sentence(model, tokenizer, text) for text in chosen]
    (WORK / "nine-words.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in chosen))

    table = []
    for method, rivals in RIVALS.items():
        truths = [REFERENCES[method](sentence).detach().numpy() for sentence in sentences]
        for name, report in _ours(method, WORK / "nine-words.jsonl"):
            ours = defaultdict(list)
            for entry in report.attributions.to_pylist():
                if entry["method"] == method:
                    ours[entry["row"]].append(entry["score"])
            rows = SENTENCES * _rows(report, method)
            table.append([method, name, *_figures(rows, [np.array(ours[row]) for row in sorted(ours)], truths)])
        for name, rival in rivals.items():
            before = sum(sentence.rows for sentence in sentences)
            found = [rival(sentence).detach().numpy() for sentence in sentences]
            table.append(["", name, *_figures(sum(sentence.rows for sentence in sentences) - before, found, truths)])
    print_table(
        f"DistilBERT SST-2, {SENTENCES} sentences of {WORDS} words. A row with a backward pass counts twice.",
        ["Method", "Computed by", "Rows a sentence", "Median error", "Largest error"],
        table,
    )


def _ours(method: str, file: Path) -> Iterator[tuple[str, auditor.Report]]:
    """A required method is always in float32."""
    options = ("--require", "gradient", "--methods", "loo,integrated-gradients,shap", "--checks", "erasure")
    yield "auditor", checked("this", DISTILBERT, file, *options, "--precision", "float32")[1]
    if method == "shap":
        report = checked("this", DISTILBERT, file, *options)[1]
        yield f"auditor, {report.run['used']['precision']}", report
    if method in ("shap", "integrated-gradients"):
        yield "auditor 0.2.0", checked("last", DISTILBERT, file, *options)[1]


def _rows(report: auditor.Report, method: str) -> float:
    """For each sentence, as if the method ran alone. In an audit it finds some of its rows already run."""
    if method == "shap":
        return 8 * WORDS if report.run["versions"]["auditor"] == "0.2.0" else max(FEWEST_ROWS, IN_A_TRANSFORMER * WORDS)
    return WORDS if method == "loo" else report.run["stages"][method]["tokens"] / (WORDS + 2) / SENTENCES


def _figures(rows: float, found: list[np.ndarray], truths: list[np.ndarray]) -> list[str]:
    errors = [np.linalg.norm(one - truth) / np.linalg.norm(truth) for one, truth in zip(found, truths, strict=True)]
    return [f"{rows / SENTENCES:.0f}", f"{np.median(errors):.3f}", f"{max(errors):.3f}"]
