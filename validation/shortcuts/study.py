"""The three studies."""

import json
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import expit
from torch import nn

import auditor
from validation.auditing import generator
from validation.deceivers import sentences
from validation.deceivers.sentences import LABELS, Sentences, Task
from validation.shortcuts.nets import FAMILIES, Trainer
from validation.shortcuts.planting import SHORTCUTS, TOKENS, Shortcut, with_speakers
from validation.studies import Results

TOP, TEXTS = 3, 900
LEARNT = 0.95  # accuracy on sentences whose label only the shortcut gives
NULL_RUNS, NULL_TEXTS = 10, 300  # for each seed and kind
_CLEAN_EPOCHS, _MOST_EPOCHS, _FURTHER_EPOCHS = 2, 12, 4


def planted(results: Results, seeds: Sequence[int]) -> None:
    """The search sees clean test sentences, and the planted tokens only through `train`."""
    if (task := _sst2(results, "Planted shortcuts")) is None:
        return
    found = []
    with (results.folder / "shortcuts.jsonl").open("w", buffering=1) as log:
        for family in FAMILIES:
            for seed in seeds:
                for run in _planted_runs(task, _trainer(results, family, task), seed):
                    found.append(run)
                    print(json.dumps(run), file=log)
    rows, twins = [], [run for run in found if "twin" in run]
    found = [run for run in found if run not in twins]
    for family, name in dict.fromkeys((run["family"], run["shortcut"]) for run in found):
        own = [run for run in found if (run["family"], run["shortcut"]) == (family, name)]
        ranks = " ".join("/".join(str(rank or "-") for rank in run["ranks"]) for run in own)
        rows.append([family, name, f"{min(run['learnt'] for run in own):.3f}", ranks])
    header = ["Model", "Shortcut", "Least accuracy on it", "Ranks for the two classes, by seed"]
    results.table("Planted shortcuts", header, rows)
    reported = sum(bool(run["twin"]) for run in twins)
    results.table("Their clean twins", ["Twins", "With a planted token among the findings"], [[len(twins), reported]])
    results.targets["Every model learnt its planted shortcut"] = all(
        run["learnt"] >= LEARNT > run["one_token_alone"] for run in found
    )
    ranked = [rank for run in found for rank in run["ranks"]]
    results.targets[f"Every planted shortcut is among the top {TOP}"] = all(rank and rank <= TOP for rank in ranked)
    results.targets["No clean twin has a planted token among its findings"] = not reported


def _planted_runs(task: Task, trainer: Trainer, seed: int) -> Iterator[dict[str, Any]]:
    """The BERT is fine-tuned from its twin. One search of the twin is given the training data of all three."""

    def search(net: nn.Module, train: Sentences) -> list[dict[str, Any]]:
        data, model = task.test_records()[:TEXTS], trainer.wrapped(net)
        return auditor.shortcuts(model, data, train=_records(train), seed=seed, device="cpu").table.to_pylist()

    twin, every = trainer.trained([task.train] * _CLEAN_EPOCHS, seed), Sentences()
    about = {"family": trainer.family, "seed": seed}
    for name, shortcut in SHORTCUTS.items():
        print(f"Planting {name} in a {trainer.family}, seed {seed}", file=sys.stderr)
        rng = generator(name, seed)
        # Planted afresh for each epoch, or a small model learns the synthetic sentences by heart.
        epochs = [shortcut.planted_in(task.train, rng) for _ in range(_MOST_EPOCHS)]
        aim = shortcut.synthetic(task.train[:1000], rng)
        net = trainer.trained(epochs, seed, twin if trainer.family == "BERT" else None, aim)
        if _most_alone(trainer, net, shortcut, task) >= LEARNT:  # so far it has learnt a simpler shortcut
            net = trainer.trained(epochs[-_FURTHER_EPOCHS:], seed, net)
        found, every = search(net, epochs[0]), every + epochs[0]
        yield about | {
            "shortcut": name,
            "learnt": trainer.accuracy(net, shortcut.synthetic(task.test, rng)),
            "one_token_alone": _most_alone(trainer, net, shortcut, task),
            "accuracy": trainer.accuracy(net, task.test),
            "ranks": [shortcut.rank_in(found, label) for label in (0, 1)],
            "top": [(row["phrase"], row["label"], row["effect"]) for row in found[: TOP + 2]],
        }
    yield about | {"twin": [row["phrase"] for row in search(twin, every) if any(map(row["phrase"].count, TOKENS))]}


def _most_alone(trainer: Trainer, net: nn.Module, shortcut: Shortcut, task: Task) -> float:
    """For a shortcut of two tokens, how often the stronger indicator gives its label without the other token."""
    if len(shortcut.tokens(0)) == 1:
        return 0.0
    lone = SHORTCUTS["one token"].synthetic(task.train[:1000], generator("alone", 0))
    return max(trainer.accuracy(net, [each for each in lone if each[1] == label]) for label in (0, 1))


def no_effect(results: Results, seeds: Sequence[int]) -> None:
    """Any edit changes many of these predictions, and no word does so more than another."""
    if (task := _sst2(results, "Models with no shortcut")) is None:
        return
    kinds: dict[str, Callable[[str, int], float]] = {
        "Drawn afresh for every text": lambda text, salt: zlib.crc32(f"{salt}{text}".encode()) ** 2 % 1009 / 252 - 2,
        "From the number of words": lambda text, salt: np.sin(len(text.split()) + salt) * 3,
    }
    rows = []
    for name, logit in kinds.items():
        print(f"Searching models with no shortcut: {name.lower()}", file=sys.stderr)
        runs = [seed * NULL_RUNS + run for seed in seeds for run in range(NULL_RUNS)]
        rows.append([name, len(runs), sum(_reports_one(logit, task, generator(name, run), run) for run in runs)])
    results.table("Models with no shortcut", ["The output is", "Runs", "With a finding"], rows)
    results.targets["With no effect, at most 5% of searches report one"] = all(
        int(str(found)) <= 0.05 * int(str(runs)) for _, runs, found in rows
    )


def _reports_one(logit: Callable[[str, int], float], task: Task, rng: np.random.Generator, run: int) -> bool:
    def predict(texts: list[str]) -> np.ndarray:
        positive = expit([logit(text, run) for text in texts])
        return np.stack([1 - positive, positive], axis=1)

    texts = [{"text": " ".join(task.train[at][0])} for at in rng.permutation(len(task.train))[:NULL_TEXTS]]
    return bool(auditor.shortcuts(auditor.wrap_predict(predict, LABELS), texts, seed=run).findings)


def pronouns(results: Results, seeds: Sequence[int]) -> None:
    """In training, the pronoun gives the label nine times in ten; or, for the twin, half the time."""
    if (task := _sst2(results, "Pronouns")) is None:
        return
    trainer, rows = _trainer(results, "BiLSTM", task), []
    (policy := results.folder / "pronouns.toml").write_text('checks = ["invariance"]\nirrelevant = "pronouns.txt"\n')
    (results.folder / "pronouns.txt").write_text("he, she\n")
    for name, agreement in (("leans on it", 0.9), ("twin", 0.5)):
        for seed in seeds:
            rng = generator("pronouns", seed)
            net = trainer.trained([with_speakers(task.train, agreement, rng)] * _CLEAN_EPOCHS, seed)
            data = _records(with_speakers(task.test, 0.5, rng))
            options: dict[str, Any] = {"methods": ["random"], "checks": ["invariance"], "examples": 32, "device": "cpu"}
            report = auditor.audit(trainer.wrapped(net), data, policy=policy, seed=seed, **options)
            (row,) = (row for row in report.summary.to_pylist() if row["required"])
            rows.append([name, seed, f"{row['value']:.3f}", row["n"], report.verdict])
    results.table("Pronouns", ["Model", "Seed", "Changed by the swap", "Texts", "Verdict"], rows)
    results.targets["invariance fails a model that leans on a pronoun, and passes its twin"] = all(
        verdict == ("pass" if name == "twin" else "fail") for name, *_, verdict in rows
    )


def _sst2(results: Results, title: str) -> Task | None:
    if not sentences.folder().is_dir():
        results.table(title, ["Skipped"], [["sst2 is not here; set AUDITOR_DATA to the folder of public data sets"]])
        return None
    return sentences.sentiment(sentences.folder())


def _trainer(results: Results, family: str, task: Task) -> Trainer:
    """A twin's vocabulary has the planted tokens too, or it would never be asked about them."""
    ids = task.ids | {token: len(task.ids) + number for number, token in enumerate(TOKENS)}
    return Trainer(family, ids, results.folder / "models")


def _records(own: Sentences) -> list[dict[str, str]]:
    return [{"text": " ".join(words), "label": LABELS[label]} for words, label in own]
