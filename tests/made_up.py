"""Small made-up data sets for rankers and time series models, and checkpoints of nets with chosen weights."""

import numpy as np
import torch

from auditor._nets.checkpoint import Checkpoint
from auditor._nets.rankers import Ranker, RankerSettings
from auditor._nets.retain import Retain, SeriesSettings

WORDS = [f"w{number}" for number in range(60)]
VARIABLES = ["pulse", "pressure", "noise"]


def questions(count, seed=0, wrong=3):
    """The right answer repeats the question's two topic words."""
    rng, records = np.random.default_rng(seed), []
    for number in range(count):
        topic = rng.choice(WORDS, 2, replace=False).tolist()
        others = [word for word in WORDS if word not in topic]
        for label in [1] + [0] * wrong:
            words = rng.permutation([*rng.choice(others, rng.integers(3, 6) + 2 * (1 - label)), *topic * label])
            question = f"{('who', 'how')[number % 2]} {' '.join(topic)}"
            records.append({"question": question, "answer": " ".join(words), "label": label, "group": f"q{number}"})
    return records


def stays(count, seed=0, steps=(4, 8)):
    """A high pulse and a low pressure make the label 1."""
    rng, records = np.random.default_rng(seed), []
    for number in range(count):
        label = int(rng.random() < 0.4)
        values = rng.normal(0, 1, (rng.integers(*steps, endpoint=True), 3)) + np.array([1.5, -1.5, 0]) * label
        values = np.round(values * [10, 15, 1] + [80, 120, 0], 2)
        missing = rng.random(values.shape) < 0.3
        missing[0, :2] = missing[-1, 0] = False
        records.append({"id": f"s{number}", "series": np.where(missing, None, values).tolist(), "label": label})
    return records


def long_form(records, names=VARIABLES):
    return [
        {"id": record["id"], "step": step, **dict(zip(names, values, strict=True)), "label": record["label"]}
        for record in records
        for step, values in enumerate(record["series"])
    ]


def ranker(architecture, **settings):
    torch.manual_seed(0)
    net = Ranker(architecture, len(WORDS) + 2, RankerSettings(6, 5, buckets=7, **settings))
    net.embedding.weight.mul_(4)
    return net.eval().requires_grad_(False)


def save_ranker(path, net):
    Checkpoint(net.architecture, net.settings, ["<pad>", "<unk>", *WORDS], [], 1024, net).save(path)
    return path


def retain(architecture, scale=4, **settings):
    """With weights large enough for its output to react."""
    torch.manual_seed(0)
    stochastic = architecture != "retain"
    net = Retain(
        architecture, SeriesSettings(3, **{"embedding_size": 4, "hidden_size": 5, "mc_dropout": stochastic} | settings)
    )
    net.eval().requires_grad_(False)
    net.mean, net.deviation = torch.tensor([80.0, 120, 0]), torch.tensor([10.0, 15, 1])
    for layer in (net.embedding, net.dimension_mean, net.output):
        layer.weight.mul_(scale)
    return net


def save_retain(path, net, names=VARIABLES):
    Checkpoint(net.architecture, net.settings, list(names), ["0", "1"], 1024, net).save(path)
    return path


def standardised(net, record):
    return net.standardised(torch.tensor(np.array(record["series"], dtype=np.float32)))[None]
