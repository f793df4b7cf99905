"""Decides what a model's outputs mean from the numbers alone: the task, and whether they are probabilities."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from auditor._config.settings import Settings
from auditor._core.outputs import SWITCHED_OFF
from auditor._core.task import Task
from auditor._models import targets
from auditor._models.data_shape import DataShape, LabelHint
from auditor._util.errors import AuditError

OUTPUTS = ("logits", "probabilities")
TASKS = tuple(name for name, task in targets.TASKS.items() if not task.per_position)
_COARSEST_ZERO, _FINEST_ZERO = 0.005, 1e-16
_SLACK = 1e-6  # of a probability, past 0 or 1
_FEWEST_TO_TELL = 8  # different values, before their lying on a grid is no accident


@dataclass(frozen=True)
class Stated:
    """What the user has said of the outputs, in `wrapper` or in options."""

    wrapper: str
    labels: tuple[str, ...] | None
    task: str | None
    output: str | None
    hint: LabelHint | None = None

    def under(self, settings: Settings, shape: DataShape) -> "Stated":
        if settings.task not in (None, *TASKS):
            raise AuditError(f"{self.wrapper} takes no output for each token. Set --task to one of {', '.join(TASKS)}.")
        return replace(self, labels=settings.labels or self.labels, task=settings.task or self.task, hint=shape.labels)


@dataclass(frozen=True)
class Meaning:
    task: Task
    width: int
    whole: float | None = None  # what certainty is, such as 1 or 100; None for logits and scores
    floor: float = 0  # the probability that a 0 stands for
    step: float = 0  # that the outputs are rounded to

    def logits(self, outputs: Tensor) -> Tensor:
        """From `[rows, width]`, as float64."""
        if outputs.shape[1] != self.width:
            raise AuditError(
                f"The width of the model's output differs between inputs: {outputs.shape[1]} where {self.width} was "
                "due. Let it return the same classes for every input."
            )
        if self.whole is None:
            return outputs.clamp(min=outputs.detach().amax(1, keepdim=True) - SWITCHED_OFF)
        shares = outputs / self.whole
        if ((shares < -_SLACK) | (shares > 1 + _SLACK)).any():
            raise AuditError(
                'The model\'s output was taken for probabilities, and is none. Wrap it with output="logits".'
            )
        logs = shares.clamp(min=self.floor).log()
        return logs - (1 - shares).clamp(min=self.floor).log() if self.width == 1 or self.task.independent else logs


def meaning_of(outputs: np.ndarray, stated: Stated) -> Meaning:
    """From the `[rows, width]` outputs for many unlike inputs."""
    width, step = outputs.shape[1], _step(outputs)
    name = stated.task or (_of_one_output(stated) if width == 1 and len(stated.labels or ()) != 2 else None)
    if name == "score":
        return Meaning(targets.TASKS[name].of(width, None), width, step=step)
    total = _constant_sum(outputs, step)
    whole = _whole(outputs, total, stated)
    name = name or _of_several_outputs(width, whole is not None, total is not None, stated)
    task = targets.TASKS[name].of(width, stated.labels)
    if whole is None:
        return Meaning(task, width, step=step)
    shares = outputs / whole
    both = np.concatenate([shares, 1 - shares]) if width == 1 or task.independent else shares
    # A 0 is a probability too small for the output to show. As a far smaller one, it would outweigh all else.
    least = both[both > 0].min(initial=1) / 2
    floor = step / whole / 2 if step else least if (both <= 0).any() else min(least, _FINEST_ZERO)
    return Meaning(task, width, whole, min(float(floor), _COARSEST_ZERO), step)


def is_half_precision(outputs: np.ndarray) -> bool:
    values = torch.from_numpy(np.unique(outputs))
    fits = (values.to(dtype).double().equal(values) for dtype in (torch.float16, torch.bfloat16))
    return len(values) >= _FEWEST_TO_TELL and any(fits)


def _step(outputs: np.ndarray) -> float:
    """The last decimal place, if there are few; or else 0."""
    for places in range(7):
        if np.allclose(outputs.round(places), outputs, rtol=2e-7, atol=1e-15) and (places < 5 or outputs.size > 16):
            return 10.0**-places
    return 0.0


def _constant_sum(outputs: np.ndarray, step: float) -> float | None:
    """Probabilities add up to 1, percentages to 100, and votes to the number of voters."""
    sums = outputs.sum(1)
    if outputs.shape[1] == 1 or (outputs < -_SLACK).any():
        return None
    rounding = min(0.1, max(step * outputs.shape[1] / 2, 0.01 if is_half_precision(outputs) else 1e-4))
    if np.abs(sums - 1).max() <= rounding + _SLACK:
        return 1.0
    total = float(np.median(sums).round())
    varies = np.ptp(outputs, axis=0).max() > 0.1 * total
    return total if total > 1 and varies and np.abs(sums / total - 1).max() <= 0.02 else None


def _whole(outputs: np.ndarray, total: float | None, stated: Stated) -> float | None:
    in_range = bool(((outputs >= -_SLACK) & (outputs <= 1 + _SLACK)).all())
    if stated.output == "logits":
        return None
    if total is not None:
        return total
    if stated.output == "probabilities":
        if not in_range:
            raise AuditError(
                f'The model\'s outputs leave the range from 0 to 1, so they are no probabilities. Pass output="logits" '
                f"to {stated.wrapper}."
            )
        return 1.0
    if in_range:
        raise AuditError(
            "Every output of the model lies between 0 and 1, so it may be a logit or a probability. "
            f'Say which: pass output="logits" or output="probabilities" to {stated.wrapper}.'
        )
    return None


def _of_one_output(stated: Stated) -> str:
    """One output stands for two classes, unless the labels are numbers on a scale."""
    if stated.hint == "real" and stated.output != "probabilities":
        return "score"
    if stated.hint in ("real", "graded"):
        raise AuditError(
            "The model has one output, and the labels take more than two values, so it may give a score or one of "
            "two classes. Say which: --task score, or --task classes."
        )
    return "classes"


def _of_several_outputs(width: int, are_probabilities: bool, add_up: bool, stated: Stated) -> str:
    has_lists = stated.hint == "lists"
    if width > 1 and are_probabilities and add_up == has_lists:
        found = (
            "The data has several labels for a record, and the model's probabilities sum to 1"
            if add_up
            else "The model's probabilities do not sum to 1"
        )
        raise AuditError(f"{found}. Say how it is served: --task classes, or --task multi-label.")
    return "multi-label" if width > 1 and has_lists else "classes"
