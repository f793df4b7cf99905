"""One search: propose and screen on two thirds of the texts, and confirm on the rest."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

from auditor._config.settings import Settings
from auditor._core.audit import Audit
from auditor._core.meter import Meter
from auditor._core.model import TURN
from auditor._core.precision import plain_floats
from auditor._core.rereading import Rereader
from auditor._data import Data
from auditor._data.formats.table import Table
from auditor._engine.doubts import find_doubts
from auditor._engine.preparing import Prepared, prepared
from auditor._engine.request import Request
from auditor._engine.shortcuts import heatmaps
from auditor._engine.shortcuts.associations import associated
from auditor._engine.shortcuts.bench import Bench, Host
from auditor._engine.shortcuts.confirming import confirm
from auditor._engine.shortcuts.corpus import Corpus
from auditor._engine.shortcuts.expected import Expected, expecting
from auditor._engine.shortcuts.harmless import Harmless
from auditor._engine.shortcuts.one_text import one_text_alone
from auditor._engine.shortcuts.other_texts import Others, open_training, read_training
from auditor._engine.shortcuts.patterns import Part
from auditor._engine.shortcuts.screening import shortlist
from auditor._engine.shortcuts.usage import as_used
from auditor._results.shortcuts import Search, Searched
from auditor._util.errors import AuditError
from auditor._util.progress import Progress
from auditor._util.version import __version__
from auditor._util.wording import counted, listed

FEWEST_TEXTS = 48
TEXTS = (4000, 1200)  # for a cheap model, and for a dear one
_HELD_OUT = (0.5, 300)  # half of a small file; else a third, and no fewer than this
_MOST_LOST = 0.1


def search(
    model: Any, data: Data, train: Data | None, expected: Expected, settings: Settings, progress: Progress
) -> Search:
    is_expected, table = expecting(expected), None if train is None else open_training(train, settings)
    request = Request.of(settings, None)
    with TURN, plain_floats(), prepared(model, data, request) as ready:
        _require_a_classifier(ready)
        probe, task, dataset = ready.probe, ready.probe.traits.task, ready.sources.dataset
        bench, notes = Bench(Rereader(probe), progress), list[str]()
        warnings = [*ready.provenance.warnings, *_doubts(ready, request)]
        hosts = _predicted(bench, ready, wanted := _wanted(settings, bench, ready))
        held = max(len(hosts) // 3, min(int(len(hosts) * _HELD_OUT[0]), _HELD_OUT[1]))
        first, held_out = _split(hosts, held)
        corpora = [Corpus("data", [host.texts for host in first], [host.label for host in first])]
        corpora += _further(bench, ready, settings, table, held_out, len(hosts), notes)

        labels = range(len(task.labels)) if task.only is None else [task.labels.index(task.only)]
        alone = heatmaps.each_word_alone(bench, hosts, corpora[1:])
        proposed = [each for corpus in corpora for each in associated(corpus)]
        proposed += [
            *heatmaps.strongest_alone(alone, labels, is_expected),
            *heatmaps.steepest(bench, first, is_expected),
        ]
        candidates = as_used((each for each in proposed if each.label in labels), corpora[::-1])
        knows = partial(bench.reader.knows, first[0].example.record)
        # What an unknown word does, any other unknown word does too.
        known = [each for each in candidates if all(knows(part.text) for part in each.pattern.parts)]
        if unknown := len(candidates) - len(known):
            notes.append(f"Candidates left out, as the model reads a word of theirs as unknown: {unknown:,}.")
        trials = shortlist(bench, known, first, is_expected)

        counts = sum((corpus.counts for corpus in corpora), Counter[Part]())
        suspects = {word for trial in trials for word in trial.candidate.pattern.pieces}
        confirmed = confirm(bench, trials, held_out, Harmless(alone, counts, suspects))
        one_text = tuple(one_text_alone(bench, hosts)) if dataset.fields.pair else ()

        warnings += _untested(held_out, task.labels, labels, confirmed.too_few, len(trials))
        if dataset.fields.pair and len(one_text) < 2:
            warnings.append("The model fails on most pairs with one text left out, so that was not measured for both.")
        lost = [
            f"Texts left out, as given or edited, since {why}: {count:,}."
            for why, count in bench.reader.left_out.items()
        ]
        (warnings if bench.reader.left_out.total() > _MOST_LOST * probe.usage.rows else notes).extend(lost)
        notes += _coverage(ready, hosts, wanted, alone.untried)
        about = Searched(
            model=ready.provenance.name,
            data=dataset.name,
            train=table.name if table else None,
            sha256={
                "model": ready.provenance.facts.get("sha256"),
                "data": dataset.sha256,
                "train": table.sha256 if table else None,
            },
            columns=tuple(filter(None, (dataset.fields.text, dataset.fields.pair))),
            cutoffs=dict(task.cutoffs),
            seed=settings.seed,
            chosen_on=len(first),
            confirmed_on=len(held_out),
            candidates=len(known),
            tested=len(trials),
            rows=probe.usage.rows,
            tokens=round(probe.usage.tokens),
            auditor=__version__,
        )
        every_note = (*dataset.notes, *ready.provenance.notes, *notes)
        return Search(tuple(confirmed.findings), one_text, about, tuple(warnings), every_note)


def _require_a_classifier(ready: Prepared) -> None:
    traits = ready.probe.traits
    if not traits.task.exclusive:
        raise AuditError(
            f"The search is for models that give each text one class, and this task is '{traits.task.name}'. "
            + (
                "Use `auditor check`."
                if traits.task.generates
                else "If its output does stand for classes, add --task classes."
            )
        )
    if ready.sources.dataset.kind != "text":
        raise AuditError("Shortcuts are words, and this model reads none. Audit this model with `auditor check`.")


def _doubts(ready: Prepared, request: Request) -> list[str]:
    """The findings are true of the model as it was loaded, which may not be the one that the user means."""
    meter = Meter(ready.probe, Progress(), perf_counter(), None)
    definitions = request.registry.definitions
    audit = Audit(request.settings, request.policy, definitions, ready.sources, ready.sample, ready.probe, meter, None)
    said = [doubt.cause.with_remedy for doubt in find_doubts(audit)]
    return [f"{each[0].upper()}{each[1:]}." for each in said]


def _wanted(settings: Settings, bench: Bench, ready: Prepared) -> int:
    if settings.examples == "auto":
        return TEXTS[bench.is_dear]
    return ready.sample.most if settings.examples == "all" else settings.examples


def _predicted(bench: Bench, ready: Prepared, wanted: int) -> list[Host]:
    records = [each.record for each in ready.sample.upcoming(wanted)]
    examples = list(map(bench.reader.encode, records))
    readings = zip(examples, bench.read("Predicting", len(examples), examples), strict=True)
    hosts = [Host(example, reading) for example, reading in readings if example and reading]
    if len(hosts) < FEWEST_TEXTS:
        reasons = "; ".join(
            filter(None, [ready.sample.reasons, *(f"{n}: {why}" for why, n in bench.reader.left_out.items())])
        )
        remedy = "Raise --examples" if wanted < min(FEWEST_TEXTS, ready.sample.most) else "Give more data"
        raise AuditError(
            f"A search needs {FEWEST_TEXTS} distinct texts, and has {len(hosts)}"
            f"{reasons and f' (left out: {reasons})'}. {remedy}; a thousand are best."
        )
    return hosts


def _split(hosts: Sequence[Host], held: int) -> tuple[list[Host], list[Host]]:
    """Each predicted class is split alike, so that a rare one has texts on both sides. Both stay in random order."""
    seen: Counter[int] = Counter()
    parts: tuple[list[Host], list[Host]] = [], []
    for host in hosts:
        seen[host.label] += 1
        parts[seen[host.label] * held % len(hosts) < held].append(host)
    return parts


def _further(
    bench: Bench,
    ready: Prepared,
    settings: Settings,
    table: Table | None,
    held_out: Sequence[Host],
    used: int,
    notes: list[str],
) -> Iterator[Corpus]:
    dataset, classes = ready.sources.dataset, ready.probe.traits.task.labels
    keys = {replace(host.example.record, given={}).key for host in held_out}
    keys |= {host.example.record.key for host in held_out}
    if dataset.fields.label and ready.sample.most > used:
        yield Others.of(dataset, settings.seed).labelled("data", classes, keys)
    if table is None:
        return
    bench.progress.begin("Reading the training data", 1)
    training = read_training(table, settings, dataset)
    if not training.is_all:
        notes.append(f"{len(training.records):,} training texts were drawn at random, which is as many as are counted.")
    if len(corpus := training.labelled("train", classes, keys)):
        if unused := len(training.records) - len(corpus):
            notes.append(f"Training texts left out, as they have no class or are among the held-out ones: {unused:,}.")
    else:
        corpus = training.predicted("train", bench, held_out[0].example.record, keys, TEXTS[bench.is_dear])
        notes.append(
            f"{table.name} has no labels that are the model's classes, so its predictions on {len(corpus):,} of "
            "those texts stood in. Name the classes with --labels, or the column with --label-field."
        )
    yield corpus


def _untested(
    held_out: Sequence[Host], names: Sequence[str], labels: Sequence[int], too_few: int, tested: int
) -> list[str]:
    predicted = Counter(host.label for host in held_out)
    if crowded := [names[label] for label in labels if len(held_out) - predicted[label] < 10]:
        return [
            f"Nearly every held-out text is predicted as {listed(crowded)}, so no shortcut to that class can be "
            "confirmed. Add texts of other classes."
        ]
    said = f"{too_few} of the {tested} candidates had too few held-out texts to be confirmed. Give more data."
    return [said] if too_few else []


def _coverage(ready: Prepared, hosts: Sequence[Host], wanted: int, untried: int) -> Iterator[str]:
    sample = ready.sample
    if sample.most > wanted:
        yield f"{len(hosts):,} of {counted(sample.total, 'record')} were drawn at random; --examples takes more."
    if sample.reasons:
        yield f"Records left out: {sample.reasons}."
    if cut := sum(host.example.truncated for host in hosts):
        yield f"Texts cut at {sample.limit:,} tokens: {cut:,}. Words were added to the part that is read."
    if untried:
        yield f"The {counted(untried, 'rarest word')} were not read alone, which makes them easier to miss."
