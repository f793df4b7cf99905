"""Which charts a report shows, and of what."""

from math import log

import numpy as np

from auditor._render.html import charts
from auditor._render.html.charts import Chart
from auditor._render.html.tables import Tables
from auditor._render.terms import in_terms_of
from auditor._report.report import Report

PERCENTS = (5, 10, 20, 30, 50)
_TAUS = {"tau_gradient": "gradients", "tau_loo": "leave-one-out", "tau_gradient_loo": "one with the other"}
_HEAD_MAPS = {
    "win_rate": "Win rate on erasure (chance is 0.50)",
    "uniform_shift": "Change in log-odds when flattened",
    "uniform_tvd": "Change in the output when flattened (TVD)",
    "special": "Share on special tokens",
    "self": "Share on the token itself",
    "previous": "Share on the previous token",
    "next": "Share on the next token",
    "punctuation": "Share on punctuation",
    "other_sentence": "Share on the other sentence",
    "entropy": "Entropy, in nats",
}


def mean_curve(tables: Tables, method: str, series: str) -> list[float]:
    """The mean effect at each percent. A short text has one point for several percents: the next at or above."""
    per_example = []
    for points in tables.curves("erasure", method, series).values():
        shares, effects = np.array(sorted(points)).T
        nearest = np.searchsorted(shares, np.array(PERCENTS) / 100 - 1e-9).clip(max=len(shares) - 1)
        per_example.append(effects[nearest])
    return np.mean(per_example, axis=0).tolist()


def erasure_charts(tables: Tables) -> dict[str, list[Chart]]:
    series = ("hiding", "hiding_random", "keeping", "keeping_random")
    means = {
        method: {name: mean_curve(tables, method, name) for name in series}
        for method in tables.methods
        if tables.curves("erasure", method, "hiding")
    }
    # One scale for all, so that switching the method compares like with like.
    limits = charts.covering([value for curves in means.values() for curve in curves.values() for value in curve])
    ways = {
        "hiding": ("Hiding the top words: higher is better", "Words hidden"),
        "keeping": ("Keeping only the top words: lower is better", "Words kept"),
    }
    return {
        method: [
            charts.curves(
                in_terms_of(tables.report, title),
                PERCENTS,
                {method: curves[way], in_terms_of(tables.report, "random words"): curves[f"{way}_random"]},
                limits,
                (in_terms_of(tables.report, across), _effect_name(tables, method)),
            )
            for way, (title, across) in ways.items()
        ]
        for method, curves in means.items()
    }


def _effect_name(tables: Tables, method: str) -> str:
    if tables.report.run["design"]["score_output"]:
        return f"{'Drop' if method in tables.signed else 'Change'} in score, in spreads"
    return "Drop in probability" if method in tables.signed else "Change in output"


def spread_charts(tables: Tables) -> dict[str, list[Chart]]:
    return {method: found for method in tables.methods if (found := _spreads(tables, method))}


def _spreads(tables: Tables, method: str) -> list[Chart]:
    def samples(check: str, names: dict[str, str]) -> dict[str, list[float]]:
        found = {name: list(tables.values(check, method, measure).values()) for measure, name in names.items()}
        return {name: values for name, values in found.items() if values}

    found = []
    if taus := samples("agreement", _TAUS):
        title = in_terms_of(tables.report, "Does it rank words as others do?")
        found.append(charts.histogram(title, taus, (-1, 1), "Kendall's tau"))
    if changes := samples("permutation", {"tvd": "shuffled", "uniform_tvd": "flattened"}):
        limits = charts.covering([max(values) for values in changes.values()], least_span=0.1)
        found.append(charts.histogram("Do other weights change the output?", changes, limits, "Permutation TVD"))
    bound = any(tables.values("adversarial", method, "searched").values())
    if distances := samples("adversarial", {"jsd": "furthest found (a lower bound)" if bound else "furthest possible"}):
        label = "Adversarial JSD (0.69 is an opposite heatmap)"
        found.append(charts.histogram("Would another heatmap do as well?", distances, (0, log(2)), label))
    return found


def head_maps(report: Report) -> dict[str, list[Chart]]:
    assert report.heads is not None
    heads, best = report.heads.to_pylist(), report.run["heads"]["best"]
    return {
        title: [charts.head_map(title, heads, column, best, 0.5 if column == "win_rate" else None)]
        for column, title in _HEAD_MAPS.items()
        if any(row[column] is not None for row in heads)
    }
