"""Which of the model's classes each heatmap explains."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from auditor._core.example import Example
from auditor._core.probe import Probe
from auditor._core.task import Task
from auditor._core.unpredicted import has_sides
from auditor._data.heatmaps import Heatmaps, Supplied
from auditor._data.heatmaps.heatmaps import Caption, Claim, ClassName
from auditor._data.labels import match_labels
from auditor._methods.custom import has_two_classes, other_class
from auditor._util.causes import Cause
from auditor._util.errors import AuditError

OTHER_CLASS = Cause("heatmap-of-other-class", "its heatmap in {name} explains another class than the predicted", "user")
_FOLLOWS = 0.95  # a rank correlation
_FEWEST = 8


def with_models_classes(heatmaps: Heatmaps, task: Task) -> Heatmaps:
    """With every class spelled as the model spells it. A model that has none ignores them."""
    if len(task.labels) in heatmaps.summed_widths:
        raise AuditError(
            f"{heatmaps.name} has {len(task.labels)} numbers for each token, and the model has as many classes. "
            "Give one score for each token: that of one class, or the sum over its embedding."
        )
    if not task.labels:
        places = {row: Claim(start=claim.start) for row, claim in heatmaps.claims.items()}
        return replace(heatmaps, by_class={row: {None: spans} for row, spans in heatmaps.by_row.items()}, claims=places)
    claims = heatmaps.claims.values()
    stated = {name for own in (*heatmaps.by_class.values(), *(claim.outputs for claim in claims)) for name in own}
    labels, notes = _labels_of([*stated, *{claim.prediction for claim in claims}], heatmaps.name, task.labels)
    for row, own in heatmaps.by_class.items():
        if len({labels[name] for name in own}) < len(own):
            raise AuditError(f"{heatmaps.name} names one class in two ways for record {row:,}. Keep to one.")
    return replace(
        heatmaps,
        by_class={row: {labels[name]: spans for name, spans in own.items()} for row, own in heatmaps.by_class.items()},
        claims={
            row: Claim(
                labels[claim.prediction], {labels[name]: value for name, value in claim.outputs.items()}, claim.start
            )
            for row, claim in heatmaps.claims.items()
        },
        notes=(*heatmaps.notes, *notes),
    )


def _labels_of(
    stated: Sequence[ClassName | None], source: str, labels: Sequence[str]
) -> tuple[Mapping[ClassName | None, str | None], list[str]]:
    names = sorted({name for name in stated if isinstance(name, str)})
    match = match_labels(names, labels)
    found: dict[ClassName | None, str | None] = {None: None}
    for name in (name for name in stated if name is not None):
        number = name if isinstance(name, int) else match.class_of(name)
        if number is None and isinstance(name, Caption):
            number = match_labels([name], labels).class_of(name)
        if number is not None and 0 <= number < len(labels):
            found[name] = labels[number]
        elif isinstance(name, Caption):
            found[name] = None
        else:
            raise AuditError(
                f"{source} states a class that the model does not have ({', '.join(labels[:8])}). State one of "
                "those, or its number from 0; or name the model's classes with --labels.",
                quote=str(name)[:40],
            )
    renamed = [f"{name} = {found[name]}" for name in names if found[name] not in (None, name)]
    return found, [f"The classes in {source} were read as {', '.join(renamed[:5])}."] if renamed else []


def with_class_of_output(heatmaps: Heatmaps, examples: Sequence[Example], probe: Probe) -> Heatmaps:
    """shap does not name a lone output, but its values add up to it. It may rise with one of two classes."""
    from scipy.stats import spearmanr  # slow to import

    claims = [heatmaps.claims.get(example.record.row, Claim()) for example in examples]
    if not has_two_classes(probe) or len(examples) < _FEWEST or any(set(claim.outputs) != {None} for claim in claims):
        return heatmaps
    outputs = [claim.outputs[None] for claim in claims]
    odds = [float(probe.reference(example).diff()) for example in examples]
    if len(set(outputs)) < 2 or len(set(odds)) < 2 or abs(tie := spearmanr(outputs, odds).statistic) < _FOLLOWS:
        return heatmaps
    label = probe.traits.task.labels[int(tie > 0)]
    note = f"The scores in {heatmaps.name} add up to an output that rises with {label}, so they explain that class."
    by_class = {row: {label: spans} for row, spans in heatmaps.by_row.items()}
    return replace(heatmaps, by_class=by_class, notes=(*heatmaps.notes, note))  # type: ignore[arg-type]


def of_another_class(supplied: Supplied, example: Example, probe: Probe) -> Cause | None:
    """A tag that was not predicted has no place in the text, and so nothing to be judged for."""
    for name, heatmaps in supplied.items():
        if not has_sides(probe.traits.task) and other_class(heatmaps, example, probe):
            return OTHER_CLASS.of(name=name)
    return None
