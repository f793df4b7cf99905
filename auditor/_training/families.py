"""Which trainer builds an architecture, and which options apply to it."""

from collections.abc import Mapping
from typing import Any

from auditor._config.settings import flag
from auditor._data import Data, Fields
from auditor._nets.checkpoint import ARCHITECTURES, Checkpoint
from auditor._nets.encoders import ENCODERS
from auditor._nets.rankers import RANKERS, WORD_GATED
from auditor._nets.retain import SERIES_MODELS
from auditor._training import pooled, rankers, series, spread
from auditor._training.epochs import AfterEpoch
from auditor._training.memory import refusing_what_does_not_fit
from auditor._training.pretrained import VectorSource
from auditor._util.errors import AuditError, unknown_name
from auditor._util.progress import Progress

Recipe = pooled.Recipe | rankers.Recipe | series.Recipe
_ONLY_FOR = {
    "attention": tuple(ENCODERS),
    "faithful": tuple(ENCODERS),
    "similarity": RANKERS,
    "occam": WORD_GATED,
    "one_direction": RANKERS,
    "no_mc_dropout": SERIES_MODELS[1:],
    "embeddings": (*ENCODERS, *RANKERS),
    "pair_field": (*ENCODERS, *RANKERS),
}


def recipe_for(architecture: str, options: Mapping[str, Any]) -> Recipe:
    """From the options of `auditor train`. One that is None was not given."""
    if architecture not in ARCHITECTURES:
        raise unknown_name("architecture", architecture, ARCHITECTURES)
    given = {name: value for name, value in options.items() if value is not None}
    for name, served in _ONLY_FOR.items():
        if name in given and architecture not in served:
            raise AuditError(
                f"{flag(name)} does not apply to {architecture}. Leave it out, or choose from: {', '.join(served)}."
            )
    given = {name: value for name, value in given.items() if name not in ("embeddings", "pair_field")}
    if architecture in SERIES_MODELS:
        epochs = given.pop("epochs", series.usual_epochs(architecture))
        return series.Recipe(architecture, epochs, not given.pop("no_mc_dropout", False), **given)
    return (rankers.Recipe if architecture in RANKERS else pooled.Recipe)(architecture, **given)


@refusing_what_does_not_fit()
def train(
    data: Data,
    dev: Data | None,
    fields: Fields,
    recipe: Recipe,
    progress: Progress,
    vectors: VectorSource | None = None,
    after_epoch: AfterEpoch | None = None,
) -> Checkpoint:
    if isinstance(recipe, series.Recipe):
        return series.train(data, dev, fields, recipe, progress, after_epoch)
    if isinstance(recipe, rankers.Recipe):
        return rankers.train(data, dev, fields, recipe, progress, vectors, after_epoch)
    return pooled.train(data, dev, fields, recipe, progress, vectors, after_epoch)


def in_words(checkpoint: Checkpoint) -> list[str]:
    """The dev set's figures, then any further sentences."""
    facts = checkpoint.training
    if checkpoint.architecture in SERIES_MODELS:
        return [series.in_words(facts), *spread.in_words(facts.get("spread", {}))]
    return [rankers.in_words(facts) if checkpoint.architecture in RANKERS else f"accuracy {facts['dev_accuracy']:.3f}"]
