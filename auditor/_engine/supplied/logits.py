"""Withholds a fail that an exact heatmap of a class's logit would get as well.

Where another class is predicted, a class's probability rests mostly on the words for that other class, which its own
logit may ignore. Few sources say which of the two they explain.
"""

from collections.abc import Iterator, Sequence

from auditor._checks.erasure import INFO
from auditor._core.audit import Audit
from auditor._core.example import Example
from auditor._data.heatmaps import Heatmaps
from auditor._methods.custom import other_class
from auditor._results.design import Design, Doubt
from auditor._results.judge import Judge
from auditor._util.causes import Cause

_WHY = "it fails where it explains a class that was not predicted, as an exact heatmap of that class's logit may"
_REMEDY = "Explain each record's predicted class; or add --only-class, to audit the records predicted as its class"
MAY_BE_LOGIT = Cause("may-be-logit", _WHY, "user", remedy=_REMEDY)
OWN_CLASS_OPEN = Cause("own-class-open", f"{_WHY}, and the other records do not decide it", "user", remedy=_REMEDY)


def doubts_of_logits(audit: Audit, design: Design, examples: Sequence[Example]) -> Iterator[Doubt]:
    """A fail stands if it holds on the records whose prediction the heatmap explains."""
    judge, probe = Judge(audit.definitions, audit.policy), audit.probe
    for name, heatmaps in audit.sources.heatmaps.items() if audit.traits.task.exclusive else ():
        turned = {each.record.row for each in examples if other_class(heatmaps, each, probe)}
        if turned and not _states_probabilities(heatmaps, audit.traits.task.labels):
            own = [each for each in audit.findings.measurements if each.method == name and each.row not in turned]
            plain = design.model_copy(update={"methods": (name,), "slices": (), "weights": {}, "doubts": ()})
            summary = judge.summarise(own, plain)
            verdicts = {each.verdict for each in summary.of(INFO.name) if each.method == name and each.threshold}
            if "fail" not in verdicts:
                cause = MAY_BE_LOGIT if verdicts == {"pass"} else OWN_CLASS_OPEN
                yield Doubt(cause, method=name, fails_on=tuple(measure.path for measure in INFO.measures))


def _states_probabilities(heatmaps: Heatmaps, labels: Sequence[str]) -> bool:
    stated = [claim.outputs for claim in heatmaps.claims.values()]
    return bool(stated) and all(
        set(own) == set(labels) and min(own.values()) > -1e-3 and abs(sum(own.values()) - 1) < 1e-3 for own in stated
    )
