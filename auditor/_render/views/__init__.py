"""All that is particular to showing one kind of input, in one file for each kind."""

from auditor._render.views.series import SeriesView
from auditor._render.views.sources import SourcesView
from auditor._render.views.text import TextView
from auditor._render.views.view import View as View
from auditor._results.run import Run
from auditor._util.errors import AuditError

_VIEWS: dict[str, type[View]] = {"text": TextView, "series": SeriesView, "sources": SourcesView}


def view_of(info: Run) -> View:
    kind = info.terms.nouns.kind
    if kind not in _VIEWS:
        raise AuditError(f"This auditor cannot show a report on inputs of the kind {kind!r}. Upgrade the auditor.")
    return _VIEWS[kind](info)
