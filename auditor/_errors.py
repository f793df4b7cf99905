"""The one error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class AuditError(Exception):
    """Bad input or usage. The message names the cause and the remedy."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> AuditError:
    choices = list(known)
    nearest = get_close_matches(name.lower(), choices, n=1, cutoff=0.5)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return AuditError(f"Unknown {kind} '{name}'.{hint} Choose from: {', '.join(choices)}.")


def brief(error: BaseException) -> str:
    """Another library's exception, short enough to quote in a message."""
    text = " ".join(str(error).split())
    return f"{type(error).__name__}: {text[:300]}{'...' if len(text) > 300 else ''}"
