"""context-cite at its defaults, on given answers and sentences. Prints each sentence's score, and its CPU seconds."""

import json
import sys
import time
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

with mock.patch("nltk.download"):  # it would fetch a sentence splitter, and it is given the sentences
    from context_cite import ContextCiter
    from context_cite.context_partitioner import BaseContextPartitioner


class Given(BaseContextPartitioner):
    def __init__(self, documents: list[list[str]]) -> None:
        self.documents, self.sentences = documents, [each for document in documents for each in document]
        super().__init__(self.get_context())

    @property
    def num_sources(self) -> int:
        return len(self.sentences)

    def split_context(self) -> None:
        pass

    def get_source(self, index: int) -> str:
        return self.sentences[index]

    def get_context(self, mask: Any = None) -> str:
        stays = iter([True] * self.num_sources if mask is None else mask)
        return "\n\n".join(" ".join(each for each in document if next(stays)) for document in self.documents)


def main(name: str, file: str) -> None:
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    began, scores = time.process_time(), []
    for record in json.loads(Path(file).read_text()):
        given = Given(record["sentences"])
        citer = ContextCiter(model, tokenizer, given.context, record["question"], partitioner=given)
        citer._cache["output"] = citer._get_prompt_ids(return_prompt=True)[1] + record["answer"]
        scores.append(citer.get_attributions(verbose=False).tolist())
    print(json.dumps({"seconds": time.process_time() - began, "scores": scores}))


if __name__ == "__main__":
    main(*sys.argv[1:])
