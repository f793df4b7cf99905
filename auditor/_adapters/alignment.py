"""Finds where in a text the tokens of a user's own tokenizer came from."""

import unicodedata
from collections.abc import Callable, Sequence
from numbers import Integral

from auditor._adapters.encoders import Span
from auditor._errors import AuditError, brief


def located(tokenizer: Callable[[str], Sequence[str]]) -> Callable[[str], list[tuple[str, Span | None]]]:
    """Adds offsets to a tokenizer that gives only strings, and may change their case or drop some."""

    def tokens_of(text: str) -> list[str]:
        try:
            tokens = list(tokenizer(text))
        except Exception as error:
            raise AuditError(f"The tokenizer failed on {text[:60]!r} ({brief(error)}). Fix it.") from error
        if any(isinstance(token, Integral) for token in tokens):
            raise AuditError(
                "The tokenizer returns ids, so the words are unknown. "
                "Let it return strings, and pass the mapping to ids as `vocab=`."
            )
        return [str(token) for token in tokens]

    try:
        special = {token for token in tokens_of("") if token}
    except AuditError:
        special = set()

    def split(text: str) -> list[tuple[str, Span | None]]:
        tokens = tokens_of(text)
        first, last = 0, len(tokens)
        while first < last and tokens[first] in special:
            first += 1
        while first < last and tokens[last - 1] in special:
            last -= 1
        spans = [None] * first + _align(text, tokens[first:last]) + [None] * (len(tokens) - last)
        return list(zip(tokens, spans, strict=True))

    return split


def _fold(character: str) -> str:
    decomposed = unicodedata.normalize("NFKD", character.casefold())
    return "".join(part for part in decomposed if not unicodedata.combining(part))


def _align(text: str, tokens: list[str]) -> list[Span]:
    folded_parts = [_fold(character) for character in text]
    folded = "".join(folded_parts)
    origin = [place for place, part in enumerate(folded_parts) for _ in part] + [len(text)]
    spans: list[Span | None] = []
    cursor = 0
    for token in tokens:
        wanted = "".join(map(_fold, token))
        at = _find_token(folded, wanted, cursor)
        if at < 0:
            spans.append(None)
            continue
        cursor = at + len(wanted)
        spans.append((origin[at], max(origin[cursor - 1] + 1, origin[cursor])))
    return _fill_gaps(text, spans)


def _find_token(folded: str, wanted: str, cursor: int) -> int:
    """Right at the cursor, or at the start of one of the next words: never inside a dropped word."""
    at = folded.find(wanted, cursor, cursor + len(wanted) + 200) if wanted else -1
    while at > cursor and folded[at - 1].isalnum() and folded[at].isalnum() and folded[at].isascii():
        at = folded.find(wanted, at + 1, cursor + len(wanted) + 200)
    return at


def _fill_gaps(text: str, spans: list[Span | None]) -> list[Span]:
    """A token that was rewritten ("<num>", a lemma) takes the next word between its located neighbours."""
    filled: list[Span] = []
    for number, span in enumerate(spans):
        if span is None:
            start = filled[-1][1] if filled else 0
            end = next((later[0] for later in spans[number:] if later), len(text))
            gap = text[start:end]
            start += len(gap) - len(gap.lstrip())
            span = (start, start + len(next(iter(gap.split(maxsplit=1)), "")))
        filled.append(span)
    return filled
