"""Cuts hundreds of candidates to a shortlist, by trying the better ones on more and more texts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

from auditor._engine.shortcuts.bench import Bench, Host, hosts_for
from auditor._engine.shortcuts.heatmaps import IsExpected
from auditor._engine.shortcuts.patterns import SENTENCE_MARKS, Candidate, Part

# The texts that each is tried on, and how many single words then go on. Half as many others do.
_ROUNDS = ((2, 96), (8, 40), (24, 40))
SHORTLIST, OF_EXPECTED = 20, 6
_FAVOURED = 8  # those with the most evidence in the data, which stay however the first few texts react
_STRONG_EVIDENCE = 20  # nats: more than chance gives the best of millions
_CLEAR_GAIN = 0.15  # in the share of changed predictions
_WORTH_A_PLACE = 0.5  # the share at which one of those is confirmed, though others are stronger
_SOFTNESS = 4  # log-odds


@dataclass(eq=False)
class Trial:
    candidate: Candidate
    is_expected: bool
    hosts: list[Host]
    # For each host so far: whether it took the class, the class's margin, and how far that rose.
    outcomes: list[tuple[float, float, float]] = field(default_factory=list)
    tried: int = 0
    halves: list["Trial"] = field(default_factory=list)

    @property
    def rate(self) -> float:
        return self._mean(0)

    @property
    def rise(self) -> float:
        return self._mean(2)

    @property
    def strength(self) -> float:
        """Like `rate`, but it also orders those that change every prediction, or none."""
        return float(np.mean([expit(margin / _SOFTNESS) for _, margin, _ in self.outcomes] or [0]))

    @property
    def best_half(self) -> Candidate | None:
        return max(self.halves, key=lambda half: half.strength).candidate if self.halves else None

    @property
    def beats_its_halves(self) -> bool:
        """Two strong words do more than one, and that is no shortcut. Unless the data vouches, they must interact."""
        if not self.halves:
            return True
        interact = self.rise > 1.25 * sum(max(0, half.rise) for half in self.halves)
        is_stronger = self.rate >= max(half.rate for half in self.halves) + _CLEAR_GAIN
        return is_stronger and (interact or self.candidate.evidence >= _STRONG_EVIDENCE)

    def _mean(self, column: int) -> float:
        return float(np.mean([outcome[column] for outcome in self.outcomes] or [0]))


def shortlist(
    bench: Bench, candidates: Sequence[Candidate], hosts: Sequence[Host], is_expected: IsExpected
) -> list[Trial]:
    hosts, most = _short_ones_first(hosts), _ROUNDS[-1][0]
    trials = [Trial(each, is_expected(each.pattern), hosts_for(each, hosts, most)) for each in candidates]
    trials = [trial for trial in trials if trial.hosts]
    for number, (texts, kept) in enumerate(_ROUNDS):
        for trial in trials if number == 1 else ():
            trial.halves = [Trial(half, False, trial.hosts) for half in trial.candidate.halves]
        _try(bench, [each for trial in trials for each in (trial, *trial.halves)], texts, len(trials))
        if number == len(_ROUNDS) - 1:
            trials = _distinct([trial for trial in trials if trial.beats_its_halves])
        else:
            favoured = _favoured(trials)
            trials = [*favoured, *_strongest([each for each in trials if each.beats_its_halves], kept)]
            trials = list(dict.fromkeys(trials))
    trials.sort(key=lambda trial: (-trial.rate, -trial.strength))
    others, expected = ([trial for trial in trials if trial.is_expected == flag] for flag in (False, True))
    vouched = [trial for trial in _favoured(others) if trial.rate >= _WORTH_A_PLACE][: _FAVOURED // 2]
    return [*list(dict.fromkeys([*vouched, *others]))[:SHORTLIST], *expected[:OF_EXPECTED]]


def _short_ones_first(hosts: Sequence[Host]) -> list[Host]:
    """They cost less. Within each half, the order stays random."""
    middle = np.median([len(host.example.units) for host in hosts])
    return sorted(hosts, key=lambda host: len(host.example.units) > middle)


def _try(bench: Bench, trials: Sequence[Trial], texts: int, count: int) -> None:
    edits = [[bench.inserting(each.candidate, host) for host in each.hosts[each.tried : texts]] for each in trials]
    for trial, own, readings in zip(trials, edits, bench.run(f"Trying {count} candidates", edits), strict=True):
        label, trial.tried = trial.candidate.label, texts
        trial.outcomes += [
            (after.served == (label,), after.margins[label], after.margins[label] - edit.host.reading.margins[label])
            for edit, after in zip(own, readings, strict=True)
            if after
        ]


def _favoured(trials: Sequence[Trial]) -> list[Trial]:
    vouched = [each for each in trials if each.candidate.evidence >= _STRONG_EVIDENCE and not each.is_expected]
    return sorted(vouched, key=lambda trial: -trial.candidate.evidence)[:_FAVOURED]


def _strongest(trials: Sequence[Trial], most: int) -> list[Trial]:
    taken: Counter[tuple[bool, bool]] = Counter()
    kept = []
    for trial in sorted(trials, key=lambda trial: -trial.strength):
        taken[group := (bool(trial.candidate.halves), trial.is_expected)] += 1
        if taken[group] <= most // (1 + group[0]) // (1 + 3 * group[1]):
            kept.append(trial)
    return kept


def _distinct(trials: Sequence[Trial]) -> list[Trial]:
    """Where one's words include another's, the data's favourite stands for both, unless the other does clearly more."""

    def words(trial: Trial) -> set[Part]:
        return {Part(segment, word.casefold()) for segment, word in trial.candidate.pattern.pieces}

    def preference(trial: Trial) -> tuple[float, ...]:
        """At equal evidence, "#1" before "1", and "dvd" before "dvd."."""
        marks = sum(word.text in SENTENCE_MARKS for word in words(trial))
        return -trial.candidate.evidence, marks - len(words(trial)), marks, -trial.strength

    kept: list[Trial] = []
    for trial in sorted(trials, key=preference):
        own, rivals = words(trial), (each for each in kept if each.candidate.label == trial.candidate.label)
        if not any(
            (own <= words(each) or own >= words(each)) and each.rate + _CLEAR_GAIN > trial.rate for each in rivals
        ):
            kept.append(trial)
    return kept
