"""Matches the variables of a data set to those that a model was trained on."""

from collections.abc import Sequence

from auditor._data.names import plain_name
from auditor._data.series.dataset import SeriesDataset
from auditor._util.errors import AuditError
from auditor._util.wording import counted


def column_order(dataset: SeriesDataset, count: int, known: Sequence[str], reader: str) -> list[int]:
    """For each variable of `reader`, the data's column. By name if both have names, else by place."""
    variables = dataset.variables
    given = list(variables.names or ())
    if sorted(given) != sorted(known):
        given, spelled = [*map(plain_name, given)], [*map(plain_name, known)]
    else:
        spelled = list(known)
    differences = [
        f"{verb} {', '.join(repr(name) for name in names[:5])}{', ...' if len(names) > 5 else ''}"
        for verb, names in (
            ("lacks", [name for name, plain in zip(known, spelled, strict=True) if plain not in given]),
            ("adds", [name for name, plain in zip(variables.names or (), given, strict=True) if plain not in spelled]),
        )
        if names and given and known
    ]
    if variables.count != count or differences:
        raise AuditError(
            f"{dataset.name}, record {variables.first_record} has {counted(variables.count, 'variable')}, and {reader} "
            f"has {count}{': it ' if differences else ''}{' and '.join(differences)}. Give it the same variables."
        )
    if not given or not known or len(set(spelled)) < count:
        return list(range(count))
    order = [given.index(name) for name in spelled]
    if order != sorted(order):
        dataset.note(f"The variables were matched by name, since {reader} has them in another order.")
    return order
