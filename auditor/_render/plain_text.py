"""Keeps users' text inert."""

import re

# Control codes, the marks that reorder what follows them on the line, and what XML forbids.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def inert(text: str) -> str:
    """The text with anything that a terminal would obey written out as an escape."""
    return _ACTIVE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
