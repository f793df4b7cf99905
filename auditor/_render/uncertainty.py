"""What a report says of the model's own doubts, and of the doubt in its heatmaps."""

import pyarrow as pa
import pyarrow.compute as pc

from auditor._render.interim import ABSTAINING, BY_MARGIN, MODEL
from auditor._render.rows import listed
from auditor._render.terms import is_series
from auditor._report.report import Report
from auditor._render.interim import Row

QUESTION = "Does the model know when it does not know?"
RULES = {"": "spread", BY_MARGIN: "margin"}
_NAMED = 3
_FEWEST_RECORDS = 5  # that have a variable, for it to be ranked


def model_rows(report: Report, check: str) -> dict[str, Row]:
    """Those that were measured, by measure."""
    rows = report.summary.filter((pc.field("check") == check) & (pc.field("method") == MODEL)).to_pylist()
    return {row["measure"]: row for row in rows if row["n"]}


def counts_left(report: Report, measure: str) -> dict[str, list[int]]:
    """By rule: the errors, or false negatives, with no abstaining and then at each share."""
    rows = model_rows(report, "abstention")
    names = {rule: [measure, *(f"{measure}_at_{share}{end}" for share in ABSTAINING)] for end, rule in RULES.items()}
    return {
        rule: [round(rows[name]["value"] * rows[name]["n"]) for name in own]
        for rule, own in names.items()
        if all(name in rows for name in own)
    }


def abstaining(report: Report) -> str | None:
    rule, counts = next(iter(counts_left(report, "false_negatives").items()), (None, []))
    if rule is None:
        return None
    rows = model_rows(report, "abstention")
    positives, name = rows["false_negatives"]["n"], report.info.abstention.positive
    opening = f"The model misses {counts[0]:,} of the {positives:,} cases of '{name}'."
    if not counts[0]:
        return opening
    ending = "" if rule == "spread" else BY_MARGIN
    recalls = (rows.get(f"recall_at_{share}{ending}") for share in ABSTAINING)
    found = [f"{round(row['value'] * row['n']) if row else 0:,}" for row in recalls]
    kept = f", and {listed(found)} of the {positives - counts[0]:,} that it finds" if counts[0] < positives else ""
    return (
        f"{opening} Abstaining by {rule} on {listed([f'{share}%' for share in ABSTAINING])} of all cases leaves "
        f"{listed([f'{count:,}' for count in counts[1:]])} of those false negatives{kept}."
    )


def certainty_of_variables(report: Report) -> list[tuple[str, float]]:
    """Each variable's total spread over its total contribution, most certain first."""
    if not is_series(report):
        return []
    cells = report.attributions.filter((pc.field("method") == "attention") & pc.field("spread").is_valid())
    sizes = pa.table({name: cells[name] for name in ("segment", "row", "spread")} | {"size": pc.abs(cells["score"])})
    totals = sizes.group_by("segment", use_threads=False).aggregate(
        [("spread", "sum"), ("size", "sum"), ("row", "count_distinct")]
    )
    fewest, names = min(_FEWEST_RECORDS, report.run["sample"]["audited"]), report.run["model"]["variables"]
    ratios = [
        (names[total["segment"]], total["spread_sum"] / total["size_sum"])
        for total in totals.to_pylist()
        if total["size_sum"] and total["row_count_distinct"] >= fewest
    ]
    return sorted(ratios, key=lambda ratio: ratio[::-1])


def certain_variables(report: Report) -> list[str]:
    ranked = [f"{name} ({ratio:.2f})" for name, ratio in certainty_of_variables(report)]
    if not (named := min(_NAMED, len(ranked) // 2)):
        return []
    return [
        f"Most certain variables: {listed(ranked[:named])}.",
        f"Least certain variables: {listed(ranked[::-1][:named])}.",
        "Each figure is the spread of a variable's contributions, over their size.",
    ]
