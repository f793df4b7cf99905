"""Where in an input the attention and the evidence lie, on average."""

from auditor._render.sections.blocks import Curve, Curves, Row, Scale, Section, Table
from auditor._render.sections.phrases import estimate, is_proven_above, mean, question
from auditor._results.curves import Point, Profile, mean_profiles
from auditor._results.results import Results
from auditor._util.wording import listed

_TENTHS = range(1, 11)
_ENDS = {"excess_start": "the start", "excess_end": "the end"}


def position_section(results: Results) -> Section | None:
    profiles = mean_profiles(results)
    if not profiles:
        return None
    shown = {method: own["attention"] for method, own in profiles.items()}
    shown["evidence"] = next(iter(profiles.values()))["evidence"]
    rows = [
        Row((name, *(f"{height:.2f}" for height in heights.reshape(len(_TENTHS), -1).mean(1))))
        for name, (_, heights) in shown.items()
    ]
    highest = [float(heights.max()) for own in profiles.values() for _, heights in own.values()]
    scales = Scale(0, 100, "Place in the text", "%"), Scale.around(highest, "Weight (flat is 1)")
    charts = [
        Curves(
            f"Position profile of {method}",
            [
                Curve(method, _points(own["attention"]), "first"),
                Curve("evidence (leave-one-out)", _points(own["evidence"]), "second"),
            ],
            *scales,
        )
        for method, own in profiles.items()
    ]
    return Section(
        question(results, "position"),
        tables=[Table(("tenth of the text", *map(str, _TENTHS)), rows, numbers=_TENTHS)],
        key=f"Flat is 1. The evidence is what hiding each {results.info.terms.nouns.unit} alone does.",
        paragraphs=[_finding(results, method) for method in profiles],
        charts={"": charts},
    )


def _points(profile: Profile) -> list[Point]:
    return list(zip(100 * profile[0], profile[1], strict=True))


def _finding(results: Results, method: str) -> str:
    own = {result.measure: result for result in results.judged.of("position", method)}
    bias = own.get("excess_bias")
    leans = [place for name, place in _ENDS.items() if is_proven_above(own.get(name), 0)]
    if leans or is_proven_above(bias, 0):
        opening = f"{method} leans to {listed(leans or ['the ends'])} more than the evidence does."
    else:
        opening = f"No lean of {method} is proven on {bias.n if bias else 0:,} examples."
    start, end = (mean(own.get(name)) for name in _ENDS)
    return (
        f"{opening} Its share in the first and last fifths, less that of the evidence, is {estimate(bias)}: "
        f"{start} at the start and {end} at the end."
    )
