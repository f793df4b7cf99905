"""Decides what a user's time series module shows as its heatmap, and holds that to real records."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from auditor._core.model import Provenance
from auditor._models.meaning import Meaning
from auditor._models.series.running import Batch, Runner, alike
from auditor._models.series.step_weights import StepWeights, Trace, find_step_weights, is_backwards
from auditor._models.series.terms import Terms
from auditor._util.causes import Cause
from auditor._util.errors import AuditError
from auditor._util.failures import ModelFailed

HEATMAPS = ("weights", "contributions")
_TRIED = 4
_IN_WORDS = {
    False: "each step's weight, shown on all its cells",
    True: "each cell's term in the logit: the step's weight, times the gated weight of the cell's value",
}
_ANOTHER_WAY = Cause("another-way", "on some series the model computes its attention in another way", "auditor")
_PADDED_BACKWARDS = Cause(
    "padded-backwards", "the model reverses only a series' own steps; leave `pad_to` out to audit its attention", "user"
)
_OWN_CELLS = Cause(
    "other-heatmap",
    "the model returns a number for each cell that is not its term in the logit; "
    "supply those as heatmaps, or choose with `heatmap=`",
    "user",
)


@dataclass(frozen=True)
class Heatmap:
    weights: StepWeights | None = None
    additive: bool = False
    no_attention: Cause | None = None
    no_editing: Cause | None = None


def choose_heatmap(
    runner: Runner,
    meaning: Meaning,
    dense: Sequence[Batch],
    reals: Sequence[Batch],
    attention: str | int | None,
    wanted: str | None,
    provenance: Provenance,
) -> Heatmap:
    found = find_step_weights(runner, dense, attention)
    if isinstance(found, Cause):
        return Heatmap(no_attention=found)
    weights, by_length = found.weights, sorted(reals, key=lambda batch: int(batch.lengths[0]))
    tried = [*reals[:_TRIED], by_length[0], by_length[-1]]
    if not all(_can_be_read(runner, weights, batch) for batch in [*dense, *tried]):
        return Heatmap(no_attention=_ANOTHER_WAY)
    padded = next((batch for batch in by_length if 1 < batch.lengths[0] < batch.steps), None)
    if weights.backwards and padded and not is_backwards(runner, padded, weights):
        return Heatmap(no_attention=_PADDED_BACKWARDS)

    terms = Terms(runner, weights)
    hold = wanted != "weights" and meaning.whole is None and terms.hold([*dense, *reals])
    if wanted == "contributions" and not hold:
        raise AuditError(
            "The model's logit is not the sum of a term for each cell, weighed by its step, so it has no "
            'contributions. Audit heatmap="weights", or supply your own heatmaps with --attributions.'
        )
    additive = hold and (wanted == "contributions" or terms.have_own_gates(dense[0]))
    if additive and wanted is None and _shows_other_cells(terms, dense[0], meaning.width):
        return Heatmap(no_attention=_OWN_CELLS)

    provenance.facts["attention"] = _IN_WORDS[additive] + (
        ", mean of heads" if weights.heads > 1 and not additive else ""
    )
    if weights.backwards:
        provenance.notes.append("The model holds its weights latest step first; each is shown at its own step.")
    if found.choices > 1 and attention is None:
        provenance.notes.append(f"The model has {found.choices} weightings of its steps; `attention=` picks another.")
    if not found.reaches_output and not found.no_editing:
        provenance.warnings.append("Replacing the attention changes nothing: the model's output does not use it.")
    return Heatmap(weights, additive, None, found.no_editing)


def _can_be_read(runner: Runner, weights: StepWeights, batch: Batch) -> bool:
    """They are weights there too, each row has its own, and writing them back changes nothing."""
    try:
        own = weights.read(runner, batch)
        alone = [weights.read(runner, batch.picked([row])) for row in range(batch.rows)]
        written = weights.output_with(runner, batch, own)
    except ModelFailed:
        return False
    sums = own.sum(-1)
    are_weights = weights.gates or alike(sums, torch.ones_like(sums), 1e-3)
    return are_weights and alike(own, torch.cat(alone), 1e-4) and alike(runner.run(batch), written)


def _shows_other_cells(terms: Terms, batch: Batch, width: int) -> bool:
    """A model that returns its own contributions is judged on those, so they must be the ones that were derived."""
    batch = batch.picked([0] * terms.runner.fewest_rows)
    trace = Trace.of(terms.runner, batch)
    gates = [tensor for call, tensor in trace.made.items() if call.kind.endswith(("tanh", "sigmoid", "softmax"))]
    returned = [
        tensor
        for tensor in trace.shown
        if tensor.shape == batch.values.shape
        and not any(alike(form, gate) for gate in gates for form in (tensor, tensor.flip(1)))
    ]
    directions = [*torch.eye(width), *([torch.tensor([-1.0, 1.0])] if width == 2 else [])]
    derived = [terms.of(batch, direction[None]) for direction in directions] if returned else []
    matches = (alike(form, own, 1e-4) for tensor in returned for form in (tensor, tensor.flip(1)) for own in derived)
    return bool(returned) and not any(matches)
