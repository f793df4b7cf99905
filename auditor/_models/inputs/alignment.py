"""Finds where in a text the tokens of a user's own tokenizer came from."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from numbers import Integral

from auditor._models.inputs.encoders import Span
from auditor._util.errors import AuditError, brief, kind_and_place
from auditor._util.failures import TOKENIZER, ModelFailed
from auditor._util.words import word_spans

_LETTER = re.compile(r"[0-9A-Za-z\u00c0-\u052f]")  # of the scripts that put spaces between words
_LONGEST_GAP = 200  # characters that a tokenizer may drop between two tokens
_LONGEST_SEARCH = 5000  # after a run of tokens that were not found
_LOOK_AHEAD = 3  # tokens
_PIECE_MARKS = "#@\u2581\u0120"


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

    @lru_cache(maxsize=100_000)
    def alone(word: str) -> list[str]:
        with suppress(AuditError):
            return [token for token in tokens_of(word) if token not in special]
        return []

    def split(text: str) -> list[tuple[str, Span | None]]:
        tokens = tokens_of(text)
        first, last = 0, len(tokens)
        while first < last and tokens[first] in special:
            first += 1
        while first < last and tokens[last - 1] in special:
            last -= 1
        spans = [None] * first + _align(text, tokens[first:last], alone) + [None] * (len(tokens) - last)
        return list(zip(tokens, spans, strict=True))

    return split


def covering(text: str, pieces: list[str], alone: Callable[[str], list[str]]) -> list[Span]:
    """Where each piece of a subword tokenizer lies. One that cannot be found covers all that it may have come from."""
    chunks = [(match.start(), match[0], alone(match[0])) for match in re.finditer(r"\S+", text)]
    # Most tokenizers never look across a space. If this one has not, each piece is known to be of its chunk.
    if [piece for _, _, own in chunks for piece in own] != pieces:
        return _covering(text, pieces)
    return [(at + start, at + end) for at, chunk, own in chunks for start, end in _covering(chunk, own)]


def _covering(text: str, pieces: list[str]) -> list[Span]:
    if len(pieces) == 1:
        return [(0, len(text))]
    found, spans = _search(text, [piece.removesuffix("</w>") for piece in pieces]), list[Span]()
    for is_missing, run in groupby(found, lambda span: span is None):
        own = list(run)
        if is_missing:
            following = found[after] if (after := len(spans) + len(own)) < len(found) else None
            start, end = spans[-1][1] if spans else 0, following[0] if following else len(text)
            own = [spans[-1] if start == len(text) and spans else (start, end)] * len(own)
        spans += filter(None, own)
    return spans


def _fold(character: str) -> str:
    decomposed = unicodedata.normalize("NFKD", character.casefold())
    return "".join(part for part in decomposed if not unicodedata.combining(part))


def _align(text: str, tokens: list[str], alone: Callable[[str], list[str]]) -> list[Span]:
    """Never by counting: as many tokens as words can come of one word dropped and another split."""
    found, spans, done = _search(text, tokens), list[Span](), 0
    # A stem stands for its whole word, up to the next token.
    for number, (span, following) in enumerate(zip(found, [*found[1:], None], strict=False)):
        if span:
            found[number] = span[0], _word_end(text, span[1], following[0] if following else len(text))
    for is_missing, run in groupby(found, lambda span: span is None):
        done += (count := len(own := list(run)))
        if is_missing:
            following = found[done] if done < len(found) else None
            gap = spans[-1][1] if spans else 0, following[0] if following else len(text)
            own = [*_in_gap(text, gap, tokens[done - count : done], alone)]
        spans += filter(None, own)
    return spans


def _in_gap(text: str, gap: Span, tokens: list[str], alone: Callable[[str], list[str]]) -> list[Span]:
    """Tokens that were rewritten ("<num>", a lemma) belong to the words that give them when tokenized alone."""
    start, end = gap
    chunks = [match.span() for match in re.compile(r"\S+").finditer(text, start, end)]
    if len(chunks) == len(tokens) == 1:
        return chunks
    spans: list[Span] = []
    for first, last in chunks:
        inner = [(first + a, first + b) for a, b in word_spans(text[first:last])]
        for a, b in [(first, last)] if len(alone(text[first:last])) < 2 else inner:
            if (own := alone(text[a:b])) and own == tokens[len(spans) : len(spans) + len(own)]:
                spans += [(a, b)] + [(b, b)] * (len(own) - 1)
    return spans if len(spans) == len(tokens) else [(start, start)] * len(tokens)


def _word_end(text: str, end: int, limit: int) -> int:
    while 0 < end < limit and _LETTER.match(text, end - 1) and _LETTER.match(text, end):
        end += 1
    return end


def _search(text: str, tokens: list[str]) -> list[Span | None]:
    folded_parts = [_fold(character) for character in text]
    folded = "".join(folded_parts)
    origin = [place for place, part in enumerate(folded_parts) for _ in part] + [len(text)]
    spans: list[Span | None] = []
    wanted = ["".join(map(_fold, token)) for token in tokens]
    bare = ["".join(map(_fold, token.strip(_PIECE_MARKS) or token)) for token in tokens]
    cursor = missed = 0
    for number, token in enumerate(wanted):
        later = bare[number + 1 : number + 1 + _LOOK_AHEAD]
        reach = cursor + len(token) + min(_LONGEST_GAP * (missed + 1), _LONGEST_SEARCH)
        if (at := _find_token(folded, token, cursor, reach, later)) < 0 and bare[number] != token:
            at = _find_token(folded, token := bare[number], cursor, reach, later)
        if at < 0 or (spans and spans[-1] and origin[at] < spans[-1][1]):
            spans.append(None)
            missed += 1
            continue
        cursor, missed = at + len(token), 0
        spans.append((origin[at], max(origin[cursor - 1] + 1, origin[cursor])))
    return spans


def _find_token(folded: str, wanted: str, cursor: int, reach: int, later: list[str]) -> int:
    """A whole word, or else a stem; never inside a word that was dropped, nor past where the next tokens are."""
    stem = -1
    at = folded.find(wanted, cursor, reach) if wanted else -1
    while at >= 0:
        skips = _LETTER.search(folded, cursor, at)
        if skips and any(_starts_a_word(folded, each, cursor, at) for each in later):
            break
        if not (skips and _is_inside_word(folded, at)):
            end = at + len(wanted)
            if not _is_inside_word(folded, end) or (later and later[0] and folded.startswith(later[0], end)):
                return at
            if stem < 0 and (not skips or len(wanted) > 2):
                stem = at
        at = folded.find(wanted, at + 1, reach)
    return stem


def _starts_a_word(text: str, token: str, start: int, end: int) -> bool:
    """A very short token must be the whole word."""
    at = text.find(token, start, end) if _LETTER.match(token) else -1
    while at >= 0 and (_is_inside_word(text, at) or (len(token) < 3 and _is_inside_word(text, at + len(token)))):
        at = text.find(token, at + 1, end)
    return at >= 0


def _is_inside_word(text: str, edge: int) -> bool:
    return bool(edge and _LETTER.match(text, edge - 1) and _LETTER.match(text, edge))
