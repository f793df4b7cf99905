"""Self-contained pages: styles, scripts and data are all in the one file, and nothing is fetched."""

from auditor._render.formats.html.explanation import page_data
from auditor._render.formats.html.page import compact_json, fill
from auditor._render.heatmaps import ONE_INPUT, Explanation, outcome
from auditor._render.sections.audit import Account
from auditor._render.sections.batch import Batch
from auditor._results.results import Results

MOST_BYTES = 4_900_000


def of_audit(account: Account) -> str:
    """With as many examples as fit."""
    examples, items = account.examples, []
    size = len(fill("report.html", account=account, examples=examples.with_only([])).encode())
    for item in examples.worst_first():
        size += len(compact_json(item).encode()) + 1
        if size > MOST_BYTES:
            break
        items.append(item)
    return fill("report.html", account=account, examples=examples.with_only(items))


def of_batch(batch: Batch) -> str:
    return fill("batch.html", batch=batch)


def of_explanation(shown: Explanation) -> str:
    return fill(
        "explain.html", shown=shown, outcome=outcome(shown), caution=ONE_INPUT.split("`"), data=page_data(shown)
    )


def notebook_html(results: Results) -> str:
    """The page in a frame of its own, so that its styles and scripts cannot reach the notebook."""
    account = Account(results)
    return fill("notebook.html", said=account.overview.headline, page=of_audit(account))
