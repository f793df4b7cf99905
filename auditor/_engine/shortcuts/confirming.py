"""Tests the shortlist on texts that had no part in choosing it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.special import bdtr, expit

from auditor._core.rereading import Reading
from auditor._engine.shortcuts.bench import Bench, Edit, Host, hosts_for, removing
from auditor._engine.shortcuts.harmless import Harmless
from auditor._engine.shortcuts.screening import Trial
from auditor._results.shortcuts import Finding, Rate, Witness
from auditor._stats.intervals import ERROR_RATE, share_interval

TEXTS = (200, 100)  # for each candidate: of a cheap model, and of a dear one
_REMOVALS, _WITNESSES = 50, 3


@dataclass(frozen=True)
class Confirmed:
    findings: list[Finding]  # strongest first, and the expected ones last
    too_few: int  # candidates that had too few texts for any result to confirm them


@dataclass(frozen=True)
class _Outcome:
    edit: Edit
    after: Reading
    control: Reading


def confirm(bench: Bench, trials: Sequence[Trial], hosts: Sequence[Host], harmless: Harmless) -> Confirmed:
    plans = [_plan(bench, trial, hosts, harmless) for trial in trials]
    readings = iter(bench.run(f"Confirming {len(trials)} candidates", [edits for plan in plans for edits in plan]))
    labels, tests = bench.reader.probe.traits.task.labels, len(trials)
    found, too_few = [], 0
    for trial, plan in zip(trials, plans, strict=True):
        candidate, target = trial.candidate, (trial.candidate.label,)
        put_in, put_in_control, half, taken_out, taken_out_control = islice(readings, len(plan))
        inserted, removed = _paired(plan[0], put_in, put_in_control), _paired(plan[3], taken_out, taken_out_control)
        changed = [(each.after.served == target, each.control.served == target) for each in inserted]
        too_few += not _beats_control([(True, False)] * len(inserted), tests)
        if not _beats_control(changed, tests):
            continue
        lost = [(each.after.served != target, each.control.served != target) for each in removed]
        halves = [each.served == target for each in half if each]
        # The surer the model was of another class, the more a change shows.
        best = sorted(inserted, key=lambda each: each.edit.host.reading.margins[candidate.label])
        shown = [*islice((each for each in best if each.after.served == target != each.control.served), _WITNESSES)]
        shown += islice((each for each in removed if each.after.served != target == each.control.served), 1)
        finding = Finding(
            phrase=str(candidate.pattern),
            label=labels[candidate.label],
            inserting=_rate(changed, tests),
            removing=_rate(lost, tests) if lost else None,
            part_effect=float(np.mean(halves)) if halves else None,
            words=tuple(part.text for part in candidate.pattern.parts),
            segments=tuple(part.segment for part in candidate.pattern.parts),
            expected=trial.is_expected,
            source=candidate.source,
            witnesses=tuple(_witness(each, labels) for each in shown),
        )
        depth = np.median([each.after.margins[candidate.label] for each in inserted])
        found.append(((finding.expected, -finding.inserting.value, -depth), finding))
    return Confirmed([finding for _, finding in sorted(found, key=lambda each: each[0])], too_few)


def _plan(bench: Bench, trial: Trial, hosts: Sequence[Host], harmless: Harmless) -> list[list[Edit]]:
    """Its insertions, with their controls and those of its better half; and its removals, with their controls."""
    candidate, half, parts = trial.candidate, trial.best_half, trial.candidate.pattern.parts
    lacking = hosts_for(candidate, hosts, TEXTS[bench.is_dear])
    having = (host for host in hosts if host.label == candidate.label and _reads(host, trial))
    removals = [removing(candidate, host) for host in islice(having, _REMOVALS)]

    def control(host: Host) -> Edit:
        return bench.inserting(candidate, host, list(map(harmless.instead_of, parts, bench.draws(host, "control"))))

    return [
        [bench.inserting(candidate, host) for host in lacking],
        [control(host) for host in lacking],
        [bench.inserting(half, host) for host in lacking] if half else [],
        removals,
        [harmless.removing_like(edit, parts) for edit in removals],
    ]


def _reads(host: Host, trial: Trial) -> bool:
    """Whether the pattern is there, ahead of where the text is cut."""
    ends = {unit.segment: unit.end for unit in host.example.units} if host.example.truncated else {}
    return trial.candidate.pattern.is_in([text[: ends.get(segment)] for segment, text in enumerate(host.texts)])


def _paired(edits: Sequence[Edit], own: Sequence[Reading | None], controls: Sequence[Reading | None]) -> list[_Outcome]:
    both = zip(edits, own, controls, strict=True)
    return [_Outcome(edit, after, control) for edit, after, control in both if after and control]


def _beats_control(changed: Sequence[tuple[bool, bool]], tests: int) -> bool:
    """The exact sign test on the texts that only one of the two edits changes, with Bonferroni's correction."""
    wins, losses = changed.count((True, False)), changed.count((False, True))
    return wins > 0 and bool(bdtr(losses, wins + losses, 0.5) <= ERROR_RATE / 2 / tests)


def _rate(changed: Sequence[tuple[bool, bool]], tests: int) -> Rate:
    own, controls = map(sum, zip(*changed, strict=True))
    return Rate(own / len(changed), *share_interval(own, len(changed), tests), len(changed), controls / len(changed))


def _witness(outcome: _Outcome, labels: Sequence[str]) -> Witness:
    host, after = outcome.edit.host, outcome.after
    return Witness(
        host.example.record.row,
        host.texts,
        tuple(sorted(outcome.edit.splices, key=lambda each: each[:3])),
        labels[host.label],
        labels[after.served[0]],
        float(expit(host.reading.odds[host.label])),
        float(expit(after.odds[host.label])),
    )
