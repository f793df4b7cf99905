"""Lists and dicts that a CSV file or a sheet holds as text: as JSON, or as Python or NumPy prints them."""

import ast
import json
import re
from typing import Any

_LONGEST = 100_000  # characters; Python's own parser needs far more memory than its input
_TOKEN = re.compile(
    r"""(?P<string>[bu]?(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"))"""
    r"|(?P<wrapper>(?:array|np\.\w+)(?=\()|,\s*dtype=[^)]*)"
    r"|[][(){},:]|[^][(){},:\s]+"
)


def literal_in(value: Any) -> Any:
    """Anything else comes back unchanged."""
    if not isinstance(value, str) or not (text := value.strip()).startswith(("[", "{")) or len(text) > _LONGEST:
        return value
    for parse in (json.loads, _printed):
        try:
            parsed = parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        return parsed if isinstance(parsed, list | dict) else value
    return value


def _printed(text: str) -> Any:
    """NumPy leaves out the commas. Without them, Python would join two strings, and subtract in [1 -1]."""
    parts: list[str] = []
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token == "...":
            raise ValueError("items were left out in printing")
        if not match["wrapper"]:
            if parts and parts[-1] not in ("[", "(", "{", ",", ":") and token not in ("]", ")", "}", ",", ":"):
                parts.append(",")
            parts.append("None" if token == "nan" else token)
    return ast.literal_eval("".join(parts))
