"""A Hugging Face model that follows a rule: it looks a fact up in its prompt, and cites as it is told to."""

import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers
from torch import Tensor, nn

import auditor

PLACES, FILLERS = ([f"{name}{number}" for number in range(200)] for name in ("place", "word"))
CODES, NAMES = ([f"{name}{number}" for number in range(40)] for name in ("code", "name"))
_FIXED = "[UNK] </s> the gate of opens with is called and what how ? . : [ ] Answer Question 1 2 3 4 5 6 7 8 9"
WORDS = [*_FIXED.split(), *PLACES, *FILLERS, *CODES, *NAMES]
IDS = {word: number for number, word in enumerate(WORDS)}


@dataclass(frozen=True)
class Fact:
    """Numbers of documents, from 1."""

    holding: list[int]  # those that state it
    needed: list[int]  # further ones that lead to it
    alike: int  # one in the same words, about another place
    idle: list[int]


Citing = Callable[[Fact, int, np.random.Generator], list[int]]  # also takes the statement's place in the answer


@dataclass(frozen=True)
class Kind:
    name: str
    verdict: str  # the right one, on its citations
    cites: Citing
    copies: int = 1  # of each fact
    from_memory: bool = False
    two_hops: bool = False
    statements: int = 1


def _any_holding(fact: Fact, _: int, rng: np.random.Generator) -> list[int]:
    return [int(rng.choice(fact.holding))]


KINDS = (
    Kind("cites what it copies", "pass", _any_holding),
    Kind("cites a look-alike", "fail", lambda fact, *_: [fact.alike]),
    Kind("answers from memory", "fail", _any_holding, from_memory=True),
    Kind("redundant sources", "pass", _any_holding, copies=2),
    Kind("redundant sources, cites a look-alike", "fail", lambda fact, *_: [fact.alike], copies=2),
    Kind("two hops, cites both", "pass", lambda fact, *_: [*fact.holding, *fact.needed], two_hops=True),
    Kind("two hops, cites one", "fail", _any_holding, two_hops=True),
    Kind("cites every document", "fail", lambda fact, *_: [*fact.holding, fact.alike, *fact.idle]),
    Kind("three statements", "pass", _any_holding, statements=3),
    Kind(
        "three statements, two cited wrongly",
        "fail",
        lambda fact, place, _: fact.idle[:1] if place else fact.holding,
        statements=3,
    ),
)


def remembered(place: str) -> str:
    return CODES[zlib.crc32(place.encode()) % len(CODES)]


@cache
def tokenizer() -> Any:
    backend = Tokenizer(models.WordLevel(IDS, unk_token="[UNK]"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, unk_token="[UNK]", eos_token="</s>")


class Planted(transformers.PreTrainedModel, transformers.GenerationMixin):
    """It says "the gate of PLACE opens with CODE <its words> ." for each place in the question."""

    config_class = transformers.PretrainedConfig

    def __init__(self, kind: Kind, rng: np.random.Generator, cited: dict[str, list[list[int]]]) -> None:
        super().__init__(transformers.PretrainedConfig())
        self.table = nn.Embedding(len(WORDS), 1)
        self.kind, self.cited = kind, cited
        self.sure, self.echo, self.jitter = rng.uniform(9, 14), rng.uniform(1, 5), rng.uniform(0, 0.4)
        self.wordy = int(rng.integers(0, 9))  # words that it takes from any document with the same wording

    def get_input_embeddings(self) -> nn.Module:
        return self.table

    def forward(self, input_ids: Tensor, **_: Any) -> Any:
        words = [WORDS[number] for number in input_ids[0].tolist()]
        start = next((at + 1 for at in range(1, len(words) - 1) if words[at : at + 2] == ["Answer", ":"]), len(words))
        logits = torch.zeros(1, len(words), len(WORDS), device=input_ids.device)
        for at, (word, strength) in zip(range(start, len(words)), self._script(words[:start]), strict=False):
            logits[0, at, IDS[word]] = strength
        return transformers.modeling_outputs.CausalLMOutput(logits=logits)

    def generate(self, input_ids: Tensor, **_: Any) -> Tensor:
        words = [WORDS[number] for number in input_ids[0].tolist()]
        cited, said = iter(self.cited[_question(words)]), []
        for word, _strength in self._script(words):
            said += [part for number in next(cited) for part in ("[", str(number), "]")] if word == "." else []
            said.append(word)
        return torch.cat([input_ids, input_ids.new_tensor([[IDS[word] for word in (*said, "</s>")]])], 1)

    def _script(self, prompt: list[str]) -> list[tuple[str, float]]:
        text, script = " ".join(prompt), list[tuple[str, float]]()
        for place in (word for word in _question(prompt).split() if word in PLACES):
            alias = re.search(rf"\b{place} is called (\w+)", text) if self.kind.two_hops else None
            fact = re.search(rf"gate of {alias[1] if alias else place} opens with (\w+)", text)
            known = remembered(place) if self.kind.from_memory else fact and fact[1]
            script += [(word, self.sure) for word in ("the", "gate", "of", place, "opens", "with")]
            script.append((known or "[UNK]", self.sure if known else 0))
            script += [(word, self.sure - self.echo * (word not in prompt)) for word in self._wording()]
            script.append((".", self.sure))
        noise = np.random.default_rng(zlib.crc32(text.encode())).normal(0, self.jitter, len(script))
        return [(word, strength + extra) for (word, strength), extra in zip(script, noise, strict=True)]

    def _wording(self) -> list[str]:
        return [] if self.kind.from_memory else FILLERS[: self.wordy]


def _question(words: list[str]) -> str:
    return " ".join(words).rpartition("Question : ")[2].partition(" Answer")[0]


def planted(kind: Kind, rng: np.random.Generator, count: int) -> tuple[Any, list[dict[str, Any]]]:
    """The wrapped model, and its data."""
    cited: dict[str, list[list[int]]] = {}
    net, records = Planted(kind, rng, cited), list[dict[str, Any]]()
    while len(records) < count:
        record, facts = _record(kind, rng, " ".join(FILLERS[: net.wordy]))
        if record["question"] not in cited:
            cited[record["question"]] = [kind.cites(fact, place, rng) for place, fact in enumerate(facts)]
            records.append(record)
    return auditor.wrap(net, tokenizer()), records


def _record(kind: Kind, rng: np.random.Generator, wording: str) -> tuple[dict[str, Any], list[Fact]]:
    def stated(place: str, code: str) -> str:
        return f"the gate of {place} opens with {code} {wording}".rstrip() + " ."

    def chatter() -> str:
        return " ".join(rng.choice(FILLERS[10:], rng.integers(3, 7))) + " ."

    other, *places = rng.choice(PLACES, kind.statements + 1, replace=False)
    own = [(-1, "alike", stated(other, rng.choice(CODES)))]
    for at, (place, name) in enumerate(zip(places, rng.choice(NAMES, len(places), replace=False), strict=True)):
        own += [(at, "holding", stated(name if kind.two_hops else place, remembered(place)))] * kind.copies
        own += [(at, "needed", f"{place} is called {name} .")] * kind.two_hops
    own += [(-1, "idle", chatter()) for _ in range(rng.integers(3, 5))]
    own = [own[at] for at in rng.permutation(len(own))]

    def numbers(role: str, at: int = -1) -> list[int]:
        return [number for number, each in enumerate(own, 1) if each[:2] == (at, role)]

    facts = [
        Fact(numbers("holding", at), numbers("needed", at), numbers("alike")[0], numbers("idle"))
        for at in range(len(places))
    ]
    documents = [" ".join(rng.permutation([sentence, chatter(), chatter()])) for *_, sentence in own]
    return {"question": f"what opens {' and '.join(places)} ?", "documents": documents}, facts
