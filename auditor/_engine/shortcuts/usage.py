"""Gives a candidate the form that it has in the data: its usual neighbours, and its usual place in a text."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from auditor._engine.shortcuts.corpus import Corpus, Texts
from auditor._engine.shortcuts.patterns import SENTENCE_MARKS, Candidate, Part, Pattern, spans_of

_MOST_SEEN, _FEWEST_SEEN, _GLANCE = 32, 3, 5  # texts
_FEWEST_FOR_A_PHRASE = 6
_ALWAYS = 0.9
_LONGEST, _LONGEST_WORD = 100, 30  # characters


def as_used(candidates: Iterable[Candidate], corpora: Sequence[Corpus]) -> list[Candidate]:
    """Of those that turn out to be the same, the one with the most evidence stays."""
    found: dict[tuple[Pattern, int], Candidate] = {}
    for candidate in sorted(candidates, key=lambda each: -each.evidence):
        for each in _forms(candidate, corpora):
            known = found.setdefault(each.key, each)
            found[each.key] = replace(known, is_whole=True) if each.is_whole else known
    return list(found.values())


def _forms(candidate: Candidate, corpora: Sequence[Corpus]) -> Iterator[Candidate]:
    having = (corpus.having(candidate.pattern, candidate.label) for corpus in corpora)
    seen = list(islice(chain.from_iterable(having), _MOST_SEEN))
    if len(seen) < _FEWEST_SEEN:
        yield candidate
        return
    if len(candidate.pattern.parts) > 1 and _are_neighbours(candidate.pattern, seen):
        return  # they are a phrase, and counted as one
    # "1" may always be "#1", and a Chinese character always in one word. The model may know only the whole.
    whole = _grown(candidate.pattern, seen, across_spaces=False)
    bare = [Part(part.segment, part.text.strip(SENTENCE_MARKS + " ") or part.text) for part in whole.parts]
    for pattern in dict.fromkeys([whole, *[Pattern.of(*bare, ordered=whole.ordered)] * (whole != candidate.pattern)]):
        yield _placed(replace(candidate, pattern=pattern, is_whole=not candidate.halves), seen)
    if len(seen) >= _FEWEST_FOR_A_PHRASE and (longer := _grown(whole, seen, across_spaces=True)) != whole:
        yield _placed(replace(candidate, pattern=longer, is_whole=False), seen)


def _are_neighbours(pair: Pattern, seen: Sequence[Texts]) -> bool:
    def touch(texts: Texts) -> bool:
        one, other = pair.places(texts)
        text = texts[pair.parts[0].segment]
        return any(not text[min(a[1], b[1]) : max(a[0], b[0])].strip() for a in one[:8] for b in other[:8])

    return pair.parts[0].segment == pair.parts[1].segment and sum(map(touch, seen)) >= _ALWAYS * len(seen)


def _grown(pattern: Pattern, seen: Sequence[Texts], across_spaces: bool) -> Pattern:
    """Each part takes in its neighbours, for as long as nearly all the texts still have the pattern."""
    needed = _ALWAYS * len(seen)
    while True:
        counts = Counter(longer for texts in seen[:_GLANCE] for longer in _one_longer(pattern, texts, across_spaces))
        for (number, text), count in counts.items():
            parts = [Part(part.segment, text) if at == number else part for at, part in enumerate(pattern.parts)]
            longer = Pattern.of(*parts, ordered=pattern.ordered)
            is_new = len(text) <= _LONGEST and not any(
                text.count(each.text) for each in parts if each is not parts[number]
            )
            if count > 1 and is_new and sum(map(longer.is_in, seen)) >= needed:
                pattern = longer
                break
        else:
            return pattern


def _one_longer(pattern: Pattern, texts: Texts, across_spaces: bool) -> list[tuple[int, str]]:
    """Each part's number, with each way that it goes on here."""
    found = []
    for number, (part, spans) in enumerate(zip(pattern.parts, pattern.places(texts), strict=True)):
        text = texts[part.segment]
        for start, end in spans[:8]:
            before, after = text[max(0, start - _LONGEST_WORD) : start], text[end : end + _LONGEST_WORD]
            if before.strip() and (across_spaces or not before[-1].isspace()):
                found.append((number, before[spans_of(before)[-1][0] :] + text[start:end]))
            if after.strip() and (across_spaces or not after[0].isspace()):
                found.append((number, text[start:end] + after[: spans_of(after)[0][1]]))
    return list(dict.fromkeys((number, " ".join(text.split())) for number, text in found))


def _placed(candidate: Candidate, seen: Sequence[Texts]) -> Candidate:
    pattern, positions, attached = candidate.pattern, list[tuple[float, ...]](), 0
    for texts in filter(pattern.is_in, seen):
        places = pattern.places(texts)
        spans = [places[0][0], places[1][-1]] if pattern.ordered else [own[len(positions) % len(own)] for own in places]
        around = [
            (texts[part.segment][:a], texts[part.segment][b:])
            for part, (a, b) in zip(pattern.parts, spans, strict=True)
        ]
        lengths = [(len(before.strip()), len(after.strip())) for before, after in around]
        positions.append(tuple(before / max(1, before + after) for before, after in lengths))
        attached += bool(around[0][0][-1:].strip())
    is_mark = len(pattern.parts) == 1 and not pattern.parts[0].text[0].isalnum()
    return replace(candidate, positions=tuple(positions), attached=is_mark and attached > len(positions) / 2)
