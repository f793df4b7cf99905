"""Reads `--cutoff CLASS=P`: the probability above which a class is what the model serves."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator

TAKES = "a class and a probability between 0 and 1, such as spam=0.2"
_ONE = re.compile(r"(.+?)=([^,=]+)(?:,|$)", re.DOTALL)


def cutoffs_in(given: Any) -> dict[str, float]:
    """From "a=0.2,b=0.4", a list of such, or a mapping."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        texts = [str(item) for item in given] if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        if any(len(str(text)) > 10_000 or not re.search(r".=[^,=]+$", str(text)) for text in texts):
            raise ValueError("it is not CLASS=P")
        pairs = [pair for text in texts for pair in _ONE.findall(text)]
    cutoffs = {str(name).strip(): float(str(probability)) for name, probability in pairs}
    if len(cutoffs) < len(pairs) or not cutoffs or not all(0 < probability < 1 for probability in cutoffs.values()):
        raise ValueError("each class takes one probability")
    return cutoffs


def _spelled(given: Any) -> tuple[str, ...]:
    return tuple(f"{name}={probability!r}" for name, probability in sorted(cutoffs_in(given).items()))


Cutoffs = Annotated[tuple[str, ...], BeforeValidator(_spelled)]
