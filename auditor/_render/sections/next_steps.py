"""What to do after each outcome. A command is `auditor report` wherever no new run is needed."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from auditor._config.definitions import MODEL
from auditor._render.sections.advice import MOST_IN_ROUNDS, advice
from auditor._render.sections.commands import Commands, NextStep
from auditor._render.sections.methods import tested_methods
from auditor._render.sections.reasons import is_unfaithful
from auditor._render.sections.titles import in_slice
from auditor._results.judge import UNDER_FLOOR
from auditor._results.recommendation import Recommendation
from auditor._results.results import Results
from auditor._results.slices import EVERYTHING, FEWEST
from auditor._results.summary import Result, Verdict
from auditor._util.causes import Cause
from auditor._util.wording import listed

_LATE = ("out-of-time", "not-reached")
_WORKS_ON_ANY_MODEL = {"loo", "shap"}
_TEXT_CLASSIFIERS = ("average", "cnn", "bilstm")  # of `auditor train`
_MANY = "in the order of the model's outputs"
_POOLED, _OF_A_LABEL = "pooling weights", ", in the explained label's row"  # as a model describes its attention


@dataclass(frozen=True)
class _Outcome:
    results: Results
    verdicts: Mapping[str, Verdict]  # of each method, were it required
    advised: Recommendation
    commands: Commands

    def steps(self) -> Iterator[NextStep]:
        results, info = self.results, self.results.info
        if doubts := info.design.standing_doubts(info.policy):
            yield self._mending(doubts[0].cause)
            return
        failed = [each for each in results.judged.required if each.verdict == "fail"]
        if any(each.method == MODEL for each in failed):
            yield self._with_details("It is the model that fails, so no other heatmap helps: mend the model.")
        if failed and all(each.definition.paired for each in failed):
            yield self._with_details("Keep the last release, or accept the drop and make this report the baseline.")
        if results.verdict == "inconclusive":
            yield from self._deciding()
        judged = dict.fromkeys(each.method for each in results.judged.required if each.method != MODEL)
        if unfit := [method for method in judged if not self._can_be_shipped(method)]:
            yield from self._replacing(unfit, [method for method in judged if method not in unfit])
        if self.advised.fit and unfit:
            yield NextStep("For a heatmap that costs one pass, fit one to this model:", self.commands.fit())
        if any(each.method == "attention" and is_unfaithful(results, each) for each in failed):
            yield from self._training()

    def last_resort(self) -> NextStep:
        if self.results.verdict != "pass":
            return self._with_details("Mend what the reason names, and audit again.")
        sentence = "Give this report as --baseline when you audit the next release."
        command = self.commands.report("--card", "card.md")
        return NextStep(f"{sentence} To write its claim for a model card:" if command else sentence, command)

    def _with_details(self, sentence: str) -> NextStep:
        command = self.commands.report("--details")
        return NextStep(f"{sentence} For all the figures:" if command else sentence, command)

    def _mending(self, cause: Cause) -> NextStep:
        """The warning gives the labels quoted, as one word, unless they are too many."""
        names = cause.data.get("names", _MANY) if cause.code == "label-order" else _MANY
        if names != _MANY and (labels := shlex.split(names)):
            return NextStep("Audit again with the labels in that order:", self.commands.check(labels=labels[0]))
        return NextStep("Do what the warning says, and audit again.")

    def _deciding(self) -> Iterator[NextStep]:
        results, check = self.results, self.commands.check
        skipped = [each for each in results.judged.required if each.verdict == "skipped"]
        causes = [results.info.design.skipped.get(each.check, {}).get(each.method) for each in skipped]
        if any(cause and cause.code in _LATE for cause in causes):
            yield NextStep("Audit again, with no time limit:", check(time_limit=None))
        elif any(not cause and not each.definition.paired for each, cause in zip(skipped, causes, strict=True)):
            yield NextStep("Audit again, so that what is now required is measured:", check())
        elif lacking := [each for each in skipped if self._was_measured(each.method)]:
            checks = listed(list(dict.fromkeys(each.check for each in lacking)))
            yield NextStep(f"Give the audit what {checks} needs, or leave that out of the policy's checks.")
        if skipped:
            return
        undecided = [each for each in results.judged.required if each.verdict == "inconclusive"]
        if any(each.is_due_to(UNDER_FLOOR) for each in undecided) and (samples := results.info.used.samples):
            yield NextStep("Audit again, with more samples:", check(samples=min(10_000, max(30, 4 * samples))))
        elif advised := advice(results, undecided):
            command = check(examples=advised.examples, time_limit=None) if advised.examples else []
            yield NextStep(advised.step, command)

    def _replacing(self, unfit: Sequence[str], kept: Sequence[str]) -> Iterator[NextStep]:
        results, old = self.results, listed(unfit)
        others = [method for method in tested_methods(results) if method not in results.info.policy.require]
        opening = "Or switch" if results.verdict == "inconclusive" else "Switch"
        green = f"or CI turns green while users still see {old}:"
        was_shown = any(map(self._was_measured, unfit))
        if ship := kept or [method for method in others if self._can_be_shipped(method)][:1]:
            new, it = listed(ship), "them" if len(ship) > 1 else "it"
            if not was_shown:
                sentence = f"If your product shows {new}{' alone' * bool(kept)}, require {it}:"
            else:
                costs = results.info.costs
                how = " (auditor explain computes it)" if not kept and costs and ship[0] in costs.methods else ""
                sentence = (
                    f"{opening} your product to {new}{' alone' * bool(kept)}{how}. Only then require {it}, {green}"
                )
            yield NextStep(sentence, self._requiring(ship))
        elif results.verdict == "fail" or not was_shown:
            yield from self._seeking(others)

    def _requiring(self, methods: Sequence[str]) -> list[str]:
        """The saved figures serve, unless a method was spared what the required ones were put through."""
        results = self.results
        is_short = any(self._examples(each) < results.info.policy.min_examples for each in methods)
        troubled = {
            sliced[0] for each in results.judged.required if (sliced := in_slice(results, each)) is not None
        } - {EVERYTHING}
        rows = [] if results.slices is None else results.slices.to_pylist()
        judged = {(row["slice"], row["method"]) for row in rows if row["n"] >= FEWEST}
        is_spared = is_short or any((name, method) not in judged for name in troubled for method in methods)
        from_saved = [] if is_spared else self.commands.report(require=methods)
        return from_saved or self.commands.check(require=tuple(methods))

    def _seeking(self, others: Sequence[str]) -> Iterator[NextStep]:
        """Nothing has passed that could be shipped."""
        results, info = self.results, self.results.info
        late = [cause for cause in info.design.skipped.get("erasure", {}).values() if cause.code in _LATE]
        if any(each.verdict == "skipped" for each in results.judged.required) and late:
            return
        if hopeful := next(filter(self._may_yet_pass, others), None):
            command = self.commands.check(require=(hopeful,), examples="auto", time_limit=None)
            yield NextStep(f"To learn whether {hopeful} could be shown instead, audit it on more examples:", command)
        elif (late or info.settings.methods) and not set(results.ranked_methods) >= _WORKS_ON_ANY_MODEL:
            command = self.commands.check(methods=None, time_limit=None)
            yield NextStep("To find a heatmap that you can show, test the other methods:", command)
        elif not _WORKS_ON_ANY_MODEL & {*info.design.methods}:
            command = self.commands.check(methods=("loo",))
            yield NextStep(f"To find what you could show in place of {listed(info.policy.require)}, test loo:", command)
        elif results.verdict == "fail":
            command = self.commands.report("--html", "audit.html")
            sentence = "Show no heatmap until one has passed."
            yield NextStep(f"{sentence} To see where they go wrong:" if command else sentence, command)

    def _training(self) -> Iterator[NextStep]:
        model, opening = self.results.info.model, "For attention that may pass,"
        if (model.attention or "").removesuffix(_OF_A_LABEL) != _POOLED or self.results.info.terms.nouns.kind != "text":
            return
        if model.kind in _TEXT_CLASSIFIERS and not self.results.info.settings.loader:
            command = ["auditor train", "TRAINING-DATA", f"--arch {model.kind}", "--faithful", "-o faithful.pt"]
            yield NextStep(f"{opening} train the model again:", command)
        else:
            yield NextStep(f"{opening} train again with auditor.faithfulness_loss added to your loss.")

    def _examples(self, method: str) -> int:
        gating = self.results.judge.results_if_required(self.results.judged, method)
        return max((len(self.results.values(each.path, method)) for each in gating), default=0)

    def _was_measured(self, method: str) -> bool:
        return method == MODEL or any(each.method == method and each.n for each in self.results.judged)

    def _is_affordable(self, method: str) -> bool:
        """A required method whose cost is not known is left alone."""
        costs, budget = self.results.info.costs, self.advised.budget
        if costs is None or budget is None:
            return True
        is_known = method in costs.methods
        return method in costs.within(budget) if is_known else method in self.results.info.policy.require

    def _can_be_shipped(self, method: str) -> bool:
        return self.verdicts[method] == "pass" and self._is_affordable(method)

    def _may_yet_pass(self, method: str) -> bool:
        results = self.results
        gating: list[Result] = results.judge.results_if_required(results.judged, method)
        has_room = self._examples(method) < min(results.info.sample.available, MOST_IN_ROUNDS)
        looks_good = not any(each.looks_bad or each.verdict == "skipped" or not each.n for each in gating)
        return self.verdicts[method] == "inconclusive" and has_room and looks_good and self._is_affordable(method)


def next_steps(
    results: Results, verdicts: Mapping[str, Verdict], advised: Recommendation, commands: Commands
) -> list[NextStep]:
    """At least one, and the most useful first."""
    outcome = _Outcome(results, verdicts, advised, commands)
    return list(outcome.steps()) or [outcome.last_resort()]
