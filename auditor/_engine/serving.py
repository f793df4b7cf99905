"""Makes the audited prediction the one that the user serves: their cutoffs, their text of a pair."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from torch import Tensor

from auditor._config.cutoffs import cutoffs_in
from auditor._config.settings import EXPLAINED, Settings
from auditor._core.example import Example
from auditor._core.model import Model, Provenance
from auditor._core.target import Target
from auditor._data.heatmaps import Supplied
from auditor._util.errors import AuditError
from auditor._util.failures import ModelFailed


def serve(model: Model, settings: Settings, examples: Sequence[Example], always_chooses: bool = False) -> None:
    """Call it while the model is in use."""
    traits = model.traits
    task = traits.task.serving(cutoffs_in(settings.cutoff) if settings.cutoff else {}, settings.only_class)

    def outputs() -> Iterator[Tensor]:
        nothing = traits.kind.hidden(examples[0], np.zeros(len(examples[0].units), bool), traits.hide)
        fitting = (each for each in examples if each.length <= (traits.longest or each.length))
        for inputs in (nothing, *(example.inputs for example in fitting)):
            with suppress(ModelFailed):
                yield model.score([inputs], [Target()])[0, 0]

    task = replace(task, always_chooses=True) if always_chooses else task.having_seen(outputs())
    model.traits = replace(traits, task=task)


def explained_text(settings: Settings, is_pair: bool, heatmaps: Supplied | None) -> str | None:
    """Heatmaps that leave one text dark would beat random words of both, whatever they show."""
    asked = settings.explain
    if not is_pair and asked == "second":
        raise AuditError("--explain second needs a pair of texts. Leave it out, or give the second text.")
    if not is_pair or not heatmaps:
        return asked if is_pair else None
    alone = {}  # of the sources that cover one text only, a name for each text
    for each in (each for each in heatmaps.values() if not each.by_position):
        if len(covered := {span.segment for spans in each.by_row.values() for span in spans if span.score}) == 1:
            alone[EXPLAINED[min(covered)]] = each.name
    if len(alone) > 1:
        raise AuditError(f"{' and '.join(alone.values())} cover different texts of each pair. Audit each alone.")
    for implied, name in alone.items():
        if asked not in (None, implied):
            raise AuditError(
                f"The heatmaps in {name} cover only the {implied} text of each pair, so they can be compared "
                "only with words of that text. Leave --explain out."
            )
    return next(iter(alone), asked)


def explained_segment(explained: str | None, readable: int | None, provenance: Provenance) -> int | None:
    """`readable` is the one text that can be explained, for a model that reads the two apart."""
    segment = None if explained in (None, "both") else EXPLAINED.index(explained)
    if readable is not None and explained is not None and segment != readable:
        raise AuditError(
            f"{provenance.name} reads the two texts apart, and heatmaps of {'both' if segment is None else 'that one'} "
            f"cannot be tested. Use --explain {EXPLAINED[readable]}, with no heatmaps of the other text."
        )
    return segment if readable is None else readable
