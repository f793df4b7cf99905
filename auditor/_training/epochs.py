"""The loop that every kind of model is trained by. It keeps the best epoch."""

import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from auditor._nets.checkpoint import Checkpoint
from auditor._training.memory import BatchLimit
from auditor._util.errors import AuditError
from auditor._util.progress import Progress
from auditor._util.seeds import generator

_MOST_EVALUATED = 512

# Takes each epoch's number and the model, which goes on changing once it returns.
AfterEpoch = Callable[[int, Checkpoint], None]


@dataclass(frozen=True)
class Evaluation:
    """On the dev set."""

    merit: tuple[float, ...]  # the epoch with the greatest is kept
    facts: dict[str, Any]
    in_words: str


@dataclass(frozen=True)
class Course:
    epochs: int
    items: int  # in one epoch
    batches: Callable[[], Iterable[list[int]]]
    loss: Callable[[list[int]], Tensor]  # the mean over those items
    evaluate: Callable[[int], Evaluation]  # given the most items to run at once
    learning_rate: float = 1e-3
    weight_decay: float = 1e-5
    undecayed: tuple[str, ...] = ()  # the names of submodules


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[np.random.Generator]:
    """Seeds torch for the first weights and for dropout, and leaves its state as it was found."""
    rng = generator(seed, "", "training")
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(int(rng.integers(2**62)))
        yield rng


def best_epoch(start: Checkpoint, course: Course, progress: Progress, after_epoch: AfterEpoch | None) -> Checkpoint:
    net = start.net
    trainable = {name: parameter for name, parameter in net.named_parameters() if parameter.requires_grad}
    undecayed = [trainable.pop(name) for name in list(trainable) if name.partition(".")[0] in course.undecayed]
    groups: list[dict[str, Any]] = [{"params": [*trainable.values()]}, {"params": undecayed, "weight_decay": 0}]
    optimiser = torch.optim.Adam(groups, lr=course.learning_rate, weight_decay=course.weight_decay, fused=True)
    progress.begin(f"Training {start.architecture}", course.epochs * course.items)
    best: tuple[Evaluation, int, dict[str, Any]] | None = None
    training, evaluating = BatchLimit(progress), BatchLimit(progress)

    def set_gradients(rows: list[int], most: int) -> None:
        optimiser.zero_grad()
        for first in range(0, len(rows), most):
            part = rows[first : first + most]
            (course.loss(part) * (len(part) / len(rows))).backward()

    with _no_denormals():
        for epoch in range(1, course.epochs + 1):
            net.train()
            for rows in course.batches():
                training.run(partial(set_gradients, rows), len(rows))
                optimiser.step()
                progress.advance(len(rows))
            net.eval()
            with torch.no_grad():
                result = evaluating.run(course.evaluate, _MOST_EVALUATED)
            progress.say(f"Epoch {epoch}: dev {result.in_words}")
            if after_epoch:
                after_epoch(epoch, replace(start, training=start.training | {"epoch": epoch, **result.facts}))
            if best is None or result.merit > best[0].merit:
                best = result, epoch, copy.deepcopy(net.state_dict())
    assert best is not None
    result, epoch, weights = best
    net.load_state_dict(weights)
    net.cpu()
    return replace(start, training=start.training | {"best_epoch": epoch, **result.facts})


def check_finite(outputs: Tensor) -> None:
    if not outputs.isfinite().all():
        raise AuditError("Training diverged: the outputs are no longer finite. Try another --seed.")


@contextmanager
def _no_denormals() -> Iterator[None]:
    """Weight decay drives the rarely seen words' moments to denormal numbers, which are very slow on a CPU."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
