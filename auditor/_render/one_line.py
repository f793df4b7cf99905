"""A file's name, safe to print among other lines."""

from auditor._render.plain_text import inert


def one_line(name: str) -> str:
    return inert(name).replace("\n", "\\n").replace("\t", "\\t")
