"""Do the words that must not matter change predictions? Each listed edit is judged apart, and the worst counts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from time import perf_counter
from typing import Any

import numpy as np
from scipy.special import expit

from auditor._checks.irrelevant_edits import Rule, rules_for
from auditor._config.definitions import MODEL, CheckInfo, Measure
from auditor._config.policy import INVARIANCE
from auditor._core.audit import Audit
from auditor._core.check import Check
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._core.rereading import Reading, Rereader, texts_of
from auditor._data import Record
from auditor._data.sampling import pages
from auditor._results.invariance import Edited, invariance_table
from auditor._stats.intervals import share_interval
from auditor._util.causes import Cause
from auditor._util.splices import Splice, spliced
from auditor._util.wording import counted, listed

INFO = CheckInfo(
    INVARIANCE,
    "Do the words that must not matter change its predictions?",
    (
        Measure(
            "changed",
            "Share of predictions that the worst of the irrelevant words changes",
            higher_is_better=False,
            threshold=0.1,
            share=True,
        ),
    ),
    about="model",
    whole_data=True,
)
ROUNDS = (64, 256, 1024)  # texts, for each edit
_MOST_LOST = 0.1
_WITNESSES, _WITNESSES_OF_ONE, _NAMED = 20, 3, 5
_NO_LIST = Cause("no-list", "no words were listed; give --irrelevant FILE", "user")
_NO_CLASSES = Cause("not-classes", "it is for models that give a text a class, or several labels")


@dataclass(frozen=True)
class _Outcome:
    record: Record
    splices: list[Splice]
    before: Reading
    after: Reading

    @property
    def has_changed(self) -> bool:
        return self.before.served != self.after.served


@dataclass(eq=False)
class _Test:
    rule: Rule
    waiting: Iterator[Record]
    outcomes: list[_Outcome] = field(default_factory=list)
    looks: int = len(ROUNDS)  # that its intervals pay for
    is_spent: bool = False  # the data has no more texts for it
    unseen: int = 0  # edits that the model reads as no edit, or as an unknown word
    of_other_classes: int = 0  # texts that --only-class leaves out
    lost: int = 0  # texts on which it fails


def _measure(audit: Audit, _: Sequence[Method]) -> None:
    task, lines = audit.traits.task, audit.policy.irrelevant_words
    if not lines or audit.sources.dataset.kind != "text" or not (task.exclusive or task.independent):
        audit.findings.skipped[INFO.name][MODEL] = _NO_CLASSES if lines else _NO_LIST
        return
    threshold, reader = audit.policy.threshold(INFO.measures[0]), Rereader(audit.probe)
    assert threshold is not None
    rows, tests = list[Edited](), list[_Test]()
    with audit.meter.stage(INFO.name):
        for line in lines:
            known = {member: spelled for member in line if (spelled := _as_known(audit, member))}
            unknown = [member for member in line if member not in known]
            rows += [Edited(line, member=member, untested="the model reads it as unknown") for member in unknown]
            rules = rules_for(line, known, reader, 1 + bool(audit.sources.dataset.fields.pair))
            tests += [_Test(rule, _records(audit, rule)) for rule in rules]
        _run(audit, reader, tests, threshold)
    judged = {test: _row(test, len(tests), audit.policy.min_examples) for test in tests}
    judged = {test: replace(row, decides=_decides(test, judged, threshold)) for test, row in judged.items()}
    rows = sorted([*rows, *judged.values()], key=lambda row: (-(row.low or 0), not row.untested, -(row.changed or 0)))
    audit.findings.tables[INFO.name] = invariance_table(rows)
    audit.findings.witnesses += islice(_witnesses(audit, judged, threshold), _WITNESSES)
    _estimate(audit, rows, threshold)
    _remark(audit, reader, judged, threshold)


def _as_known(audit: Audit, member: str) -> str | None:
    """A spelling of it that the model can read. A vocabulary may be all in lower case."""
    reader, record = Rereader(audit.probe), audit.sample.typical[0].record
    return next((spelled for spelled in (member, member.lower()) if reader.knows(record, spelled)), None)


def _records(audit: Audit, rule: Rule) -> Iterator[Record]:
    """In drawing order. A rare swap is looked for in the whole file; a rare word need not be, as it can be added."""
    page, further = audit.sources.first_page, audit.shared(_further_records)
    yield from filter(rule.applies, page.records)
    if rule.edit != "remove" and (audit.sources.heatmaps or not page.last):
        yield from further(rule.applies)


def _further_records(audit: Audit) -> Callable[[Callable[[Record], bool]], list[Record]]:
    dataset, seen = audit.sources.dataset, {record.key for record in audit.sources.first_page.records}

    @cache  # each call reads the file, and the rules of one group ask alike
    def those(applies: Callable[[Record], bool]) -> list[Record]:
        own = replace(
            dataset, records=lambda: (each for each in dataset.records() if applies(each) and each.key not in seen)
        )
        return next(pages(own, audit.settings.seed)).records

    return those


def _run(audit: Audit, reader: Rereader, tests: Sequence[_Test], threshold: float) -> None:
    originals: dict[str, tuple[Example, Reading] | None] = {}
    sizes, left = [max(size, audit.policy.min_examples) for size in ROUNDS], list(tests)
    for look, size in enumerate(sizes, 1):
        if left:
            audit.meter.progress.begin(f"Trying {counted(len(left), 'edit')} of irrelevant words", len(left))
        for test in left:
            while len(test.outcomes) < size and not test.is_spent and test.lost < size:
                if perf_counter() > audit.meter.early_deadline:
                    return
                _extend(audit, reader, test, size - len(test.outcomes), originals)
            test.looks = look if test.is_spent else test.looks  # no later look was ever possible
            audit.meter.progress.advance(1)
        rows = ((test, _row(test, len(tests), 0)) for test in left if not test.is_spent)
        left = [test for test, row in rows if not row.untested and (row.low or 0) <= threshold < (row.high or 0)]


def _extend(
    audit: Audit, reader: Rereader, test: _Test, count: int, originals: dict[str, tuple[Example, Reading] | None]
) -> None:
    task, records = audit.traits.task, list(islice(test.waiting, count))
    test.is_spent = len(records) < count
    new = [record for record in records if record.key not in originals]
    examples = list(map(reader.encode, new))
    for record, example, reading in zip(new, examples, reader.read(examples), strict=True):
        originals[record.key] = (example, reading) if example and reading else None
    test.lost += sum(originals[record.key] is None for record in records)
    edits = []
    for example, before in filter(None, (originals[record.key] for record in records)):
        if task.only is None or task.labels.index(task.only) in before.served:
            splices = test.rule.splices(
                example, audit.probe.rng(example, f"{INFO.name} {test.rule.line} {test.rule.member}")
            )
            texts = spliced(texts_of(example.record), splices)
            edited = reader.encode(example.record, texts) if all(map(str.strip, texts)) else example
            if edited and not _is_seen(edited, example):
                test.unseen += 1
            else:
                edits.append((example.record, splices, before, edited))
        else:
            test.of_other_classes += 1
    for (record, splices, before, _), after in zip(edits, reader.read([each[-1] for each in edits]), strict=True):
        test.outcomes += [_Outcome(record, splices, before, after)] if after else []
        test.lost += after is None


def _is_seen(edited: Example, example: Example) -> bool:
    """Else the edit lies past the cut, is a spelling that the model lacks, or is one that its tokenizer undoes."""
    is_same = all(np.array_equal(values, example.inputs[name]) for name, values in edited.inputs.items())
    return not is_same and (edited.unknown <= example.unknown or example.truncated)


def _row(test: _Test, tests: int, fewest: int) -> Edited:
    """Any one edit can fail the check, so the lower limit is corrected. A pass needs all, so the upper is not."""
    rule, count, changed = test.rule, len(test.outcomes), sum(each.has_changed for each in test.outcomes)
    row = Edited(rule.line, rule.edit, rule.member, rule.segment, n=count, untested=_why_untested(test, fewest))
    if not count:
        return row
    low, high = share_interval(changed, count, test.looks * tests)[0], share_interval(changed, count, test.looks)[1]
    return replace(row, changed=changed / count, low=low, high=high)


def _why_untested(test: _Test, fewest: int) -> str | None:
    count = len(test.outcomes)
    if test.lost > _MOST_LOST * (count + test.lost):
        return f"the model fails on {test.lost:,} of the {counted(count + test.lost, 'text')}"
    if not count and test.unseen:
        return "the model reads every edited text as it was, or with an unknown word"
    if not count and not test.is_spent:
        return "the time limit came first"
    if not count and test.of_other_classes:
        return "none of its texts has the prediction that --only-class names"
    if not count:
        return "it occurs in every text" if test.rule.edit == "add" else "it occurs in no text"
    return f"it has {counted(count, 'text')}, and min_examples is {fewest:,}" if count < fewest else None


def _decides(test: _Test, judged: dict[_Test, Edited], threshold: float) -> bool:
    """A word is added or removed, and few texts may allow one of the two. That one counts only if it looks bad."""
    row = judged[test]
    others = [each for each in judged.values() if each.words == row.words and each.edit != row.edit]
    if not others or (row.n, row.edit == "add") > max((each.n, each.edit == "add") for each in others):
        return True
    return test.lost > _MOST_LOST * row.n > 0 or (row.changed or 0) * row.n > max(1.5, threshold * row.n)


def _estimate(audit: Audit, rows: Sequence[Edited], threshold: float) -> None:
    """The largest of the rates lies between the largest of their lower limits and the largest of their upper ones."""
    deciding = [row for row in rows if row.decides]
    untested, worst = [row for row in deciding if row.untested], max(deciding, key=lambda row: row.changed or 0)
    low = max(row.low or 0 for row in rows)
    high = max(low, *(1.0 if row.untested else row.high or 0 for row in deciding))
    value = None if worst.changed is None else max(low, worst.changed)
    by_reason = {row.untested: [each.subject for each in untested if each.untested == row.untested] for row in untested}
    reason = "; ".join(f"{_some(names)} could not be tested ({why})" for why, names in by_reason.items()) or None
    interval = None if untested and low <= threshold else (low, high)
    remedy = reason and f"{reason}. Correct the list, or audit texts that it applies to"
    audit.findings.estimate(INFO, "changed", value, interval, worst.n, remedy)
    if reason and interval:
        audit.findings.warnings.append(f"Among the irrelevant words, {reason}.")
    open_rows = [row for row in deciding if not row.untested and (row.high or 0) > threshold]
    if open_rows and low <= threshold:
        said = [f"{row.action} changes {(row.changed or 0) * row.n:.0f} of {row.n:,}" for row in open_rows[:_NAMED]]
        audit.findings.warnings.append(
            f"{counted(len(open_rows), 'edit')} could not be proven to change at most {threshold:.0%} of the "
            f"predictions, nor more. {'. '.join(said)}."
        )


def _some(names: Sequence[str]) -> str:
    names = list(dict.fromkeys(names))
    return listed([*names[:_NAMED], *[f"{len(names) - _NAMED} more"] * (len(names) > _NAMED)])


def _remark(audit: Audit, reader: Rereader, judged: dict[_Test, Edited], threshold: float) -> None:
    findings, labels = audit.findings, audit.traits.task.labels
    for test, row in judged.items():
        for number, label in enumerate(labels if (row.low or 0) <= threshold else ()):
            own = [number not in each.after.served for each in test.outcomes if number in each.before.served]
            if own and share_interval(sum(own), len(own), len(labels) * len(judged))[0] > threshold:
                findings.warnings.append(
                    f"{row.action} changes {sum(own)} of {len(own)} predictions of {label}, which the "
                    "other classes dilute. To gate on those alone, use --only-class."
                )
    ignored = [
        row.subject for test, row in judged.items() if row.decides and row.n and not any(map(_moved, test.outcomes))
    ]
    if ignored:
        names = _some(ignored)
        findings.notes.append(f"The output never moved at all for {names}. Check that the model knows those words.")
    if unseen := sum(test.unseen for test in judged):
        findings.notes.append(
            f"invariance leaves out {counted(unseen, 'edit')} that the model reads as no edit, or as an unknown word."
        )
    findings.notes += [
        f"invariance leaves out {counted(count, 'text')}: {why}." for why, count in reader.left_out.items()
    ]
    before = audit.sources.baseline and audit.sources.baseline.results
    if before and (earlier := before.judged.get(INFO.measures[0].path, MODEL)) and earlier.value is not None:
        which = "the same" if before.info.policy.irrelevant_words == audit.policy.irrelevant_words else "other"
        findings.notes.append(f"In the baseline, with {which} irrelevant words, the worst changed {earlier.value:.0%}.")


def _moved(outcome: _Outcome) -> bool:
    return not np.array_equal(outcome.before.odds, outcome.after.odds)


def _witnesses(audit: Audit, judged: dict[_Test, Edited], threshold: float) -> Iterator[dict[str, Any]]:
    """From the worst edits first; and of each, the predictions that it moved the furthest."""
    labels = audit.traits.task.labels
    for test, row in sorted(judged.items(), key=lambda item: -(item[1].low or 0)):
        changed = [each for each in test.outcomes if each.has_changed and row.decides and (row.high or 0) > threshold]
        changed.sort(key=lambda each: -np.abs(each.after.odds - each.before.odds).max())
        for each in changed[:_WITNESSES_OF_ONE]:
            before, after, texts = each.before, each.after, texts_of(each.record)
            lost = [number for number in before.served if number not in after.served]
            number, sign = (lost[0], 1) if lost else (min({*after.served} - {*before.served}), -1)
            sides = (labels[number], f"not {labels[number]}")[::sign]
            yield {
                "row": each.record.row,
                "method": MODEL,
                **dict(zip(("segments", "starts", "ends", "insertions"), zip(*each.splices, strict=True), strict=True)),
                "removed": " ".join(texts[at][start:end].strip() for at, start, end, _ in each.splices).strip(),
                **dict(zip(("text", "pair"), texts, strict=False)),
                **dict(zip(("edited_text", "edited_pair"), spliced(texts, each.splices), strict=False)),
                "prediction": sides[0],
                "prediction_after": labels[after.served[0]] if audit.traits.task.exclusive else sides[1],
                "probability": float(expit(sign * before.odds[number])),
                "probability_after": float(expit(sign * after.odds[number])),
            }


CHECK = Check(INFO, before=_measure, by_default=lambda audit: False)
