"""Evidence that an audit is not of the model that the user means, or cannot speak for their data."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from math import inf

from auditor._checks.erasure import WINS
from auditor._core.audit import Audit
from auditor._core.example import Example
from auditor._core.findings import COARSE
from auditor._core.skill import Skill
from auditor._data.labels import label_text
from auditor._results.design import Doubt
from auditor._results.judge import MIN_REACTING
from auditor._util.causes import Cause

FIRST, MOST = 32, 512  # records. The larger sample is predicted only if the first leaves a doubt
MOST_LOST = 0.1  # the share of the records that a model or a method may fail on
_CLEARLY_GOOD = 0.6
_MANY_UNKNOWN, _MANY_MISCASED = 0.3, 0.05

_MISCASED = Cause(
    "miscased",
    "{share:.0%} of the tokens are unknown to the model only because of their capitals",
    "user",
    remedy="Let the tokenizer lower-case the text, as it did in training",
)
_UNKNOWN = Cause(
    "unknown-tokens",
    "{share:.0%} of the tokens are unknown to the model",
    "user",
    remedy="Check that the tokenizer and the data are its own",
)
_FAILURES = Cause(
    "failures",
    "the model fails on {share:.0%} of the records, so the rest cannot speak for the data",
    remedy="Mend the model, or take those records out",
)
_TOO_LONG = Cause(
    "too-long",
    "{share:.0%} of the records are too long to audit whole, so the rest cannot speak for the data",
    "user",
    remedy="Give --max-length, as the model is served",
)
_NOTHING = Cause(
    "nothing-to-explain", "no record has a prediction to explain ({reasons})", remedy="Audit data that has some"
)
_FINER = "Let it return the logits or probabilities behind them"
_VOTES = Cause(
    "hard-votes", "the model's output takes only two values, as hard votes do, so most erasures tie", remedy=_FINER
)
_COARSE = Cause("coarse-output", "the model's output is coarse: it takes only {count} values", remedy=_FINER)
_UNSCORED = Cause("unscored", "its scores are not finite on {count} of {examples} examples")
_FAILED_ON = Cause("fails-on-edits", "the model fails on the inputs that it needs for {count} of {examples} examples")


def find_doubts(audit: Audit) -> list[Doubt]:
    """Before the first round: whether the model is untrained, or was loaded wrongly."""
    with audit.meter.stage("predict"):
        skill = audit.findings.skill or _skill(audit)
    return [
        doubt for doubt in (_of_vocabulary(list(islice(audit.sample.typical, MOST))), skill and skill.doubt) if doubt
    ]


def doubts_from_losses(audit: Audit) -> list[Doubt]:
    """After each round: whether too much was left out."""
    share, scored = audit.sample.failed_share, Counter(audit.findings.scored)
    doubts = [Doubt(_FAILURES.of(share=share))] if share > MOST_LOST else []
    if (share := audit.sample.too_long_share) > MOST_LOST:
        doubts.append(Doubt(_TOO_LONG.of(share=share)))
    elif not audit.sample.drawn:
        doubts.append(Doubt(_NOTHING.of(reasons=audit.sample.reasons)))
    for (method, is_finite), count in scored.items():
        if not is_finite and count > MOST_LOST * (examples := count + scored[method, True]):
            doubts.append(Doubt(_UNSCORED.of(count=count, examples=examples), method=method))
    return doubts


def doubts_of_failures(failures: Mapping[str, int], examples: Mapping[str, int]) -> list[Doubt]:
    """Both are by method."""
    return [
        Doubt(_FAILED_ON.of(count=count, examples=examples[method]), method=method)
        for method, count in failures.items()
        if count > MOST_LOST * examples.get(method, inf)
    ]


def doubts_from_outputs(audit: Audit) -> list[Doubt]:
    """Few values make many erasures tie, which looks like a poor heatmap. A pass on them still holds."""
    if audit.traits.coarse:
        return [Doubt(audit.traits.coarse, fails_on=(*WINS, "erasure.shown", "erasure.stands_out"))]
    count = len(audit.findings.outputs)
    if not 1 < count <= COARSE or len(audit.sample.drawn) < MIN_REACTING:
        return []
    if count == 2:
        return [Doubt(_VOTES, fails_on=(*WINS, "permutation.moved"))]
    return [Doubt(_COARSE.of(count=count), fails_on=WINS)]


def _of_vocabulary(examples: Sequence[Example]) -> Doubt | None:
    tokens = sum(len(example.content) for example in examples)
    unknown = sum(example.unknown for example in examples) / tokens
    miscased = sum(example.miscased for example in examples) / tokens
    if miscased > max(_MANY_MISCASED, unknown / 2):
        return Doubt(_MISCASED.of(share=miscased), of_weakness=True)
    return Doubt(_UNKNOWN.of(share=unknown), of_weakness=True) if unknown > _MANY_UNKNOWN else None


def _skill(audit: Audit) -> Skill | None:
    labelled = list(islice((each for each in audit.sample.typical if label_text(each.record.label)), MOST))
    skill = None
    for size in (FIRST, MOST) if len(labelled) > FIRST else (FIRST,):
        predicted = [each for each in audit.probe.predict(labelled[:size]) if isinstance(each, Example)]
        skill = audit.traits.task.skill(predicted, [each.record.label for each in labelled], audit.probe)
        if skill and skill.value >= _CLEARLY_GOOD and not skill.doubt:
            break
    return skill
