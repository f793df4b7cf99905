"""The answer, and the reason for each required method's verdict. No sentence claims more than the figures show."""

from collections.abc import Sequence

from auditor._config.definitions import MODEL
from auditor._render.sections import invariance
from auditor._render.sections.advice import advice
from auditor._render.sections.phrases import (
    CHANCE,
    CHANGE,
    HIDING,
    KEEPING,
    MOVED,
    SHOWN,
    digits_of,
    is_generic,
    is_proven_above,
    named,
    question,
    rule,
    with_range,
)
from auditor._render.sections.titles import in_slice, title, title_of
from auditor._results.judge import LIKELY_DROP, STRADDLES, TOO_FEW_EXAMPLES, possible_drop
from auditor._results.results import Results
from auditor._results.slices import EVERYTHING, LOOKS_BAD, UNDER_BAR
from auditor._results.summary import Result
from auditor._util.wording import listed

_WINS = {HIDING: "hiding its top", KEEPING: "keeping only its top"}
_MOST_STATED = 2  # results, in one sentence


def answer(results: Results, methods: Sequence[str]) -> str:
    """`methods` are those that the verdict is due to."""
    names, several = listed([named(method) for method in methods]), len(methods) > 1
    if results.verdict == "pass":
        return f"{names} passed every required check."
    wanting = [result for result in results.judged.required if result.verdict != "pass"]
    if results.verdict == "inconclusive":
        if MODEL in methods or (wanting and not any(_is_of_faithfulness(results, each) for each in wanting)):
            return f"this audit cannot tell whether {names} meet{'' if several else 's'} the policy."
        return f"this audit cannot tell whether {names} {'are' if several else 'is'} faithful."
    failed = [result for result in wanting if result.verdict == "fail"]
    if unfaithful := _methods_of(
        [result for result in failed if is_unfaithful(results, result) and not _is_of_a_group(results, result)]
    ):
        what = "are not faithful explanations" if len(unfaithful) > 1 else "is not a faithful explanation"
        return f"{listed(unfaithful)} {what} of this model."
    if partly := _methods_of([result for result in failed if result.check == "slices"]):
        is_ours = any(each.check == "slices" and _is_of_faithfulness(results, each) for each in failed)
        what = "are not faithful explanations" if len(partly) > 1 else "is not a faithful explanation"
        return f"{listed(partly)} {f'{what} of this model' if is_ours else 'fails the policy'}, for a part of the data."
    if worse := _methods_of([result for result in failed if result.check == "regression"]):
        return f"{listed(worse)} {'are' if len(worse) > 1 else 'is'} less faithful than in the baseline."
    if results.info.policy.file is None and len(asked := {question(results, each.check) for each in failed}) == 1:
        return f'{names} failed the test "{asked.pop() or failed[0].check}"'
    return f"{names} {'do' if several else 'does'} not meet the policy."


def reason(results: Results, method: str, verdict: str, with_advice: bool = True) -> str:
    gating = [result for result in results.judged.required if result.method == method]
    name, units = named(method), results.info.terms.nouns.units
    if verdict == "pass":
        sentences = [_success(results, name, gating, units)]
    elif verdict == "fail":
        sentences = _failure(results, name, gating, units)
    else:
        sentences = _doubt(results, name, gating, with_advice)
    if any(each.check == invariance.CHECK and each.verdict != "pass" for each in gating):
        sentences += invariance.worst_edit(results)
    changes = (each for each in gating if each.check == "regression")
    sentences += [
        _change(results, each)
        for each in changes
        if each.verdict == "fail" or (each.path, each.verdict) == (CHANGE, "pass")
    ]
    return " ".join(sentences)


def is_unfaithful(results: Results, failed: Result) -> bool:
    """On the whole data, or on a part of it."""
    return _shows_unfaithful(failed) or (failed.check == "slices" and _is_of_faithfulness(results, failed))


def _is_of_a_group(results: Results, result: Result) -> bool:
    return result.check == "slices" and (in_slice(results, result) or ("",))[0] != EVERYTHING


def _is_of_faithfulness(results: Results, result: Result) -> bool:
    sliced = in_slice(results, result)
    return not is_generic(sliced[1].check if sliced else result.check)


def _methods_of(results: list[Result]) -> list[str]:
    return list(dict.fromkeys(result.method for result in results))


def _shows_unfaithful(failed: Result) -> bool:
    """Missing another check's threshold, or a stricter one of the user's own, does not make a method unfaithful."""
    default, high = failed.definition.threshold, failed.high
    return failed.path in (*_WINS, SHOWN, MOVED) and default is not None and high is not None and high < default


def _beats_chance(gating: list[Result]) -> bool:
    wins = [result for result in gating if result.path in _WINS]
    return bool(wins) and all(is_proven_above(result, CHANCE) for result in wins)


def _success(results: Results, name: str, gating: list[Result], units: str) -> str:
    claims = [f"the {units} it highlights matter more than random ones"] if _beats_chance(gating) else []
    if claims and any(result.path == SHOWN and is_proven_above(result, CHANCE) for result in gating):
        claims.append("it shows those that decide the prediction")
    if claims and any(result.path == MOVED and is_proven_above(result, CHANCE) for result in gating):
        claims.append("they act through its weights")
    if claims and (further := list(dict.fromkeys(result.check for result in gating if is_generic(result.check)))):
        claims.append(f"it passes {listed(further)}")
    if all(is_generic(result.check) for result in gating):
        claims = [f"{_stated(results, each)}, where {rule(each)} is needed" for each in gating[:_MOST_STATED]]
    said = ", and ".join(filter(None, [", ".join(claims[:-1]), *claims[-1:]]))
    return f"For {name}, {said or 'every measure meets its threshold'}."


def _failure(results: Results, name: str, gating: list[Result], units: str) -> list[str]:
    failed = [result for result in gating if result.verdict == "fail" and result.check != "regression"]
    shares = {
        result.path: f"{result.value:.0%} of the time ({result.threshold:.0%} is needed)"
        for result in failed
        if _shows_unfaithful(result)
    }
    sentences = []
    if lost := [f"{way} {units} beats a random choice {shares[path]}" for path, way in _WINS.items() if path in shares]:
        sentences.append(f"{name} points at the wrong {units}: {', and '.join(lost)}.")
    if missed := next((result for result in failed if result.path == SHOWN and SHOWN in shares), None):
        sentences.append(
            f"{'It' if lost else name} does not show the {units} that decide the prediction in "
            f"{1 - (missed.value or 0):.0%} of the examples that react ({1 - (missed.threshold or 0):.0%} is allowed)."
        )
    if MOVED in shares:
        if sentences:
            opening = "Nor are its weights"
        elif _beats_chance(gating) and all(each.verdict == "pass" for each in gating if each.check == "erasure"):
            opening = f"{name} points at {units} that matter, but the weights are not"
        else:
            opening = f"The weights of {name} are not"
        sentences.append(
            f"{opening} what drives the prediction: shuffling them does about what hiding its top {units} does "
            f"only {shares[MOVED]}."
        )
    return sentences + [
        _of_slice(results, name, result)
        if result.check == "slices"
        else f"For {name}, {_stated(results, result)}, and the policy wants {rule(result)}."
        for result in failed
        if result.path not in shares
    ]


def _stated(results: Results, result: Result) -> str:
    return f'"{title(results, result)}" is {with_range(result)}'


def _of_slice(results: Results, name: str, worst: Result) -> str:
    group, measure = in_slice(results, worst) or (EVERYTHING, worst.definition)
    figure = f'"{title_of(results, measure)}" is {with_range(worst)} on {worst.n:,} examples'
    if group == EVERYTHING:
        unproven = "" if worst.verdict == "fail" else " That blocks a pass, and is not enough for a fail."
        return f"For {name}, {figure}, and that mean must be {rule(worst)}.{unproven}"
    how = "fails" if worst.verdict == "fail" else "looks bad, on too few examples to fail,"
    return f"{name} {how} for the records with {group}: {figure}, and must be {rule(worst)}."


def _change(results: Results, result: Result) -> str:
    examples = f"on the same {result.n:,} examples"
    if result.verdict == "fail":
        return f"For {result.method}, {_stated(results, result)} {examples}, wholly below {result.threshold:.2f}."
    return (
        f"Since the baseline, how often it beats random {results.info.terms.nouns.units} has changed by "
        f"{result.value:+.2f} {examples}; {possible_drop(result)}."
    )


def _doubt(results: Results, name: str, gating: list[Result], with_advice: bool) -> list[str]:
    design = results.info.design
    if doubts := design.standing_doubts(results.info.policy):
        weak = ["If the model is known to be this weak, set accept_weak_model = true in the policy."]
        withheld = f"The verdict on {name} is withheld, since {str(doubts[0].cause).partition('. ')[0]}."
        return [withheld, *(weak if with_advice and all(doubt.of_weakness for doubt in doubts) else [])]
    sentences = []
    skipped = [result for result in gating if result.verdict == "skipped"]
    for why in dict.fromkeys(result.reason for result in skipped):
        checks = listed(list(dict.fromkeys(result.check for result in skipped if result.reason == why)))
        sentences.append(f"For {name}, {checks} could not run: {why}.")
    if with_advice and skipped and skipped[0].method not in (MODEL, *design.methods):
        sentences.append(f"Run the audit again with --require {name}.")
    blocking = [each for each in gating if each.is_due_to(LOOKS_BAD) or each.is_due_to(UNDER_BAR)]
    undecided = [result for result in gating if result.verdict == "inconclusive" and result not in blocking]
    sentences += [_of_slice(results, name, each) for each in blocking]
    if other := next((result for result in undecided if not result.is_due_to(STRADDLES)), None):
        is_its_own = (is_generic(other.check) or other.is_due_to(LIKELY_DROP)) and not other.is_due_to(TOO_FEW_EXAMPLES)
        which = f'"{title(results, other)}" is undecided: ' if is_its_own else ""
        sentences.append(f"For {name}, {which}{other.reason}.")
    if close := [result for result in undecided if result.is_due_to(STRADDLES)]:
        figures = [
            f"{_stated(results, each)}, which could lie on either side of {each.threshold:.{digits_of(each)}f}"
            for each in sorted(close, key=lambda each: -each.shortfall)[:_MOST_STATED]
        ]
        more = f" The same holds for {len(close) - len(figures)} more." if len(close) > len(figures) else ""
        sentences.append(f"For {name}, {', and '.join(figures)}.{more}")
    advised = advice(results, undecided) if with_advice and undecided and not skipped else None
    return [*sentences, advised.sentence] if advised and advised.sentence else sentences
