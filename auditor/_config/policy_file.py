"""Finds and reads the TOML that holds a policy."""

import hashlib
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from auditor._config.definitions import Definitions
from auditor._config.heatmap_names import named_files
from auditor._config.policy import Policy
from auditor._config.settings import Settings
from auditor._config.validation import from_user
from auditor._config.word_lists import read_word_list
from auditor._util.errors import AuditError
from auditor._util.paths import path_of

_IRRELEVANT = "the list of irrelevant words"
_PROJECT_FILE = "pyproject.toml"
_OUR_NAME = re.compile(rb"(?im)auditor|^\s*\[\s*tool\s*\.\s*a")


@dataclass(frozen=True)
class PolicyFile:
    name: str
    sha256: str
    table: Mapping[str, Any]

    @classmethod
    def read(cls, name: str) -> "PolicyFile":
        path = Path(name).expanduser()
        content = _read(path)
        document = _document(path, content)
        table = _own_table(document) if path.name == _PROJECT_FILE or "tool" in document else document
        if not isinstance(table, dict):
            raise AuditError(f"{name} has no [tool.auditor] table. Add one, or name another file with --policy.")
        return cls(name, hashlib.sha256(content).hexdigest(), table)

    @classmethod
    def for_audit(cls, settings: Settings) -> "PolicyFile | None":
        """`--policy`, else the project's `[tool.auditor]`."""
        name = settings.policy or _project_file()
        return cls.read(name) if name else None

    @property
    def names(self) -> list[str]:
        """Of the methods and checks that it mentions."""
        values = (self.table.get(key) for key in ("require", "checks", "thresholds"))
        listed = [[value] if isinstance(value, str) else value for value in values]
        return [str(name).partition(".")[0] for names in listed if isinstance(names, list | dict) for name in names]

    def with_cutoff(self, settings: Settings) -> Settings:
        """`--cutoff` goes before the file's."""
        try:
            stated = Settings.of({"cutoff": self.table.get("cutoff")}).cutoff
        except AuditError as error:
            raise AuditError(f"In the policy {self.name}: {str(error).removeprefix('--')}") from error
        return settings.model_copy(update={"cutoff": settings.cutoff or stated})

    def over(self, defaults: Policy, definitions: Definitions) -> Policy:
        try:
            unset = defaults.model_dump(exclude={"file", "sha256", "irrelevant_words"})
            policy = from_user(Policy, unset | dict(self.table), "key")
            # Whoever sets a threshold, and does not say otherwise, means it to gate.
            named = [] if "checks" in self.table else [definitions.measure(path).check for path in policy.thresholds]
            checks = tuple(dict.fromkeys([*policy.checks, *named]))
            policy = policy.model_copy(update={"checks": checks, "file": self.name, "sha256": self.sha256})
            if policy.irrelevant:  # the policy may have been found from any folder below it
                policy = policy.with_irrelevant(str(Path(self.name).parent / path_of(policy.irrelevant)), ())
            policy.verify(definitions)
        except AuditError as error:
            raise AuditError(f"In the policy {self.name}: {error}") from error
        return policy


def policy_for_audit(settings: Settings, file: PolicyFile | None, definitions: Definitions) -> Policy:
    """The file over the defaults, and `--require` and `--irrelevant` over both."""
    # Whoever brings heatmaps means them to be judged.
    shown = [*named_files(settings.attributions), *["fitted"] * bool(settings.fitted)] or ["attention"]
    defaults = Policy.default(definitions, shown, has_baseline=settings.baseline is not None)
    policy = file.over(defaults, definitions) if file else defaults
    if listed := settings.irrelevant or policy.irrelevant:
        policy = policy.with_irrelevant(listed, read_word_list(listed, _IRRELEVANT))
    return policy.requiring(settings.require, definitions)


def with_saved_words(policy: Policy, saved: Policy, was_given: bool) -> Policy:
    """A report keeps its gate on irrelevant words. `was_given`: its list came from `--irrelevant`, which goes first."""
    is_new = policy.irrelevant and policy is not saved and not was_given
    if is_new and read_word_list(str(policy.irrelevant), _IRRELEVANT) != saved.irrelevant_words:
        raise AuditError(
            f"The report was not measured with the words that are now in {policy.irrelevant}. "
            "Run `auditor check` again with that policy."
        )
    return policy.with_irrelevant(saved.irrelevant, saved.irrelevant_words)


def _project_file() -> str | None:
    """The nearest pyproject.toml with a `[tool.auditor]` table, from here up to the repository's root."""
    for depth, folder in enumerate((Path.cwd(), *Path.cwd().parents)):
        path = Path(*[".."] * depth, _PROJECT_FILE)
        # One that does not mention the auditor is not ours to complain about, even if it is broken.
        mentions_us = path.is_file() and _OUR_NAME.search(content := _read(path))
        if mentions_us and _own_table(_document(path, content)) is not None:
            return str(path)
        if (folder / ".git").exists():
            break
    return None


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise AuditError(f"Cannot read the policy {path}: {error.strerror}. Check the path.") from error


def _document(path: Path, content: bytes) -> dict[str, Any]:
    try:
        document = tomllib.loads(content.decode("utf-8-sig"))
    except ValueError as error:
        raise AuditError(f"The policy {path} is not valid TOML: {error}. Correct it.") from error
    _refuse_misspelt_table(path, document)
    return document


def _own_table(document: Mapping[str, Any]) -> Any:
    tools = document.get("tool")
    return tools.get("auditor") if isinstance(tools, dict) else None


def _refuse_misspelt_table(path: Path, document: Mapping[str, Any]) -> None:
    """It would be taken for another tool's, and its thresholds would gate nothing."""
    tables: dict[tuple[str, ...], Any] = {(name,): table for name, table in document.items() if isinstance(table, dict)}
    tables |= {(*outer, name): inner for outer, table in tables.items() for name, inner in table.items()}
    for names, table in tables.items():
        last = names[-1].casefold().strip()
        is_near = "auditor" in last or SequenceMatcher(None, last, "auditor").ratio() >= 0.7
        is_policy = isinstance(table, dict) and not Policy.model_fields.keys().isdisjoint(table)
        if is_policy and is_near and names != ("tool", "auditor"):
            raise AuditError(
                f"{path} has a policy under [{'.'.join(names)}], where it is not read. Write [tool.auditor]."
            )
