"""The reports' own sentences speak of words. For a time series they must speak of cells."""

import re

from auditor._report.report import Report

_FOR_SERIES = {"words": "cells", "Words": "Cells", "word": "cell", "texts": "series", "tokens": "steps"}


def is_series(report: Report) -> bool:
    return "variables" in report.run["model"]


def in_terms_of(report: Report, sentence: str) -> str:
    """The sentence must hold none of the user's text."""
    if not is_series(report):
        return sentence
    return re.sub(r"\w+", lambda word: _FOR_SERIES.get(word[0], word[0]), sentence)
