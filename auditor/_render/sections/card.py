"""What a model card may claim of an audit. It is published, so it names no local file and quotes no record."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePath

from auditor._config.definitions import MODEL
from auditor._render.sections.audit import Account
from auditor._render.sections.blocks import Fact, Section, Table
from auditor._render.sections.facts import serving
from auditor._render.sections.measures import gating_table
from auditor._render.sections.phrases import SHOWN
from auditor._render.sections.reasons import reason
from auditor._render.sections.slices import coverage
from auditor._render.sections.titles import glossary
from auditor._results.results import Results
from auditor._results.run import Run
from auditor._results.summary import Verdict, verdict_of
from auditor._util.wording import counted, listed

_MOST_CLASSES = 20
_FILES = ("baseline", "loader", "base", "irrelevant", "prompt", "attributions", "fitted", "plugin")  # of the settings
_ANY_PATH = re.compile(r"(?<![\w/])(?:~|\.{1,2}|[A-Za-z]:)?[/\\][^\s'\"]*[^\s'\".,;:)]")
_HIDDEN = "(a file)"


@dataclass(frozen=True)
class Card:
    verdict: Verdict
    answer: str
    claims: list[str]
    gating: Table
    covers: list[str]
    slices: Section | None
    limits: list[str]
    change: Section | None  # since the baseline
    facts: list[Fact]


def card(account: Account) -> Card:
    results, overview = account.results, account.overview
    info, said = results.info, overview.headline
    gating = results.judged.required
    verdicts = {each.method: verdict_of(own for own in gating if own.method == each.method) for each in gating}
    methods = [method for method in verdicts if method != MODEL]
    claims = [reason(results, name, verdict, with_advice=False) for name, verdict in verdicts.items()]
    if methods and any(verdicts[method] != "pass" for method in methods):
        unproven = listed([method for method in methods if verdicts[method] != "pass"])
        claims.append(f"This audit does not support showing {unproven} as the model's reasons.")
    identity = [fact for fact in overview.facts if fact.label.endswith("SHA-256") or fact.label in ("Date", "Rejudged")]
    hub = [Fact("Model", f"{info.model.name}, revision {info.model.hub_revision}")] if info.model.hub_revision else []
    since = [f"The baseline is the audit of {info.baseline.time[:10]}."] if info.baseline else []
    return Card(
        said.verdict,
        said.answer,
        [_without_paths(claim, info) for claim in (*claims, glossary(results, methods)) if claim],
        gating_table(overview.gating),
        list(_covers(results)),
        account.slices,
        [*(_without_paths(warning, info) for warning in said.warnings), *_limits(results)],
        account.regression and replace(account.regression, paragraphs=since),
        [*hub, *identity, Fact("Auditor", info.versions.get("auditor", ""))],
    )


def _covers(results: Results) -> Iterator[str]:
    info, sample = results.info, results.info.sample
    yield f"{counted(sample.audited, 'example')} from {counted(sample.records, 'record')}."
    yield from coverage(results)
    yield from (f"As it is served: {how}." for how in serving(info))
    if sample.predicted:
        common = sorted(sample.predicted.items(), key=lambda item: (-item[1], item[0]))
        yield f"Predicted classes: {_some([f'{name} ({count:,})' for name, count in common])}."
    sliced = {each.name for each in info.design.slices if each.rows}
    absent = [name for name in info.model.labels if name not in sample.predicted and f"predicted={name}" not in sliced]
    if absent and info.model.task == "classes":
        yield f"Nothing is claimed for {_some(absent)}: no audited example is predicted so."


def _limits(results: Results) -> Iterator[str]:
    info, sample, nouns = results.info, results.info.sample, results.info.terms.nouns
    yield f"It speaks for {nouns.inputs} like those audited, and for this version of the model alone."
    allowed = next((1 - each.threshold for each in results.judged.required if each.path == SHOWN and each.threshold), 0)
    yield "It describes the heatmaps on the whole, and not each one" + (
        f": a pass allows {allowed:.0%} of them to miss the {nouns.units} that decide." if allowed else "."
    )
    yield "A faithful heatmap shows why the model predicts as it does. That does not make the model right or fair."
    other = " Another way of hiding can give another verdict." * info.terms.has_other_hiding
    yield f"To test the heatmaps, {nouns.units} were hidden by {info.terms.hidden_by}.{other}"
    if flattered := [name for name in info.policy.require if info.definitions.method(name).hides_units]:
        yield f"The test flatters {listed(flattered)}, by hiding {nouns.units} in the same way."
    if skipped := sum(sample.skipped.values()):
        yield f"{counted(skipped, 'record')} could not be audited."
    if sample.truncated:
        yield f"{counted(sample.truncated, 'example')} had to be cut to {sample.max_length} {nouns.positions}."


def _some(names: list[str]) -> str:
    more = [f"{len(names) - _MOST_CLASSES:,} more"] if len(names) > _MOST_CLASSES else []
    return listed([*names[:_MOST_CLASSES], *more])


def _without_paths(sentence: str, info: Run) -> str:
    """A warning may name any of the run's files. A name that is a plain word gives nothing away."""
    given = [getattr(info.settings, name) for name in _FILES]
    names = [each for own in given for each in (own if isinstance(own, tuple) else [own])]
    names += [info.data.name, info.policy.file, *info.plugins, None if info.model.hub_revision else info.model.name]
    names += [info.baseline.report, info.baseline.model] if info.baseline else []
    parts = {part for name in filter(None, names) for part in (name, name.partition("=")[2], name.rpartition(":")[0])}
    parts |= {PurePath(part).name for part in parts}
    for part in sorted(parts - {*info.design.methods}, key=len, reverse=True):
        if re.search(r"[A-Za-z]", part) and not part.isalpha():
            sentence = re.sub(rf"[^\s'\"(]*(?<!\w){re.escape(part)}(?!\w)(?:[/\\]\S*\w)?", _HIDDEN, sentence)
    return _ANY_PATH.sub(_HIDDEN, sentence)
