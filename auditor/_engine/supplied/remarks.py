"""What a report says of how supplied heatmaps were read."""

from collections.abc import Iterator, Sequence

from auditor._core.audit import Audit
from auditor._core.example import Example
from auditor._core.probe import Probe
from auditor._data.heatmaps import Supplied
from auditor._engine.supplied.classes import OTHER_CLASS
from auditor._engine.supplied.one_class import ONE_CLASS
from auditor._methods.custom import has_two_classes, other_class
from auditor._results.design import Doubt
from auditor._util.causes import Cause
from auditor._util.wording import listed


def report_on_supplied(audit: Audit, replaced: Sequence[str], doubts: Sequence[Doubt]) -> None:
    """`replaced` names the built-in methods that gave up their names."""
    findings, sample = audit.findings, audit.sample
    findings.notes += [
        f"{name} stands for your heatmaps here. To run the auditor's own {name} too, give them another name."
        for name in replaced
    ]
    findings.notes += _of_turning(audit.sources.heatmaps, sample.drawn, audit.probe)
    findings.warnings += _of_skipping([cause for _, cause in sample.skipped], sample.drawn)
    # The headline already gives the reasons of a required method.
    findings.warnings += [
        f"For {doubt.method}, {doubt.cause.with_remedy}."
        for doubt in doubts
        if doubt.cause.code == ONE_CLASS.code and doubt.method not in audit.policy.require
    ]


def _of_turning(supplied: Supplied, examples: Sequence[Example], probe: Probe) -> Iterator[str]:
    for name, heatmaps in supplied.items():
        found = (heatmaps.explaining(e.record.row, e.target.prediction, has_two_classes(probe)) for e in examples)
        if turned := sum(each is not None and each[1] < 0 for each in found):
            yield (
                f"For {turned:,} of {len(examples):,} examples, {name} explains the class that was not predicted. "
                "Its evidence against that class counts for the prediction, so the report shows those signs reversed."
            )
        if others := sum(other_class(heatmaps, example, probe) is not None for example in examples):
            yield (
                f"For {others:,} of {len(examples):,} examples, {name} explains another class than the predicted one, "
                "and is judged for that class's probability. Where the model does not give that class, the evidence "
                "against it counts, so the report shows those signs reversed."
            )


def _of_skipping(skipped: Sequence[Cause], examples: Sequence[Example]) -> Iterator[str]:
    if causes := [cause for cause in skipped if cause.code == OTHER_CLASS.code]:
        names = listed(sorted({cause.data["name"] for cause in causes}))
        classes = sorted({example.target.prediction for example in examples})
        rest = f"records predicted as {classes[0]}" if len(classes) == 1 else "the rest"
        yield (
            f"For {len(causes):,} of {len(causes) + len(examples):,} records, {names} explains another class than "
            f"the predicted one. They were skipped, so the verdict speaks only for {rest}. "
            "To audit all, explain each record's prediction."
        )
