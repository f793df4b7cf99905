"""Generators: the sparse fit beside context-cite's, the verdicts on true and false citations, and the memory."""

import json
import subprocess
import time
from collections.abc import Iterator
from itertools import count, product
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

import auditor
from auditor._util.sentences import sentence_spans
from benchmarks.peers import environment
from benchmarks.setting import ROOT, WORK, checked, print_table, value_of

SMOLLM, FLAN = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"
ANSWERS, TOP, DISTRACTORS = 8, 3, 3
_ANSWERING = ((FLAN, None), (SMOLLM, "answer"), (SMOLLM, None))
_PEERS_PROMPT = "Context: {{ documents|join('\\n\\n') }}\n\nQuery: {{ question }}"


def with_distractors(data: Path) -> list[dict[str, Any]]:
    """SQuAD's questions, each with other paragraphs that lack its answer. `citations` names its own."""
    questions = [json.loads(line) for line in (data / "squad" / "dev.jsonl").read_text().split("\n") if line]
    paragraphs, rng, records = sorted({each["context"] for each in questions}), np.random.default_rng(0), []
    for each in questions:
        others = [text for text in paragraphs if each["answer"] not in text]
        documents = [others[at] for at in rng.choice(len(others), DISTRACTORS, replace=False)]
        documents.insert(place := int(rng.integers(DISTRACTORS + 1)), each["context"])
        records.append(each | {"documents": documents, "citations": [place + 1]})
    return records


def verdicts(data: Path) -> None:
    right = with_distractors(data)
    wrong = [each | {"citations": [each["citations"][0] % (DISTRACTORS + 1) + 1]} for each in right]

    def rows() -> Iterator[list[object]]:
        for (model, field), (cited, records) in product(_ANSWERING, (("a distractor", wrong), ("its own", right))):
            report = auditor.audit(model, records, require="citations", answer_field=field, max_new_tokens=48)
            shares = (value_of(report, *each) for each in (("citations", "faithful"), ("model", "share")))
            said = [
                model,
                "SQuAD's" if field else "the model's",
                cited,
                report.verdict,
                report.run["sample"]["audited"],
            ]
            yield [*said, *(f"{share:.2f}" for share in shares)]

    columns = ["Model", "Answer", "Cited paragraph", "Verdict", "Answers", "Faithful", "From memory"]
    print_table("Citations on SQuAD", columns, rows())


def memory(data: Path) -> None:
    """With every default method, on the longest record."""
    records = (data / "hotpot" / "dev.jsonl").read_text().strip().split("\n")
    (longest := WORK / "hotpot-longest.jsonl").write_text(max(records, key=len))
    times, _ = checked("this", SMOLLM, longest, "--units", "document", "--max-new-tokens", 24)
    print_table(
        "SmolLM2 on HotpotQA's longest record", ["Seconds", "GB"], [[f"{times.seconds:.0f}", f"{times.peak:.1f}"]]
    )


def beside_context_cite(data: Path) -> None:
    """Both explain the first statement of the model's own answer, with one prompt and the same sentences."""
    (prompt := WORK / "prompt.j2").write_text(_PEERS_PROMPT)
    net = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM, dtype=torch.float32)
    plain = _Plain(net, tokenizer := transformers.AutoTokenizer.from_pretrained(SMOLLM))
    records = []
    for each in with_distractors(data)[:ANSWERS]:
        sentences = [[text[start:end] for start, end in sentence_spans(text)] for text in each["documents"]]
        record = {"question": each["question"], "sentences": sentences, "documents": list(map(" ".join, sentences))}
        records.append(record | {"answer": plain.first_statement(record)})

    explainer = auditor.Explainer(auditor.wrap(net, tokenizer), "context-cite", prompt=prompt, answer_field="answer")
    began = time.process_time()
    ours: dict[str, Any] = {
        "scores": [each.scores for each in explainer(records)],
        "seconds": time.process_time() - began,
    }
    (file := WORK / "answers.json").write_text(json.dumps(records))
    command = [environment("context_cite"), "-m", "benchmarks.tools.with_context_cite", SMOLLM, file]
    done = subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, cwd=ROOT)
    theirs = json.loads(done.stdout.splitlines()[-1])

    drops = np.array([list(map(plain.drop, records, each["scores"])) for each in (ours, theirs)])
    rows = [
        [name, f"{each['seconds'] / ANSWERS:.1f}", f"{each['seconds'] / ours['seconds']:.1f}", f"{own.mean():.2f}"]
        for name, each, own in zip(("auditor", "context-cite"), (ours, theirs), drops, strict=True)
    ]
    print_table(f"{ANSWERS} answers", ["Tool", "CPU seconds each", "Ratio", f"Drop without the top {TOP}"], rows)
    print("The auditor's lead on each: " + ", ".join(f"{lead:.2f}" for lead in drops[0] - drops[1]))


class _Plain:
    """transformers alone, on a prompt that is written again without the hidden sentences."""

    def __init__(self, net: Any, tokenizer: Any) -> None:
        self._net, self._tokenizer = net, tokenizer

    def first_statement(self, record: dict[str, Any]) -> str:
        prompt = self._prompt(record, set())
        written = self._net.generate(torch.tensor([prompt]), max_new_tokens=40, do_sample=False)[0, len(prompt) :]
        text = self._tokenizer.decode(written, skip_special_tokens=True).strip().splitlines()[0]
        return text[: sentence_spans(text)[0][1]]

    def drop(self, record: dict[str, Any], scores: Any) -> float:
        hidden = set(np.argsort(-np.array(scores), kind="stable")[:TOP].tolist())
        return self._log_probability(record, set()) - self._log_probability(record, hidden)

    @torch.no_grad()
    def _log_probability(self, record: dict[str, Any], hidden: set[int]) -> float:
        said = self._tokenizer.encode(record["answer"], add_special_tokens=False)
        logits = self._net(torch.tensor([self._prompt(record, hidden) + said]), logits_to_keep=len(said) + 1).logits
        return float(logits[0, :-1].log_softmax(-1)[range(len(said)), said].sum())

    def _prompt(self, record: dict[str, Any], hidden: set[int]) -> list[int]:
        numbers = count()
        documents = [" ".join(each for each in own if next(numbers) not in hidden) for own in record["sentences"]]
        turn = {"role": "user", "content": "Context: " + "\n\n".join(documents) + f"\n\nQuery: {record['question']}"}
        return self._tokenizer.apply_chat_template([turn], add_generation_prompt=True, return_dict=False)
