"""What to keep in mind beside the figures."""

from collections import defaultdict
from collections.abc import Iterator

from auditor._results.results import Results
from auditor._results.run import Run
from auditor._util.wording import listed


def public_notes(info: Run) -> list[str]:
    """The run's own, without those that may quote the data."""
    private = info.data.private_notes
    notes = [note for note in info.notes if note not in private]
    withheld = f"The notes on the data ({len(private)}) are withheld, since they may quote it. They are in run.json."
    return [*notes, withheld] if private else notes


def limits(results: Results) -> Iterator[str]:
    """Those that follow from the results."""
    yield from gaps(results)
    info = results.info
    ran = [method for method in info.definitions.methods if method.name in info.design.methods]
    if info.sample.audited and (flattered := [method.name for method in ran if method.hides_units]):
        yield f"The audit flatters {listed(flattered)}, by hiding {info.terms.nouns.units} in the same way."
    if info.sample.audited and info.terms.has_other_hiding:
        yield "Another --hide can give another verdict."


def gaps(results: Results) -> Iterator[str]:
    """The limits that are particular to this run."""
    for result in results.judged:
        if result.path == "completeness.missed" and result.value:
            missed = round(result.value * result.n)
            yield f"{result.method} missed its sum by over 5% on {missed} of {result.n} examples."
    yield from _asked_but_skipped(results)
    yield from _cannot_pass(results) if results.info.sample.audited else ()


def _asked_but_skipped(results: Results) -> Iterator[str]:
    """For the checks that have no table in which to say so."""
    info = results.info
    of_whole_data = [check.name for check in info.definitions.checks if check.whole_data]
    for check in info.settings.checks or ():
        cause = next(iter(info.design.skipped.get(check, {}).values()), None)
        ran = any(result.n for result in results.judged.of(check))
        if cause and ran and check in of_whole_data:
            yield f"{check} ran only in part: {cause.with_remedy}."
        elif cause and not ran and check in ("position", *of_whole_data):
            yield f"{check} could not run: {cause.with_remedy}."


def _cannot_pass(results: Results) -> list[str]:
    """Why methods with good figures are shown as inconclusive."""
    methods: dict[str, list[str]] = defaultdict(list)
    for method in results.ranked_methods:
        gating = results.judge.results_if_required(results.judged, method)
        skipped = next((result for result in gating if result.verdict == "skipped"), None)
        if skipped and method not in results.info.policy.require:
            methods[f"{skipped.check} did not run ({skipped.reason})"].append(method)
    return [f"{listed(names)} cannot pass here: {why}." for why, names in methods.items()]
