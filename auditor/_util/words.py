"""Where the words of a text are, in any script."""

import regex

# Scripts written without spaces give one unit per character: there is no dictionary here to do better.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTERS = rf"(?:[[\p{{L}}\p{{N}}]--[{_UNSPACED}]][\p{{M}}\u200c\u200d]*)+"
_WORD = regex.compile(rf"{_LETTERS}(?:['’]{_LETTERS})*|(?!\s)\X", regex.VERSION1)


def word_spans(text: str) -> list[tuple[int, int]]:
    """Character offsets of each word, punctuation mark and emoji."""
    return [match.span() for match in _WORD.finditer(text)]
