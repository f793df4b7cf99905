"""Self-contained pages: styles, scripts and data are all in the one file, and nothing is fetched."""

from functools import partial

from auditor._render import facts, findings, heads
from auditor._render.heatmaps import ONE_INPUT, Explanation, outcome
from auditor._render.html import batch, classes, examples, explanation, figures, measures, model_figures
from auditor._render.html.page import fill
from auditor._render.html.tables import Tables
from auditor._render.provenance import provenance
from auditor._render.rows import NamedReports
from auditor._render.terms import in_terms_of
from auditor._report.report import Report

MOST_BYTES = 4_900_000


def render_html(report: Report) -> str:
    tables = Tables(report)
    page = partial(
        fill,
        "report.html",
        run=report.run,
        said=findings.headline(report),
        deciding=measures.deciding(report),
        comparison=measures.comparison(report),
        checks=measures.by_check(report),
        erasure=figures.erasure_charts(tables),
        spreads=figures.spread_charts(tables),
        parts_on_model=[*filter(None, [model_figures.position_part(report), model_figures.uncertainty_part(tables)])],
        words=in_terms_of(report, "words"),
        heads=None if report.heads is None else _heads(report),
        classes=classes.by_class(tables),
        facts=[*facts.audited_facts(report), *provenance(report)],
        limits=facts.limits(report, private=True),
    )
    rest = len(page(examples=examples.page_data(tables, room=0)).encode())
    return page(examples=examples.page_data(tables, room=MOST_BYTES - rest))


def notebook_html(report: Report) -> str:
    """The page in a frame of its own, so that its styles and scripts cannot reach the notebook."""
    return fill("notebook.html", said=findings.headline(report), page=render_html(report))


def render_batch_html(entries: NamedReports) -> str:
    """Each entry is a checkpoint's name, with its report or the error that stopped its audit."""
    return fill("batch.html", **batch.overview(entries))


def render_explanation_html(shown: Explanation) -> str:
    return fill(
        "explain.html",
        shown=shown,
        outcome=outcome(shown),
        caution=ONE_INPUT.split("`"),
        data=explanation.page_data(shown),
    )


def _heads(report: Report) -> dict[str, object]:
    return {"title": heads.TITLE, "findings": heads.head_findings(report), "maps": figures.head_maps(report)}
