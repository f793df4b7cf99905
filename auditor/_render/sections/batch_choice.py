"""Which checkpoint to pick, and on what grounds."""

from collections.abc import Iterator, Mapping, Sequence

from auditor._results.accuracy import Accuracy
from auditor._results.ranking import Contender, Ranking, unbeaten
from auditor._util.wording import counted, listed

_MOST_NAMED = 4


def choice(ranking: Ranking, names: Mapping[str, str]) -> Iterator[str]:
    if len(ranking.contenders) < 2:
        return
    best, everyone = ranking.groups[0], ranking.contenders

    def named(group: Sequence[Contender]) -> str:
        return some_of([names[each.name] for each in group])

    yield f"{'Best' if len(best) == 1 else 'Tied for best'}: {named(best)}. {_grounds(ranking)}"
    first = best[0]
    rival = next((each for each in everyone if all(ranking.is_more_accurate(each, own) for own in best)), None)
    if rival and rival.accuracy and first.accuracy:
        figures = f"{level(rival.accuracy)} against {level(first.accuracy)}"
        yield f"{names[rival.name]} predicts better ({figures}), but did not pass."
    front = unbeaten(everyone, ranking.is_more_faithful)
    if truer := [each for each in front if all(ranking.is_more_faithful(each, own) for own in best)]:
        but = "did not pass" if ranking.passed and truer[0].verdict != "pass" else "less accurate"
        truer = [each for each in truer if (each.verdict == "pass") == (truer[0].verdict == "pass")]
        yield f"{named(truer)} {'is' if len(truer) == 1 else 'are'} more faithful, but {but}."


def _grounds(ranking: Ranking) -> str:
    best, rivals = ranking.groups[0], ranking.passed or ranking.contenders
    if len(rivals) == 1:
        return "It is the only one that passed."
    accurate, has_accuracy = unbeaten(rivals, ranking.is_more_accurate), best[0].accuracy is not None
    among = f"of the {len(rivals)} that passed" if 0 < len(ranking.passed) < len(ranking.contenders) else "of all"
    if len(best) > 1:
        said = f"The data cannot tell them apart in {'accuracy or ' * has_accuracy}faithfulness."
    elif len(accurate) == 1:
        said = f"It is the most accurate {among}."
    elif has_accuracy:
        said = f"It ties on accuracy with {counted(len(accurate) - 1, 'other')}, and is more faithful."
    else:
        said = f"It is the most faithful {among}."
    return said if ranking.passed else f"{said} No checkpoint passed."


def some_of(names: Sequence[str]) -> str:
    is_few = len(names) <= _MOST_NAMED
    return listed(names if is_few else [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} others"])


def level(accuracy: Accuracy) -> str:
    return f"{accuracy.value:.1%}"


def interval(accuracy: Accuracy) -> str:
    return f"{100 * accuracy.low:.1f} to {100 * accuracy.high:.1f}"


def accuracy_key(found: Sequence[Accuracy]) -> str:
    """What the figures are, and of which records."""
    first, sizes = found[0], sorted({each.n for each in found})
    records = (f"{sizes[0]:,} to " if len(sizes) > 1 else "") + counted(sizes[-1], first.counts)
    if any(each.of_sample for each in found):
        records = f"the audited examples alone ({records}); run the batch again for the whole data"
    elif first.total:
        records = f"all {records}" if sizes == [first.total] else f"{records} of the {first.total:,} in the data"
    return f"{first.meaning}, with its 95% interval, on {records}"
