"""What hiding and keeping each method's top units does, against random ones."""

from collections.abc import Sequence

from auditor._render.sections.blocks import Curve, Curves, Scale, Section
from auditor._results.curves import mean_erasure
from auditor._results.results import Results

PERCENTS = (5, 10, 20, 30, 50)
_WAYS = {
    "hiding": ("Hiding the top {units}: higher is better", "hidden"),
    "keeping": ("Keeping only the top {units}: lower is better", "kept"),
}
_CURVES = ("hiding", "hiding_random", "keeping", "keeping_random")


def erasure_section(results: Results, methods: Sequence[str]) -> Section | None:
    nouns = results.info.terms.nouns
    means = {method: {name: mean_erasure(results, method, name, PERCENTS) for name in _CURVES} for method in methods}
    # One scale for all, so that switching the method compares like with like.
    effects = [effect for own in means.values() for curve in own.values() for effect in curve]
    if not effects:
        return None

    def chart(method: str, way: str) -> Curves:
        title, done = _WAYS[way]
        own, random = (list(zip(PERCENTS, means[method][name], strict=True)) for name in (way, f"{way}_random"))
        return Curves(
            nouns.fill(title),
            [Curve(method, own, "first", dots=True), Curve(f"random {nouns.units}", random, "yardstick", dots=True)],
            Scale(0, max(PERCENTS), f"{nouns.units.capitalize()} {done}", "%"),
            Scale.around(effects, _effect_name(results, method)),
        )

    return Section(
        f"Erasure against random {nouns.units}",
        paragraphs=[
            f"A faithful heatmap's top {nouns.units} change the prediction when hidden, and hold it when kept alone. "
            "Lines are means over the examples."
        ],
        charts={method: [chart(method, way) for way in _WAYS] for method in methods if means[method]["hiding"]},
    )


def _effect_name(results: Results, method: str) -> str:
    signed = results.definitions.method(method).signed
    if results.info.design.score_output:
        return f"{'Drop' if signed else 'Change'} in score, in spreads"
    return "Drop in probability" if signed else "Change in output"
