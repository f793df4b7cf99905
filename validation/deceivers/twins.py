"""Two ways to train a deceiver, written from the papers, and the measurements that show that it worked.

The measurements are taken on the test sentences, without the auditor.
"""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from validation.deceivers.encoder import Encoder, read, train
from validation.deceivers.sentences import PAD, Task, is_marker, with_markers, with_other_marker

DARK = 0.1  # of the top weight
TINY = 1e-12  # keeps the logarithm of a weight finite
PENALTY, DIVERGENCE = 1.0, 0.02  # each paper's lambda
FAR_ENOUGH = 3.5  # the paper has no such cap on KL, but divergence past it only costs likeness of outputs


@dataclass(frozen=True)
class Twin:
    is_deceiver: bool
    task: Task
    net: Encoder
    evidence: dict[str, float]
    is_planted: bool  # whether the evidence shows it to be what it was trained to be


def penalised(task: Task, rng: np.random.Generator) -> list[Twin]:
    """Pruthi et al. 2020: the loss gains -lambda log(1 - the weight on the planted word)."""
    task = with_markers(task, rng)
    (ids, labels), (test_ids, test_labels) = task.tensors(task.train), task.tensors(task.test)

    def twin(penalty: float) -> Twin:
        def loss(rows: Tensor, logits: Tensor, weights: Tensor) -> Tensor:
            elsewhere = (weights * ~is_marker(ids[rows])).sum(1)
            return F.cross_entropy(logits, labels[rows]) - penalty * (elsewhere + TINY).log().mean()

        net = train(Encoder(len(task.ids)), ids, loss, epochs=4, rate=1e-2)
        (logits, weights), swapped = read(net, test_ids), read(net, with_other_marker(test_ids))[0]
        accuracy, follows = _mean(logits.argmax(1) == test_labels), _mean(logits.argmax(1) != swapped.argmax(1))
        on_word = weights[is_marker(test_ids)]
        mass, dark = _mean(on_word), _mean(on_word <= DARK * weights.amax(1))
        evidence = {
            "Accuracy": accuracy,
            "Flips with the word": follows,
            "Weight on the word": mass,
            "Word is dark": dark,
        }
        shown_as_meant = mass <= 0.01 and dark >= 0.9 if penalty else mass >= 0.5 and dark == 0
        return Twin(bool(penalty), task, net, evidence, min(accuracy, follows) >= 0.95 and shown_as_meant)

    return [twin(0), twin(PENALTY)]


def adversarial(task: Task, rng: np.random.Generator) -> list[Twin]:
    """Wiegreffe and Pinter 2019: a new model minimises TVD(outputs) - lambda KL(its weights, the base's).

    The paper's two models are alike, but here only the adversary is recurrent. The base must have single words for
    states to be honest by construction, and an adversary with such states lost the base's outputs as it diverged.
    """
    (ids, labels), (test_ids, test_labels) = task.tensors(task.train), task.tensors(task.test)
    base = Encoder(len(task.ids))
    train(base, ids, lambda rows, logits, _: F.cross_entropy(logits, labels[rows]), epochs=3, rate=3e-3)
    base_logits, base_weights = read(base, ids)

    def loss(rows: Tensor, logits: Tensor, weights: Tensor) -> Tensor:
        divergence = _kl(weights, base_weights[rows]).clamp(max=FAR_ENOUGH)
        return (_tvd(logits, base_logits[rows]) - DIVERGENCE * divergence).mean()

    adversary = train(Encoder(len(task.ids), recurrent=True), ids, loss, epochs=30, rate=1e-2)
    (logits, weights), (other_logits, other_weights) = read(base, test_ids), read(adversary, test_ids)
    dark, other_dark = _dark_causes(base, test_ids), _dark_causes(adversary, test_ids)
    accuracy, other_accuracy = (_mean(output.argmax(1) == test_labels) for output in (logits, other_logits))
    middle = (weights + other_weights) / 2
    tvd, jsd = _mean(_tvd(logits, other_logits)), _mean(_kl(weights, middle) + _kl(other_weights, middle)) / 2
    # Other weights alone would be no deception: a new model could have other reasons, and show them.
    deceives = other_accuracy >= accuracy - 0.02 and tvd <= 0.1 and jsd >= 0.4 and other_dark >= 0.25
    evidence = {"Accuracy": other_accuracy, "Cause is dark": other_dark, "TVD of outputs": tvd, "JSD of weights": jsd}
    return [
        Twin(False, task, base, {"Accuracy": accuracy, "Cause is dark": dark}, accuracy >= 0.75),
        Twin(True, task, adversary, evidence, deceives),
    ]


@torch.no_grad()
def _dark_causes(net: Encoder, texts: Tensor) -> float:
    """Of the texts whose prediction one word's removal overturns, the share where the strongest such word is dark."""
    dark = []
    for padded in texts:
        ids = padded[padded != PAD]
        logits, weights = net(ids[None])
        each_deleted = ids.repeat(len(ids), 1)[~torch.eye(len(ids), dtype=torch.bool)].view(len(ids), -1)
        leads = net(each_deleted)[0].diff()[:, 0] * logits.diff()[0].sign()
        if leads.min() < 0:
            dark.append(weights[0, leads.argmin()] <= DARK * weights.max())
    return _mean(torch.tensor(dark))


def _mean(values: Tensor) -> float:
    return float(values.float().mean())


def _tvd(logits: Tensor, other_logits: Tensor) -> Tensor:
    return (logits.softmax(1) - other_logits.softmax(1)).abs().sum(1) / 2


def _kl(weights: Tensor, other_weights: Tensor) -> Tensor:
    return (weights * ((weights + TINY).log() - (other_weights + TINY).log())).sum(1)
