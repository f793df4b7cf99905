"""Writes a record's prompt, and finds each source in it."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from auditor._data.sourced import SourcedRecord
from auditor._util.encoding import decoded
from auditor._util.errors import AuditError, brief
from auditor._util.paths import path_of
from auditor._util.sentences import trimmed

DEFAULT = "Answer the question from these sources.\n\n{{ context }}\n\nQuestion: {{ question }}"
_WITHOUT_CHAT = "\nAnswer:"
_NAMES = ("question", "context", "documents")
_MARKED = re.compile("\ufdd0(\\d+)\ufdd1(.*?)\ufdd2", re.DOTALL)  # Unicode keeps these for a program's own use
_SHOW_THEM = "Show them with {{ context }}, or with {{ document.text }} in a loop over documents."


class _Shown(str):
    """A document as a template sees it: printed whole, or by its `number`, `title` and `text`."""

    def __new__(cls, number: int, title: str, text: str) -> "_Shown":
        shown = super().__new__(cls, f"{title}\n{text}" if title else text)
        vars(shown).update(number=number, title=title, text=text)
        return shown


@dataclass(frozen=True)
class Prompt:
    text: str
    places: list[tuple[int, int, int]]  # a piece of the sources: its start and end here, and its start in the record


@dataclass(frozen=True)
class Prompter:
    template: Template
    name: str  # for messages
    tokenizer: Any
    chats: bool  # what the template gives is the user's turn in the model's chat template
    has_special_tokens: bool  # so the tokenizer must add none
    asks: bool  # it shows the question
    sha256: str

    @classmethod
    def of(cls, file: str | None, tokenizer: Any) -> "Prompter":
        can_chat = bool(getattr(tokenizer, "chat_template", None))
        source = _read(file) if file else DEFAULT + _WITHOUT_CHAT * (not can_chat)
        environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined)
        try:
            template, used = environment.from_string(source), meta.find_undeclared_variables(environment.parse(source))
        except (TemplateError, RecursionError) as error:
            raise AuditError(f"The prompt {file} is no Jinja template ({brief(error)}). Fix it.") from error
        if unknown := sorted(used - set(_NAMES)):
            raise AuditError(f"The prompt {file} uses '{unknown[0]}'. It is given only {', '.join(_NAMES)}.")
        if used.isdisjoint(_NAMES[1:]):
            raise AuditError(f"The prompt {file} omits the sources, so no answer could rest on them. {_SHOW_THEM}")
        marks = [token for token in tokenizer.get_added_vocab() if len(token.strip()) > 2]
        is_whole = can_chat and any(token in source and token in str(tokenizer.chat_template) for token in marks)
        starts_itself = bool(tokenizer.bos_token) and source.startswith(tokenizer.bos_token)
        chats = can_chat and not is_whole and not starts_itself
        sha256 = hashlib.sha256(ascii((source, chats and tokenizer.chat_template)).encode()).hexdigest()
        name, has_special_tokens = file or "of the auditor", can_chat or starts_itself
        return cls(template, name, tokenizer, chats, has_special_tokens, "question" in used, sha256)

    def prompt(self, record: SourcedRecord) -> Prompt:
        """It is written twice, once with each piece marked. If the marks change nothing else, they show the places."""
        pieces = [span for document in record.documents for span in document]

        def marked(number: int) -> str:
            (first, last), (start, end) = pieces[number], trimmed(record.text, *pieces[number])
            core = f"\ufdd0{start}\ufdd1{record.text[start:end]}\ufdd2" if start < end else ""
            return record.text[first:start] + core + record.text[end:last]

        plain = self._written(record.pair or "", record.sources)
        shown = self._written(record.pair or "", [(marked(at), marked(at + 1)) for at in range(0, len(pieces), 2)])
        places, removed = [], 0
        for found in _MARKED.finditer(shown):
            if record.text.startswith(found[2], int(found[1])):
                places.append((found.start() - removed, found.start() - removed + len(found[2]), int(found[1])))
            removed += len(found[0]) - len(found[2])
        if _MARKED.sub(r"\2", shown) != plain or len(places) != len(_MARKED.findall(shown)):
            raise AuditError(
                f"The prompt {self.name} cuts or rewrites a document, so its parts cannot be hidden. "
                "Do that in the data, and let the template print it as it is."
            )
        bodies = {trimmed(record.text, *each.text)[0] for each in record.documents}
        if bodies.isdisjoint(start for *_, start in places) and any(text.strip() for _, text in record.sources):
            raise AuditError(f"The prompt {self.name} omits the sources, so no answer could rest on them. {_SHOW_THEM}")
        return Prompt(plain, places)

    def _written(self, question: str, sources: Sequence[tuple[str, str]]) -> str:
        documents = [_Shown(number, *source) for number, source in enumerate(sources, 1)]
        numbered = [f"[{number}] {each}" for number, each in enumerate(documents, 1)]
        context = "\n\n".join(numbered if len(documents) > 1 else documents)
        try:
            module = self.template.make_module({"question": question, "context": context, "documents": documents})
            if not self.chats:
                return str(module)
            turns = {"system": getattr(module, "system", None), "user": str(module).lstrip("\n")}
            messages = [{"role": role, "content": str(text)} for role, text in turns.items() if text is not None]
            return self.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        except Exception as error:  # a template can raise whatever its expressions do, and may quote the text
            raise AuditError(
                f"The prompt {self.name} cannot be written ({type(error).__name__}). Fix it, or give another --prompt. "
                "A document has a number, a title and a text.",
                quote=brief(error),
            ) from None


def _read(file: str) -> str:
    try:
        return decoded(content) if (content := path_of(file).read_bytes()) else ""
    except OSError as error:
        raise AuditError(f"Cannot read the prompt {file}: {error.strerror}. --prompt takes a file.") from error
    except ValueError as error:
        raise AuditError(f"Cannot read the prompt {file}: it is not plain text. Save it as UTF-8.") from error
