"""Refuses heatmaps that say they were made for another model."""

from collections.abc import Sequence

import numpy as np

from auditor._core.example import Example
from auditor._core.model import Provenance
from auditor._core.probe import Probe
from auditor._data.heatmaps import Heatmaps
from auditor._util.errors import AuditError

_SHORTEST_HASH = 8
# In log-odds. Another device, or another draw of a model's noise, may settle so near a tie the other way.
_TIE, _NOISY_TIE = 0.1, 1.0
# shap and LIME call a function of the user's, which may cut or clean the texts a little differently.
_MOST_OTHERWISE, _MOST_APART, _APART = 0.05, 0.25, 0.05
_REMEDY = (
    "Audit the checkpoint that they were made for, with the same --max-length and --cutoff, "
    "or make them again for this one."
)


def check_hash(heatmaps: Heatmaps, provenance: Provenance) -> list[str]:
    """Gives a warning if it cannot be checked."""
    known = [own for part in ("sha256", "weights_sha256") if (own := provenance.facts.get(part))]
    if heatmaps.models and not known:
        return [f"{heatmaps.name} states its model's hash, and this model has none to compare it with."]
    for stated in heatmaps.models:
        if len(stated) < _SHORTEST_HASH or not any(own.startswith(stated) for own in known):
            raise AuditError(
                f"The heatmaps in {heatmaps.name} were made for another checkpoint: their model_sha256 is not that of "
                f"{provenance.name} ({known[0][:12]}). Audit the one that they were made for, or make them again.",
                quote=stated[:12],
            )
    return []


def check_prediction(heatmaps: Heatmaps, example: Example, probe: Probe) -> None:
    """Of several labels, a heatmap may state any that the model predicts, so those are not checked."""
    claim = heatmaps.claims.get(row := example.record.row)
    if claim and claim.start is not None and example.target.span and example.target.span[0] != claim.start:
        raise AuditError(
            f"For record {row:,}, {heatmaps.name} explains another entity or answer than this audit does. Audit the "
            "checkpoint that it was made for, with the same --seed, --max-length and --stride."
        )
    if claim and claim.prediction is not None and _is_not_predicted(str(claim.prediction), example, probe):
        raise AuditError(
            f"The heatmaps in {heatmaps.name} were made for another checkpoint: they state the prediction "
            f"{claim.prediction} for record {row:,}, and this model predicts {example.target.prediction}. {_REMEDY}"
        )


def check_outputs(heatmaps: Heatmaps, examples: Sequence[Example], probe: Probe) -> None:
    labels, otherwise, apart = probe.traits.task.labels, [], []
    for example in examples if probe.traits.task.exclusive else ():
        claim = heatmaps.claims.get(example.record.row)
        if claim and set(claim.outputs) == set(labels):
            stated = np.array([claim.outputs[label] for label in labels])
            otherwise.append(_is_not_predicted(labels[stated.argmax()], example, probe))
            if stated.min() > -1e-3 and abs(stated.sum() - 1) < 1e-3 and not probe.traits.samples:
                apart.append(np.abs(stated - probe.reference(example).softmax(-1).numpy()).max() > _APART)
    for differs, most, what in (
        (otherwise, _MOST_OTHERWISE, "another prediction"),
        (apart, _MOST_APART, "other probabilities"),
    ):
        if sum(differs) > max(1, most * len(differs)):
            raise AuditError(
                f"The heatmaps in {heatmaps.name} were made for another checkpoint, or with its classes in another "
                f"order: they state {what} than this model gives for {sum(differs):,} of {len(differs):,} records. "
                f"{_REMEDY}"
            )


def _is_not_predicted(label: str, example: Example, probe: Probe) -> bool:
    """The likeliest class counts too, since whoever made the heatmap may have known nothing of a cutoff."""
    task = probe.traits.task
    if not task.exclusive or label == example.target.prediction:
        return False
    tie, number = _NOISY_TIE if probe.traits.samples else _TIE, task.labels.index(label)
    plain = probe.reference(example)
    return all(logits.max() - logits[number] > tie for logits in (plain, example.target.from_boundary(plain)))
