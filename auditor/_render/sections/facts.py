"""What was audited."""

from collections.abc import Iterator, Mapping

from auditor._config.cutoffs import cutoffs_in
from auditor._config.definitions import MODEL
from auditor._config.settings import TASKS
from auditor._render.needed import needed
from auditor._render.sections.blocks import Fact
from auditor._render.sections.phrases import estimate, measured
from auditor._render.views import view_of
from auditor._results.accuracy import accuracy_of
from auditor._results.results import Results
from auditor._results.run import RankingFacts, Run
from auditor._results.summary import Result
from auditor._util.wording import counted

_MOST_CLASSES = 5
_LONGEST_NAME = 60


def audited_facts(results: Results) -> Iterator[Fact]:
    info = results.info
    model, data, sample = info.model, info.data, info.sample
    task = "" if model.task == TASKS[0] else f", {model.task}"  # the usual one goes without saying
    yield Fact("Model", f"{model.name} ({model.kind}{task})")
    if model.attention is not None:
        yield Fact("Attention", model.attention)
    yield Fact("Data", f"{data.name} ({data.format}; {view_of(info).columns()})")
    if served := list(serving(info)):
        yield Fact("Served", "; ".join(served))
    yield from _sample(info)
    if at_load := getattr(model, "calls_at_load", None):
        calls = at_load + sum(stage.passes for stage in info.stages.values())
        yield Fact("Calls", f"{calls:,} of the function, {at_load:,} of them to check it")
    if model.labels and sample.predicted:
        yield Fact("Predicted", _classes_covered(sample.predicted, len(model.labels)))
    if (whole := accuracy_of(results)) and whole.total:
        yield Fact("Accuracy", f"{whole.value:.1%} on {whole.n:,} of the data's {whole.total:,} labelled records")
    elif sample.accuracy is not None:
        yield Fact("Accuracy", f"{sample.accuracy:.0%} on {sample.labelled:,} labelled examples")
    if ranking := measured(results, "ranking").get(MODEL):
        yield Fact("Ranking", _ranking(ranking, needed(info.ranking, "ranking")))
    if info.settings.no_text:
        yield Fact("Text", "left out, by --no-text")


def in_brief(results: Results) -> str:
    """With all that narrows what the verdict is about."""
    info, sample = results.info, results.info.sample
    counts = {"skipped": sum(sample.skipped.values()), "cut short": sample.truncated, "repeated": sample.copies}
    losses = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    model, data = (_ending(name) for name in (info.model.name, info.data.name))
    audited = f"{model} on {data}: {sample.audited:,} of {sample.records:,} records"
    policy = [f"policy {_ending(info.policy.file)}"] if info.policy.file else []
    return "; ".join([f"Audited {audited}" + (f" ({losses})" if losses else ""), *serving(info), *policy]) + "."


def _ending(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"...{name[-_LONGEST_NAME:]}"


def serving(info: Run) -> Iterator[str]:
    settings = info.settings
    for label, probability in cutoffs_in(settings.cutoff).items() if settings.cutoff else ():
        yield f"{label} is predicted above a probability of {probability:g}"
    if settings.only_class is not None:
        yield f"only records predicted as {settings.only_class} are audited"
    if settings.top:
        yield f"only each question's top {settings.top} count as records"
    if explained := info.used.explained:
        yield f"the {explained} text of each pair is explained; the other is held fixed and has no heatmap"
    if windowed := info.sample.windowed:
        yield f"{counted(windowed, 'long context')} read in windows; the one with the answer is explained"


def _sample(info: Run) -> Iterator[Fact]:
    sample, nouns = info.sample, info.terms.nouns
    hiding = f"{nouns.units} hidden by {info.terms.hidden_by}"
    yield Fact("Examples", f"{sample.audited:,} of {sample.records:,} records; {hiding}")
    if samples := info.used.samples:
        dropout = "with dropout on, for calibration, abstention, stability and spreads"
        yield Fact("Samples", f"{samples:,}, {'for every prediction' if info.used.stochastic else dropout}")
    among = "" if sample.screened >= sample.records else f" (among {sample.screened:,} records looked at)"
    skipped = "; ".join(f"{count:,}: {reason}" for reason, count in sample.skipped.items())
    yield Fact("Skipped", (skipped or "none") + among)
    cut = f"{sample.truncated:,} audited, of {sample.too_long:,} over {sample.max_length} {nouns.positions}"
    yield Fact("Truncated", cut + among if sample.too_long else "none")
    if sample.copies:
        yield Fact("Copies", f"{sample.copies:,} left out, as repeats of other records{among}")


def _ranking(own: Mapping[str, Result], facts: RankingFacts) -> str:
    questions = facts.questions
    return (
        f"mean average precision (MAP) {estimate(own['map'], 3)}, where chance is {facts.chance_map:.2f}, "
        f"mean reciprocal rank {estimate(own['mrr'], 3)}, "
        f"on {own['map'].n:,} questions. Of {questions.all:,}, {questions.no_right:,} have no right answer "
        f"and are left out; {questions.no_wrong:,} have no wrong one and score 1"
    )


def _classes_covered(predicted: Mapping[str, int], classes: int) -> str:
    common = sorted(predicted.items(), key=lambda item: (-item[1], item[0]))
    shown = ", ".join(f"{name}: {count}" for name, count in common[:_MOST_CLASSES])
    return f"{len(predicted)} of {classes} classes ({shown}{', ...' if len(common) > _MOST_CLASSES else ''})"
