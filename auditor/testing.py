"""Contract tests: what every model and every method must do for a verdict to be right.

Each function raises `AssertionError` with the promise that was broken, so it can be the body of a test.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from auditor._config.settings import Settings
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._core.model import TURN
from auditor._core.probe import Probe
from auditor._data import Data, Record
from auditor._engine.preparing import prepared
from auditor._engine.request import Request
from auditor._models.user.wrapped import Wrapped, wrap
from auditor._util.errors import AuditError

__all__ = ["check_method", "check_model"]

_EXAMPLES = 4
_TOLERANCE = 1e-3


def check_model(model: Any, data: Data, served: Callable[[Record], Any] | None = None, **options: Any) -> None:
    """Tests a model as `auditor.audit(model, data, **options)` would load it, `loader=` included.

    served: gives what your own code serves for a record: the probability of its prediction (or those of
        all classes), or the score. Without it, the model is compared only with itself.
    """
    with _in_use(model, data, options) as (probe, examples):
        for example in examples:
            if served:
                _serves_the_same(probe, example, served(example.record))
            _hides_each_row_apart(probe, example)
            if not probe.traits.no_gradients:
                _embeddings_reach_the_output(probe, example)
            if not probe.traits.no_attention:
                _attention_reads_as_weights(probe, example)
        with _in_use(model, data, options) as (again, twins):
            first, second = ([each.reference(one) for one in own] for each, own in ((probe, examples), (again, twins)))
            _same(torch.stack(first), torch.stack(second), "Two loads of the model predict differently")


def check_method(method: Method | str, model: Any = None, data: Data | None = None, **options: Any) -> None:
    """Tests a method on your model and data; or, with neither, on a small model whose one cause is known."""
    objects, name = ([method], method.name) if isinstance(method, Method) else ([], method)
    planted = model is None
    model, data = _planted() if planted else (model, data)
    assert data is not None, "Give the data with the model."
    request = Request.of(Settings.of(options | {"methods": [name]}), None, objects)
    with _in_use(model, data, request) as (probe, examples):
        (found,) = request.registry.methods_for([name], probe.traits)
        assert not (cause := found.unmet(probe.traits)), f"{name} cannot run on this model: {cause}."
        for example, scores in reversed(list(zip(examples, found.attribute(probe, examples), strict=True))):
            where = f"row {example.record.row}"
            assert scores.shape == (len(example.units),), f"{name} does not give one score for each unit of {where}."
            assert np.isfinite(scores).all(), f"{name} gives scores that are not finite for {where}."
            assert found.info.signed or (scores >= 0).all(), f"{name} gives negative scores, so declare signed=True."
            probe.forget()
            unsteady = f"{name} gives other scores for {where} alone, or a second time. Draw from model.rng(example)"
            _same(scores, found(probe, example), unsteady)
            if planted and found.uses_model:
                top = example.units[int(scores.argmax())].text
                assert top in _CUES, f"{name} ranks '{top}' over the one word that decides the prediction."


@contextmanager
def _in_use(model: Any, data: Data, asked: dict[str, Any] | Request) -> Iterator[tuple[Probe, list[Example]]]:
    request = asked if isinstance(asked, Request) else Request.of(Settings.of(asked), None)
    with TURN, prepared(model, data, request) as ready:
        try:
            yield ready.probe, ready.sample.draw_to(_EXAMPLES, ready.probe)
        except AuditError as error:
            raise AssertionError(str(error)) from error
        assert not ready.sample.failures, str(next(iter(ready.sample.failures.values())))


def _serves_the_same(probe: Probe, example: Example, served: Any) -> None:
    probability, logits = probe.probability(example), probe.reference(example)
    expected = torch.as_tensor(served).detach().double().flatten().cpu()
    found = logits if probability is None else torch.tensor([probability]) if len(expected) == 1 else logits.softmax(-1)
    _same(expected, found, f"The audited prediction for row {example.record.row} is not the served one")


def _hides_each_row_apart(probe: Probe, example: Example) -> None:
    units, where = len(example.units), f"row {example.record.row}"
    keep = np.vstack([~np.eye(min(units, 4), units, dtype=bool), np.ones(units, bool)])
    for hiding in probe.traits.kind.hidings:
        probe.forget()
        together = probe.target(example, keep, hiding)
        _same(together[-1], example.target.value(probe.reference(example)), f"Hiding nothing changes {where}")
        probe.forget()
        alone = [probe.target(example, row, hiding)[0] for row in keep]
        _same(together, alone, f"Variants of {where} affect each other in a batch")


def _embeddings_reach_the_output(probe: Probe, example: Example) -> None:
    whole, where = example.target.value(probe.reference(example)), f"row {example.record.row}"
    with probe.gradients():
        embeddings = [embedded.clone().requires_grad_() for embedded in probe.embeddings(example)]
        found = probe.target_at(example, embeddings)[0]
        slopes = torch.autograd.grad(found, embeddings, materialize_grads=True)
    _same(whole, found, f"The embeddings of {where} do not give its prediction")
    # A small step up the gradient must do what the gradient says.
    size = sum(float(slope.square().sum()) for slope in slopes)
    step = min(0.01 / size, 0.001 * float(embeddings[0].detach().norm()) / size**0.5) if size else 0
    up, down = (
        probe.target_at(example, [e + sign * step * s for e, s in zip(embeddings, slopes, strict=True)])
        for sign in (1, -1)
    )
    promised, change = 2 * step * size, float(up - down)
    assert abs(change - promised) <= 0.25 * promised + 1e-5, f"The gradient for {where} is not that of the output."


def _attention_reads_as_weights(probe: Probe, example: Example) -> None:
    sites, where = probe.traits.sites, f"row {example.record.row}"
    for site, found in zip(sites, probe.attention(example), strict=True):
        assert found.read.shape[-1] == example.as_attended.length, (
            f"{site.name} does not weigh the positions of {where}."
        )
        assert ((found.read >= 0) & (found.read <= 1 + _TOLERANCE)).all(), f"{site.name} leaves [0, 1] on {where}."
        if not (site.gates or site.outside):
            _same(found.read.sum(-1), np.ones(len(found.read)), f"{site.name} does not sum to 1 on {where}")
    if not probe.traits.no_editing:
        copies = probe.with_attention(example, 2, [len(sites) - 1], lambda rows, site, weights: weights.clone())
        _same(probe.reference(example), copies[-1], f"Writing the attention of {where} back changes its prediction")


def _same(expected: Any, found: Any, broken: str) -> None:
    one, other = (np.asarray(each.detach() if isinstance(each, Tensor) else each, float) for each in (expected, found))
    assert one.shape == other.shape, f"{broken}: the shapes are {one.shape} and {other.shape}."
    gap = np.abs(one - other).max()
    assert gap <= _TOLERANCE * max(1, np.abs(one).max()), f"{broken}: they differ by {gap:.3g}."


_CUES = ("bad", "good")
_WORDS = (*_CUES, "we", "saw", "the", "film", "last", "night")


class _Planted(nn.Module):
    """Attention finds the cue, whose value decides the class. No other word has any."""

    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding.from_pretrained(torch.tensor([[2.0, -4], [2, 4], *[[0.1 * n, 0] for n in range(7)]]))

    def forward(self, ids: Tensor) -> Tensor:
        score, value = self.words(ids).unbind(-1)
        return (score.softmax(1) * value).sum(1)


def _planted() -> tuple[Wrapped, Sequence[str]]:
    vocabulary = {word: number for number, word in enumerate((*_WORDS, "<pad>"))}
    texts = [" ".join([*_WORDS[2 : 2 + at], _CUES[at % 2], *_WORDS[2 + at :]]) for at in range(_EXAMPLES)]
    return wrap(_Planted(), str.split, vocabulary, _CUES), texts
