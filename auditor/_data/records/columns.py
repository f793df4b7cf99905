"""Decides which columns hold the text, its pair and the label: by name, and failing that by content."""

import re
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from typing import Any

from auditor._data import names
from auditor._data.formats.table import Row, Table, numbered
from auditor._data.literals import literal_in
from auditor._data.names import plain_name
from auditor._data.profile import MOST_CLASSES, Profile, is_number, profiles_of
from auditor._data.records.record import Fields
from auditor._util.errors import AuditError

NO_LABEL = "none"
Profiles = Callable[[], dict[str, Profile]]  # costs a pass over the file, so it is called only if names fail


class UnclearColumns(AuditError):
    """Several columns could have one role."""


def choose_fields(table: Table, wanted: Fields, notes: list[str], reserved: Collection[str] = ()) -> Fields:
    free = [column for column in table.columns if column not in reserved]
    profiles = cache(lambda: profiles_of(table.rows(), table.columns))
    text, pair = resolve(table, wanted.text, "text"), resolve(table, wanted.pair, "pair")
    unlabelled = wanted.label == NO_LABEL and NO_LABEL not in table.columns
    label = None if unlabelled else resolve(table, wanted.label, "label")
    given = [column for column in (text, pair, label) if column is not None]
    if len(set(given)) < len(given):
        raise AuditError(
            "One column is named for two roles. Give --text-field, --pair-field and --label-field their own."
        )
    if text is None:
        text, pair = _find_texts(table, [c for c in free if c != label], pair, profiles)
    if label is None and not unlabelled:
        label = _find_label(table, [c for c in free if c not in (text, pair)], text, profiles, notes)
    table.require([text, pair, label])
    return Fields(text, pair, label)


def named(columns: Sequence[str], spellings: Collection[str]) -> list[str]:
    return [column for column in columns if plain_name(column) in spellings]


def all_named(columns: Sequence[str], by_precedence: Sequence[str]) -> list[str]:
    return [column for name in by_precedence for column in named(columns, [name])]


def first_named(columns: Sequence[str], by_precedence: Sequence[str]) -> str | None:
    return next(iter(all_named(columns, by_precedence)), None)


def named_pairs(columns: Sequence[str]) -> list[tuple[str, str]]:
    plain: dict[str, list[str]] = {}
    for column in columns:
        plain.setdefault(plain_name(column), []).append(column)
    return [(a, b) for first, second in names.PAIRS for a in plain.get(first, ()) for b in plain.get(second, ())]


def resolve(table: Table, wanted: str | None, role: str) -> str | None:
    return None if wanted is None else find_column(table, wanted, f"Give --{role}-field one of these, or its number")


def find_column(table: Table, wanted: str, remedy: str) -> str:
    """By its name, its number, a name spelled alike, or a path into it."""
    if wanted in table.columns:
        return wanted
    if wanted.isdecimal() and len(wanted) < 9 and 1 <= int(wanted) <= len(table.columns):
        return table.columns[int(wanted) - 1]
    if len(alike := named(table.columns, [plain_name(wanted)])) == 1:
        return alike[0]
    if shown := [column for index, column in enumerate(table.columns) if wanted == numbered(index)]:
        return shown[0]
    path = re.sub(r"\[(\d+)\]", r".\1", wanted)
    if "." in path and (outer := outermost(table, path)) in table.columns:
        if any(cell_at(row, path) is not None for row in table.rows_with([outer])):
            return path
        raise AuditError(
            f"{table.name} has no column '{wanted}': no record has that path inside '{outer}'. A path names every "
            f"key, and every place in a list from 0, as in {outer}.0.value. {remedy}: {_listed(table, table.columns)}.",
            quote=_private_names(table, table.columns),
        )
    raise AuditError(
        f"{table.name} has no column '{wanted}'. {remedy}: {_listed(table, table.columns)}.",
        quote=_private_names(table, table.columns),
    )


def outermost(table: Table, path: str) -> str:
    return path if path in table.columns else path.partition(".")[0]


def cell_at(row: Row, path: str) -> Any:
    """In a column, or at a path such as `review.body` or `annotations.0.label`."""
    if path in row or "." not in path:
        return row.get(path)
    value: Any = row
    for key in path.split("."):
        value = literal_in(value)
        if isinstance(value, list):
            value = value[int(key)] if key.isdecimal() and len(key) < 9 and int(key) < len(value) else None
        else:
            value = value.get(key) if isinstance(value, Mapping) else None
    return value


def _listed(table: Table, columns: Sequence[str]) -> str:
    return ", ".join(table.shown(column)[:40] for column in columns[:20]) + (", ..." if len(columns) > 20 else "")


def _private_names(table: Table, columns: Sequence[str]) -> str | None:
    private = [column for column in columns[:20] if column in table.private]
    return "; ".join(f"{table.shown(column)}: {column[:40]}" for column in private) or None


def _option(table: Table, role: str, column: str) -> str:
    return f"--{role}-field {option_value(table, column)}"


def option_value(table: Table, column: str) -> str:
    """How to name a column on the command line."""
    index = table.columns.index(column)
    if table.shown(column) != numbered(index) and not column.startswith("-"):
        return shlex.quote(column)
    return shlex.quote(numbered(index)) if str(index + 1) in table.columns else str(index + 1)


def _find_texts(table: Table, columns: list[str], pair: str | None, profiles: Profiles) -> tuple[str, str | None]:
    pairs = named_pairs(columns)
    if pair is not None:
        partners = [a if b == pair else b for a, b in pairs if pair in (a, b)]
        return (partners[0] if partners else _find_text(table, [c for c in columns if c != pair], profiles)), pair
    # Beside a column called "text", a "pair" or a "question" may be a mere code.
    pairs = [both for both in pairs if not named(both, names.TEXT) or all(profiles()[c].has_phrases for c in both)]
    # An answer that is a class, such as yes or no, is the label.
    if pairs and plain_name(pairs[0][1]) == "answer":
        answers = profiles()[pairs[0][1]]
        pairs = [] if answers.repeats and not answers.has_phrases else pairs
    if not pairs:
        return _find_text(table, columns, profiles), None
    first = pairs[0]
    spelled = [plain_name(column) for column in first]
    rivals = [c for other in pairs if not set(other) & set(first) for c in other]
    rivals += [c for c in named(columns, {*names.TEXT, *spelled}) if c not in first]
    if rivals:
        raise several_texts(table, list(dict.fromkeys([*first, *rivals])))
    return first


def _find_text(table: Table, columns: list[str], profiles: Profiles) -> str:
    if len(exact := named(columns, names.TEXT)) > 1:
        raise several_texts(table, exact)
    if exact or (len(columns) == len(table.columns) == 1 and plain_name(columns[0]) in {"line", *names.LIKELY_TEXT}):
        return (exact or columns)[0]
    table.require(named(columns, names.LIKELY_TEXT | names.TOKENS))  # it would look empty, and another would be read
    found = profiles()
    labels = named(columns, names.LABELS[0])
    columns = [column for column in columns if column not in labels and not column.endswith("rationale")]
    phrases = [column for column in columns if found[column].has_phrases]
    tokens = named(phrases, names.TOKENS | names.LIKELY_TEXT)
    if tokens:  # the other lists hold the tokens' tags
        phrases = [column for column in phrases if column in tokens or not found[column].lists]
    prose = [column for column in phrases if found[column].is_prose] or phrases
    prose = [column for column in prose if not found[column].repeats] or prose
    main = [column for column in prose if plain_name(column) not in names.BESIDE_TEXT]
    prose = main or named(prose, names.TOKENS) or prose
    likely = named(phrases, names.LIKELY_TEXT)
    if len(likely) == 1 and all(found[column].words <= found[likely[0]].words for column in prose):
        return likely[0]
    candidates = [column for column in columns if column in prose or column in likely]
    if len(candidates) > 1:
        raise several_texts(table, candidates)
    if candidates := candidates or named(columns, names.LIKELY_TEXT | names.TOKENS):
        return candidates[0]
    table.require(columns)
    raise AuditError(
        f"{table.name} has no usable text: no column holds sentences ({_listed(table, table.columns)}). "
        "Name the text with --text-field; for a nested field, write outer.inner. "
        "If each row is one word, save a record for each sentence, with the list 'tokens'. "
        "Time series need a column 'series', or the columns 'id' and 'step'.",
        quote=_private_names(table, table.columns),
    )


def several_texts(table: Table, columns: list[str]) -> AuditError:
    first, second = (_option(table, "text", column) for column in columns[:2])
    return UnclearColumns(
        f"{table.name} has several columns that could be the text ({_listed(table, columns)}). "
        f"Choose one, as in {first} or {second}; or a pair, as in {first} {_option(table, 'pair', columns[1])}.",
        quote=_private_names(table, columns),
    )


def _find_label(table: Table, columns: list[str], text: str, profiles: Profiles, notes: list[str]) -> str | None:
    for rank, spellings in enumerate(names.LABELS):
        candidates = named(columns, spellings)
        if len(candidates) > 1 and rank:
            candidates = [column for column in candidates if profiles()[column].repeats] or candidates
        if len(candidates) > 1:
            raise several_labels(table, candidates, profiles())
        if candidates:
            return candidates[0]
    columns = [c for c in columns if plain_name(c) not in names.NEVER_LABEL and not c.endswith("rationale")]
    if not columns:
        return None
    found, headless = profiles(), text.startswith("column ")
    terse = [c for c in columns if not found[c].is_prose and found[c].filled > found[c].rows / 2]
    candidates = [column for column in terse if found[column].repeats and len(found[column].values) > 1]
    if not candidates and len(terse) == 1 and (headless or len(table.columns) == 2):
        # One class, or nearly as many as records. Numbers that never repeat are ids.
        only = found[terse[0]]
        is_id = len(only.values) == only.filled > 2 and all(map(is_number, only.values))
        candidates = [] if is_id or len(only.values) > MOST_CLASSES else terse
    hinted = [c for c in candidates if any(word in plain_name(c) for word in ("label", "sentiment", "class"))]
    candidates = hinted or candidates
    if len(candidates) > 1 and (hinted or plain_name(text) not in names.KNOWN):
        raise several_labels(table, candidates, found)
    if len(candidates) > 1:
        notes.append(
            f"No label was read. If one of these is the label, give it to --label-field: {_listed(table, candidates)}."
        )
        return None
    if candidates and not headless:
        taken = table.shown(candidates[0])
        notes.append(f"'{taken}' was taken for the label by its values. If it is not, set --label-field.")
    return candidates[0] if candidates else None


def several_labels(table: Table, columns: list[str], profiles: dict[str, Profile]) -> AuditError:
    def described(column: str) -> str:
        values = sorted(profiles[column].values)
        shown = ", ".join(f"'{value[:20]}'" for value in values[:3]) + (", ..." if len(values) > 3 else "")
        return f"{column[:40]}: {shown or 'empty'}"

    fewest_first = sorted(columns, key=lambda column: len(profiles[column].values))[:6]
    return UnclearColumns(
        f"{table.name} has several columns that could be the label. Choose one: "
        f"{'; '.join(_option(table, 'label', column) for column in fewest_first)}; or --label-field {NO_LABEL}.",
        quote="; ".join(map(described, fewest_first)),
    )
