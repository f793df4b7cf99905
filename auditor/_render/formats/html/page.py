"""Fills the templates. Whatever goes into one is escaped and made inert."""

import json
from functools import cache
from importlib import resources
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from auditor._render.formats.html.charts import bar, drawn
from auditor._render.formats.html.evidence import excerpt
from auditor._render.plain_text import inert
from auditor._render.sections.phrases import needs


def fill(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def compact_json(data: Any) -> str:
    """Safe inside a script element: with no `<`, it can neither end the element nor open a comment."""
    text = json.dumps(_inert_throughout(data), ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return text.replace("<", r"\u003c")


def figure(value: float | None) -> str:
    """Two decimals, and more for a value that those would show as zero."""
    if value is None:
        return "–"
    if 0 < abs(value) < 0.0005:
        return "<0.001" if value > 0 else "0.00"
    return f"{value:.{3 if 0 < abs(value) < 0.01 else 2}f}".replace("-", "−")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    environment.globals |= {"asset": _asset, "needs": needs}
    environment.filters |= {"figure": figure, "drawn": drawn, "bar": bar, "excerpt": excerpt}
    environment.filters |= {"with_code": _with_code, "script_json": lambda data: Markup(compact_json(data))}
    return environment


def _with_code(sentence: str) -> Markup:
    """What stands between backticks is set as code."""
    parts = inert(sentence).split("`")
    return Markup().join(Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts))


def _asset(name: str) -> Markup:
    return Markup((resources.files(__package__) / "static" / name).read_text(encoding="utf-8"))


def _printable(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.1f}".removesuffix(".0")  # coordinates; measured values go through `figure`
    return inert(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _inert_throughout(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _inert_throughout(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_inert_throughout(value) for value in data]
    return inert(data) if isinstance(data, str) else data
