"""Chooses a lower precision for the rows that methods only estimate from, once the verdict no longer needs any."""

import numpy as np

from auditor._core.audit import Audit
from auditor._core.probe import Probe
from auditor._util.failures import ModelFailed

MOST_ERROR = 0.1  # of the rows' spread. So much would add a tenth to the error that sampling leaves
_KEPT_SHARES = np.linspace(0.2, 0.9, 6)
_EXAMPLES, _TOKENS = 8, 1024


def choose_rounding(audit: Audit) -> None:
    probe, wanted = audit.probe, audit.settings.precision
    if wanted == "float32" or not (model := probe.model.rounded(None if wanted == "auto" else wanted)):
        return
    with audit.meter.stage("precision", 1):
        error = _error(audit, rough := probe.roughly_with(model))
    if error is not None and error <= MOST_ERROR:
        probe.rough = rough
    else:
        why = "it could not run" if error is None else f"its error was {error:.0%} of what hiding does"
        audit.findings.notes.append(f"All ran in float32: {model.traits.precision} was tried, and {why}.")


def _error(audit: Audit, rough: Probe) -> float | None:
    """On rows like those that it is meant for."""
    examples = audit.sample.drawn[:_EXAMPLES]
    examples = examples[: max(2, int(np.searchsorted(np.cumsum([each.length for each in examples]), _TOKENS)))]
    keeps = [
        audit.probe.rng(each, "precision").random((len(_KEPT_SHARES), len(each.units))) < _KEPT_SHARES[:, None]
        for each in examples
    ]
    try:
        exact, rounded = (np.array(probe.targets(examples, keeps)) for probe in (audit.probe, rough))
    except ModelFailed:
        return None
    return float(np.sqrt(np.mean((rounded - exact) ** 2) / max(exact.var(1).mean(), 1e-12)))
