"""Self-contained pages: styles, scripts and data are all in the one file, and nothing is fetched."""

from functools import partial

from auditor._config.definitions import MethodInfo
from auditor._render.formats.html.explanation import page_data
from auditor._render.formats.html.glossary import Entry, glossary, method_entry
from auditor._render.formats.html.page import compact_json, fill
from auditor._render.heatmaps import ONE_INPUT, Explanation, outcome
from auditor._render.sections.audit import Account
from auditor._render.sections.batch import Batch
from auditor._render.sections.batch_choice import interval, level
from auditor._render.sections.facts import in_brief
from auditor._render.sections.invariance import invariance_section
from auditor._render.sections.titles import title
from auditor._results.results import Results
from auditor._results.summary import Result

MOST_BYTES = 4_900_000
MOST_BYTES_OF_BATCH = 20_000_000  # for its reports' examples; the rest of each report is always there


def of_audit(account: Account) -> str:
    return _report(account, MOST_BYTES)


def within_batch(account: Account, reports: int) -> str:
    """A batch's page holds its reports' pages, so that its links work wherever it is sent."""
    return _report(account, min(MOST_BYTES, MOST_BYTES_OF_BATCH // reports))


def _report(account: Account, most_bytes: int) -> str:
    """With as many examples as fit."""
    examples, items, info = account.examples, [], account.results.info
    entries = glossary(account.overview.rows, info.definitions, info.terms.nouns)
    said: dict[str, object] = {
        "nouns": info.terms.nouns,
        "in_brief": in_brief(account.results),
        "beyond": _beyond_the_columns(account),
    }
    said["edits"] = invariance_section(account.results)
    page = partial(fill, "report.html", account=account, glossary=entries, **said)
    size = len(page(examples=examples.with_only([])).encode())
    for item in examples.worst_first():
        size += len(compact_json(item).encode()) + 1
        if size > most_bytes:
            break
        items.append(item)
    return page(examples=examples.with_only(items))


def _beyond_the_columns(account: Account) -> dict[str, list[tuple[str, Result]]]:
    """By method: the results that give it its verdict, where no column in the table of methods does."""
    results, found = account.results, {}
    for line in (each for each in account.comparison.lines if not each.skipped):
        gating = results.judge.results_if_required(results.judged, line.method)
        verdicts = {"fail": ("fail",), "inconclusive": ("inconclusive", "skipped")}.get(line.verdict, ())
        has_figures = any(row.result.n for row in line.figures.values())
        causes = [each for each in gating if (each.verdict in verdicts if has_figures else each.n)]
        if not any(each.path in account.comparison.columns and each.n for each in causes):
            found[line.method] = [(title(results, each), each) for each in causes]
    return found


def of_batch(batch: Batch) -> str:
    entries: dict[str, Entry] = {}
    for each in batch.audited:
        entries |= glossary(each.overview.rows, each.definitions, each.nouns)
    return fill("batch.html", batch=batch, glossary=entries, level=level, interval=interval)


def of_explanation(shown: Explanation) -> str:
    entries = {
        each.method: method_entry(MethodInfo(each.method, signed=each.signed), f"{shown.unit}s")
        for each in shown.heatmaps
    }
    said = {"outcome": outcome(shown), "caution": ONE_INPUT, "glossary": entries}
    return fill("explain.html", shown=shown, data=page_data(shown), **said)


def notebook_html(results: Results) -> str:
    """The page in a frame of its own, so that its styles and scripts cannot reach the notebook."""
    account = Account(results)
    return fill("notebook.html", said=account.overview.headline, page=of_audit(account))
