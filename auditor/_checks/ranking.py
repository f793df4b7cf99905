"""Does a scorer put the right answers first?"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from auditor._checks.predicting import Predictor
from auditor._config.definitions import MODEL, CheckInfo, Measure
from auditor._core.audit import Audit
from auditor._core.check import Check
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._core.skill import FEWEST, Skill, beyond_chance
from auditor._data.questions import NO_RIGHT, NO_WRONG, STRAY_LABEL, group_of, question_segment, questions_in
from auditor._stats.ranking import by_chance, ranking_quality
from auditor._util.causes import Cause
from auditor._util.seeds import digest
from auditor._util.wording import counted

INFO = CheckInfo(
    "ranking",
    "Does the model put the right answers first?",
    (
        Measure("map", "Mean average precision"),
        Measure("mrr", "Mean reciprocal rank of the first right answer"),
        Measure("top_1", "The first answer is right"),
    ),
    about="model",
    whole_data=True,
)
MOST_CANDIDATES = 50_000
_MOST_STRAYS = 0.1
_NO_SCORE = Cause("no-score", "it is for models that give a score")
_NO_QUESTIONS = Cause(
    "no-questions", "it needs questions with answers that are labelled right (1) or wrong (0)", "user"
)
_NO_CHOICE = Cause("no-choice", "none of the {questions} has both a right and a wrong answer", "user")
_NEAR_CHANCE = Cause(
    "near-chance",
    "MAP is {value:.2f}, near chance ({chance:.2f})",
    remedy="Check that the model is trained, and that questions and answers are not swapped",
)


def _before(audit: Audit, _: Sequence[Method]) -> None:
    if cause := _unmet(audit) or _measure(audit):
        audit.findings.skipped[INFO.name][MODEL] = cause


def _unmet(audit: Audit) -> Cause | None:
    """The records must be pairs, labelled right or wrong rather than on some scale."""
    if not audit.traits.task.is_score:
        return _NO_SCORE
    if audit.sources.dataset.fields.pair is None:
        return _NO_QUESTIONS
    questions, left_out = questions_in(audit.sources.first_page.records, 0)
    candidates = sum(len(question.right) for question in questions)
    return None if len(left_out.get(STRAY_LABEL, ())) < _MOST_STRAYS * candidates else _NO_QUESTIONS


def _measure(audit: Audit) -> Cause | None:
    dataset, findings = audit.sources.dataset, audit.findings
    segment = question_segment(dataset.fields)
    sizes = Counter(group_of(record, segment) for record in dataset.records())
    chosen = set(_groups_that_fit(sizes, audit.settings.seed))
    questions, unusable = questions_in(
        (each for each in dataset.records() if group_of(each, segment) in chosen), segment
    )
    lacking = Counter(question.lacks for question in questions)
    if not lacking[None]:
        return _NO_CHOICE.of(questions=counted(len(questions), "question"))
    predictor = Predictor(audit, audit.probe, [INFO.name])
    predictor.left_out.update({f"it has {reason}": len(records) for reason, records in unusable.items()})
    scored: list[tuple[np.ndarray, np.ndarray]] = []
    answerable = [question for question in questions if question.lacks != NO_RIGHT]
    for question, found in predictor.over(answerable, lambda question: question.candidates):
        read = {place: each for place, each in enumerate(found) if isinstance(each, Example)}
        places = list(read)
        scores, right = np.array([float(audit.probe.reference(each)) for each in read.values()]), question.right[places]
        if right.any():
            scored.append((scores, right))
            predictor.table += [
                {"row": question.candidates[place].row, "label": str(int(is_right)), "score": score}
                | {"question": len(scored), "n": 1}
                for place, score, is_right in zip(places, scores.tolist(), right, strict=True)
            ]
    if not scored:
        return predictor.why_none
    cap = None if len(chosen) == len(sizes) else f"a cap of {MOST_CANDIDATES:,} candidates"
    predictor.give_account("MAP and MRR", counted(len(scored), "question"), cap)

    left_out = f"{lacking[NO_RIGHT]:,} left out: the question has {NO_RIGHT}" if lacking[NO_RIGHT] else None
    quality = np.array([ranking_quality(scores, right) for scores, right in scored])
    for measure, values in zip(INFO.measures, quality.T, strict=True):
        findings.estimate_mean(INFO, measure.name, values, left_out)
    value, chance = (
        float(quality[:, 0].mean()),
        float(np.mean([by_chance(right).average_precision for _, right in scored])),
    )
    counts = {"all": len(questions), "no_right": lacking[NO_RIGHT], "no_wrong": lacking[NO_WRONG]}
    findings.facts[INFO.name] = {"chance_map": chance, "questions": counts}
    skill = Skill.of(beyond_chance(value, chance), _NEAR_CHANCE.of(value=value, chance=chance))
    findings.skill = skill if len(scored) >= FEWEST else Skill(skill.value)
    return None


def _groups_that_fit(sizes: Counter[str], seed: int) -> Iterator[str]:
    room = MOST_CANDIDATES
    for group in sorted(sizes, key=lambda group: digest(seed, group)):
        if room > 0:
            yield group
        room -= sizes[group]


CHECK = Check(
    INFO,
    before=_before,
    by_default=lambda audit: audit.traits.task.is_score and audit.sources.dataset.fields.pair is not None,
)
