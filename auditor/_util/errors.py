"""The one error that users are meant to see."""

import re
import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

_LONGEST_MESSAGE, _KEPT = 900, 320
_LONGEST_NAME, _MOST_BREAKS = 80, 3
_LONG_WORD = re.compile(r"(?<!\S)\S{300,}")


class AuditError(Exception):
    """Bad input or usage. The message names the cause and the remedy.

    Messages end up in logs and comments, so they hold no cell of the data. What the data says at that
    place goes in `quote`, which only a terminal shows.
    """

    def __init__(self, message: str, *, quote: str | None = None, code_to_copy: str | None = None) -> None:
        super().__init__(shortened(message) + (f"\n\n{code_to_copy}" if code_to_copy else ""))
        self.quote = quote


def shortened(message: str) -> str:
    """An argument can be of any length. A message starts with the cause and ends with the remedy, so those stay."""
    message = _LONG_WORD.sub(lambda word: f"{word[0][: _KEPT // 4]}...{word[0][-_KEPT // 4 :]}", message)
    if len(message) > _LONGEST_MESSAGE:
        message = f"{message[:_KEPT]} ... {message[-_KEPT:]}"
    return message.replace("\n", r"\n") if message.count("\n") > _MOST_BREAKS else message


def unknown_name(kind: str, name: str, known: Iterable[str]) -> AuditError:
    choices, name = list(known), name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}..."
    nearest = get_close_matches(name.lower(), choices, n=1, cutoff=0.5)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return AuditError(f"Unknown {kind} '{name}'.{hint} Choose from: {', '.join(choices)}.")


def brief(error: BaseException) -> str:
    """Another library's exception, short enough for a message. If it may hold the data, use it as a `quote`."""
    text = " ".join(str(error).split())
    return f"{type(error).__name__}: {text[:300]}{'...' if len(text) > 300 else ''}"


def kind_and_place(error: BaseException) -> str:
    """An exception without its words, which may hold the data."""
    frames = traceback.extract_tb(error.__traceback__)
    place = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    return type(error).__name__ + place


def traceback_without_messages(error: BaseException) -> str:
    """For a log: every frame and every type of exception, but nothing that was said."""
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and link not in chain:
        chain.insert(0, link)
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
    return "\n".join(
        f"Traceback (most recent call last):\n{''.join(traceback.format_tb(each.__traceback__))}{type(each).__name__}"
        for each in chain
    )
