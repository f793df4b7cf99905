"""Learns, by ridge regression, the directions along which each layer's states are read."""

from collections.abc import Sequence

import numpy as np
import torch

from auditor._core.audit import Audit
from auditor._engine.fitting.reactions import Reaction, in_groups
from auditor._methods.fitted.file import Lens
from auditor._methods.fitted.signals import Seen, Signals, lenses_of, toward_target

FOLDS = 4


def fit_lenses(
    audit: Audit, reactions: Sequence[Reaction], query: int
) -> tuple[list[Lens], list[tuple[Seen, np.ndarray]]]:
    """Also each text's view through lenses that were learnt without it, or the mix would trust them too much."""
    probe, layers = audit.probe, range(len(reactions[0].sums))
    by_layer = [_of_layer(reactions, layer) for layer in layers]
    outputs, found = len(reactions[0].whole), {}
    with audit.meter.stage("lenses", sum(each.example.length for each in reactions)):
        signals = Signals(query, [torch.from_numpy(np.hstack([own for own, _ in each[:FOLDS]])) for each in by_layer])
        folds = {each.example: number % FOLDS for number, each in enumerate(reactions)}
        for group in in_groups(list(folds)):
            for example, seen in zip(group, probe.read(group, signals), strict=True):
                fold = folds[example]
                own = [np.split(each, FOLDS)[fold] for each in seen.states]
                offsets = np.array([each[fold][1] for each in by_layer])
                lenses = lenses_of(example, own, offsets, toward_target(probe, example, outputs))
                found[example] = Seen(seen.attention), lenses
            audit.forget()
    whole = [each[FOLDS] for each in by_layer]
    stored = [
        Lens(effect=_short(own.T[:outputs]), leaning=_short(own.T[outputs:]), offset=offset.tolist())
        for own, offset in whole
    ]
    return stored, [found[each.example] for each in reactions]


def _of_layer(reactions: Sequence[Reaction], layer: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Without each fold, and last with all: `[width, 2 * outputs]` directions, and the leanings' offsets."""
    folds = [reactions[fold::FOLDS] for fold in range(FOLDS)]
    mean = np.mean([each.means[layer] for each in reactions], 0)
    usual = np.mean([each.whole for each in reactions], 0)
    effects = _ridges(
        [np.vstack([each.sums[layer] for each in fold]) for fold in folds],
        [np.vstack([each.outputs.mean(0) - each.outputs for each in fold]) for fold in folds],
    )
    leanings = _ridges(
        [np.array([each.means[layer] - mean for each in fold]) for fold in folds],
        [np.array([each.whole - usual for each in fold]) for fold in folds],
    )
    return [(np.hstack(pair).astype(np.float32), -mean @ pair[1]) for pair in zip(effects, leanings, strict=True)]


def _ridges(inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The penalty is the inputs' mean square, which makes it the same at any scale."""
    grams = [(each.T @ each).astype(float) for each in inputs]
    moments = [each.T @ own for each, own in zip(inputs, outputs, strict=True)]
    gram, moment = np.sum(grams, 0), np.sum(moments, 0)
    gram += (np.trace(gram) / len(gram) or 1) * np.eye(len(gram))
    return [np.linalg.solve(gram - one, moment - other) for one, other in zip([*grams, 0], [*moments, 0], strict=True)]


def _short(directions: np.ndarray) -> list[list[float]]:
    return [[float(f"{number:.5g}") for number in row] for row in directions.tolist()]
