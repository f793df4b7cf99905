"""A search for shortcuts, as a page."""

from auditor._render.formats.html.page import fill
from auditor._render.sections import shortcuts as said
from auditor._results.shortcuts import Search


def of_shortcuts(search: Search) -> str:
    return fill("shortcuts.html", search=search, said=said)
