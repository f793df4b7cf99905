"""Finds where in a text the tokens of a user's own tokenizer came from."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from numbers import Integral

from auditor._models.inputs.encoders import Span
from auditor._util.errors import AuditError, brief, kind_and_place
from auditor._util.failures import TOKENIZER, ModelFailed
from auditor._util.words import word_spans

_LETTER = re.compile(r"[0-9A-Za-z\u00c0-\u052f]")  # of the scripts that put spaces between words
_LONGEST_GAP = 200  # characters that a tokenizer may drop between two tokens


def located(tokenizer: Callable[[str], Sequence[str]]) -> Callable[[str], list[tuple[str, Span | None]]]:
    """Adds offsets to a tokenizer that gives only strings, and may change their case or drop some."""

    def tokens_of(text: str) -> list[str]:
        try:
            tokens = list(tokenizer(text))
        except Exception as error:
            message = f"The tokenizer failed ({kind_and_place(error)}). Fix it."
            raise ModelFailed(message, TOKENIZER, quote=f"{brief(error)}, on {text[:60]!r}") from None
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
    spans = _search(text, tokens)
    # Where there is one token to a word, that says more than a search for stems or rewritten words.
    for words in ([match.span() for match in re.finditer(r"\S+", text)], word_spans(text)):
        if len(words) == len(tokens):
            pairs = zip(words, tokens, strict=True)
            if None in spans or all(text[start:end].lower().startswith(token.lower()) for (start, end), token in pairs):
                return words
    filled = _fill_gaps(text, spans)
    # A stem stands for its whole word.
    limits = [start for start, _ in filled[1:]] + [len(text)]
    return [(start, _word_end(text, end, limit)) for (start, end), limit in zip(filled, limits, strict=False)]


def _word_end(text: str, end: int, limit: int) -> int:
    while 0 < end < limit and _LETTER.match(text, end - 1) and _LETTER.match(text, end):
        end += 1
    return end


def _search(text: str, tokens: list[str]) -> list[Span | None]:
    folded_parts = [_fold(character) for character in text]
    folded = "".join(folded_parts)
    origin = [place for place, part in enumerate(folded_parts) for _ in part] + [len(text)]
    spans: list[Span | None] = []
    cursor = 0
    for token in tokens:
        wanted = "".join(map(_fold, token))
        at = _find_token(folded, wanted, cursor)
        if at < 0 or (spans and spans[-1] and origin[at] < spans[-1][1]):
            spans.append(None)
            continue
        cursor = at + len(wanted)
        spans.append((origin[at], max(origin[cursor - 1] + 1, origin[cursor])))
    return spans


def _find_token(folded: str, wanted: str, cursor: int) -> int:
    """Right at the cursor, or as one of the next few words: never as part of a word that was dropped."""
    reach = cursor + len(wanted) + _LONGEST_GAP
    at = folded.find(wanted, cursor, reach) if wanted else -1
    while at >= 0 and _LETTER.search(folded, cursor, at) and not _is_whole_word(folded, at, at + len(wanted)):
        at = folded.find(wanted, at + 1, reach)
    return at


def _is_whole_word(text: str, start: int, end: int) -> bool:
    return not any(_LETTER.match(text, edge - 1) and _LETTER.match(text, edge) for edge in (start, end))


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
