"""Does the heatmap change when the model's weights are drawn again? (After Adebayo et al. 2018.)"""

from collections.abc import Sequence

import numpy as np

from auditor._config.definitions import CheckInfo, Measure
from auditor._core.audit import Audit
from auditor._core.check import Check, Explained
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._core.model import Model
from auditor._core.probe import Probe
from auditor._core.target import Target
from auditor._util.causes import Cause
from auditor._util.failures import ModelFailed, isolating
from auditor._util.seeds import digest

INFO = CheckInfo(
    "randomisation",
    "Does the heatmap change when the weights are drawn again?",
    (
        Measure(
            "similarity",
            "Ranks alike when the model's weights are random",
            bounds=(-1, 1),
            higher_is_better=False,
            threshold=0.5,
        ),
    ),
    not_for=("random",),
)
_SUPPLIED = Cause("supplied", "supplied heatmaps cannot be made again for other weights")
_SAME_OUTPUT = Cause(
    "same-output",
    "a copy of the module with other weights gives the same output; `call` must use its first argument",
    "user",
)
_UNDEFINED = Cause("no-second-heatmap", "a heatmap is constant, or the redrawn model gives none")


def _any_target(audit: Audit) -> Target:
    """A generator has outputs only for a given answer."""
    found = (audit.probe.predict([each])[0] for each in audit.sample.typical if audit.traits.task.generates)
    return next((each.target for each in found if isinstance(each, Example)), Target())


def _redrawn(audit: Audit) -> Model | None:
    model, inputs = audit.probe.model, audit.sample.typical[0].inputs
    other = model.redrawn(np.random.default_rng(int.from_bytes(digest(audit.settings.seed, INFO.name))))
    targets = [_any_target(audit)]
    (same,) = isolating([inputs], lambda rows: [other.score(rows, targets).equal(model.score(rows, targets))])
    return None if same is True else other


def _unmet(audit: Audit, method: Method) -> Cause | None:
    if not method.uses_model and not method.info.control:
        return _SUPPLIED
    return audit.traits.no_weights or (None if audit.shared(_redrawn) else _SAME_OUTPUT)


def _measure(audit: Audit, group: Sequence[Explained], methods: Sequence[Method]) -> None:
    from scipy.stats import spearmanr  # slow to import

    model = audit.shared(_redrawn)
    assert model is not None
    probe: Probe = audit.probe.resampled(model, 0, audit.traits.samples)
    for method in methods:
        again = isolating([item.example for item in group], lambda part: method.attribute(probe, probe.adopt(part)))  # noqa: B023
        for item, other in zip(group, again, strict=True):
            own = item.scores[method.name]
            is_defined = not isinstance(other, ModelFailed) and np.ptp(abs(own)) > 0 and np.ptp(abs(other)) > 0
            # Of the sizes: other weights may favour the other class, and so turn every sign.
            similarity = spearmanr(np.abs(own), np.abs(other)).statistic if is_defined else None  # type: ignore[arg-type]
            audit.findings.measure(item.example, INFO, method.name, {"similarity": similarity}, _UNDEFINED)


CHECK = Check(
    INFO,
    on_examples=_measure,
    cost=lambda traits, example, methods: sum(method.cost(traits, example) for method in methods),
    unmet=_unmet,
    by_default=lambda audit: False,
)
