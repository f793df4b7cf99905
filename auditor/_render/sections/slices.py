"""The groups of records: which could be judged, and how each required method does on them."""

from collections import defaultdict
from typing import Any

from auditor._render.sections.blocks import Row, Section, Table, verdict_cell
from auditor._render.sections.phrases import HIDING, KEEPING, MOVED, REACTS, SHOWN
from auditor._results.results import Results
from auditor._results.slices import EVERYTHING, FEWEST
from auditor._util.wording import listed

_MOST_NAMED = 5
_COLUMNS = {HIDING: "hiding", KEEPING: "keeping", SHOWN: "shown", MOVED: "moved"}


def coverage(results: Results) -> list[str]:
    """Whom the verdict speaks for."""
    required = results.info.policy.require
    reacts = next((each for name in required if (each := results.judged.get(REACTS, name)) and each.n), None)
    if results.slices is None or reacts is None or not reacts.value:
        return []
    sentence = f"{reacts.value:.0%} of the examples react to erasure, and the verdict speaks for those."
    unjudged = [name for (name, _), own in _by_slice(results).items() if min(row["n"] for row in own) < FEWEST]
    if not (unjudged := list(dict.fromkeys(unjudged))) or results.verdict == "fail":
        return [sentence]
    more = [f"{len(unjudged) - _MOST_NAMED} more"] if len(unjudged) > _MOST_NAMED else []
    return [f"{sentence} Too few react to judge {listed([*unjudged[:_MOST_NAMED], *more])}."]


def slices_section(results: Results) -> Section | None:
    if not (by_slice := _by_slice(results)):
        return None
    taken = {f"{row['check']}.{row['measure']}" for own in by_slice.values() for row in own}
    columns = {path: heading for path, heading in _COLUMNS.items() if path in taken}
    several = len(results.info.policy.require) > 1
    rows = []
    for (name, method), own in by_slice.items():
        figures = {f"{row['check']}.{row['measure']}": row["value"] for row in own}
        cells = ["-" if figures.get(path) is None else f"{figures[path]:.2f}" for path in columns]
        count, verdicts = min(row["n"] for row in own), {row["verdict"] for row in own}
        verdict = next((each for each in ("fail", "inconclusive") if each in verdicts), "info")
        outcome = "too few" if count < FEWEST and verdict != "fail" else verdict_cell(verdict)
        rows.append(Row((f"{name} ({method})" if several else name, *cells, str(count), outcome)))
    table = Table(("slice", *columns.values(), "n", ""), rows, numbers=range(1, len(columns) + 2))
    key = "A slice fails if it is proven bad, and blocks a pass while it looks bad."
    return Section("Does it hold for every group of records?", tables=[table], key=key)


def _by_slice(results: Results) -> dict[tuple[str, str], list[dict[str, Any]]]:
    found = defaultdict(list)
    for row in [] if results.slices is None else results.slices.to_pylist():
        if row["required"] and row["slice"] != EVERYTHING:
            found[row["slice"], row["method"]].append(row)
    return found
