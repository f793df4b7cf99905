"""The groups of records: which could be judged, and how each required method does on them."""

from collections import defaultdict
from typing import Any

from auditor._render.sections.blocks import Row, Section, Table, verdict_cell
from auditor._render.sections.phrases import MARKS, REACTS
from auditor._render.sections.titles import headings, title_of
from auditor._results.judge import MIN_REACTING
from auditor._results.methods import defined_values
from auditor._results.results import Results
from auditor._results.slices import EVERYTHING, FEWEST
from auditor._util.wording import listed

_MOST_NAMED = 5


def coverage(results: Results) -> list[str]:
    """Whom the verdict speaks for."""
    required = results.info.policy.require
    if not (reacts := next((own for name in required if (own := defined_values(results, REACTS, name))), None)):
        return []
    units, count = results.info.terms.nouns.units, round(sum(reacts.values()))
    sentence = f"{count:,} of {len(reacts):,} examples react: hiding {units} clearly changes their prediction."
    sentence += " Only those count." * (count < len(reacts))
    few = (name for (name, _), own in _by_slice(results).items() if min(row["n"] for row in own) < FEWEST)
    if count < MIN_REACTING or not (unjudged := list(dict.fromkeys(few))) or results.verdict == "fail":
        return [sentence]
    more = [f"{len(unjudged) - _MOST_NAMED} more"] if len(unjudged) > _MOST_NAMED else []
    return [f"{sentence} Too few react to judge {listed([*unjudged[:_MOST_NAMED], *more])}."]


def slices_section(results: Results) -> Section | None:
    if not (by_slice := _by_slice(results)):
        return None
    paths = dict.fromkeys(_path(row) for own in by_slice.values() for row in own)
    columns = headings(map(results.definitions.measure, paths), ("slice", "n"))
    several = len(results.info.policy.require) > 1
    rows = []
    for (name, method), own in by_slice.items():
        count, verdicts = min(row["n"] for row in own), {row["verdict"] for row in own}
        verdict = next((each for each in ("fail", "inconclusive") if each in verdicts), "info")
        is_few = count < FEWEST and verdict != "fail"
        figures = {
            _path(row): f"{row['value']:.2f}{'' if is_few else MARKS.get(row['verdict'], '')}"
            for row in own
            if row["value"] is not None
        }
        cells = [figures.get(path, "-") for path in columns]
        outcome = "too few" if is_few else verdict_cell(verdict)
        rows.append(Row((f"{name} ({method})" if several else name, *cells, str(count), outcome)))
    table = Table(("slice", *columns.values(), "n", ""), rows, numbers=(len(columns) + 1,))
    meanings = [f"{word}: {title_of(results, results.definitions.measure(path))}." for path, word in columns.items()]
    key = f"A slice fails ({MARKS['fail']}) if it is proven bad, and blocks a pass ({MARKS['inconclusive']}) while it"
    return Section(
        "Does it hold for every group of records?", tables=[table], key=" ".join([*meanings, f"{key} looks bad."])
    )


def _path(row: dict[str, Any]) -> str:
    return f"{row['check']}.{row['measure']}"


def _by_slice(results: Results) -> dict[tuple[str, str], list[dict[str, Any]]]:
    found = defaultdict(list)
    for row in [] if results.slices is None else results.slices.to_pylist():
        if row["required"] and row["slice"] != EVERYTHING:
            found[row["slice"], row["method"]].append(row)
    return found
