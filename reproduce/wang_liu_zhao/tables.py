"""Our figures beside the published ones."""

import numpy as np

from auditor._config.definitions import MODEL
from auditor._results.curves import mean_profiles
from reproduce.seeds import Runs
from reproduce.tables import joined, measure_over_seeds, over_seeds, table, verdicts
from reproduce.wang_liu_zhao.gates import WORDS

# MAP and MRR on WikiQA.
PUBLISHED = {
    "gru": "0.658 / 0.669",
    "oarnn": "0.688 / 0.701",
    "iarnn-word": "0.710 / 0.723",
    "iarnn-context": "0.718 / 0.734",
    "iarnn-context-occam": "0.734 / 0.742",
    "iarnn-gate": "0.726 / 0.739",
}
# Read off the paper's plots, which are of LSTMs.
PUBLISHED_PROFILES = {
    "oarnn": "1.19, 0.85, 1.37",
    "oarnn-one-direction": "0.89, -, 1.39",
    "iarnn-word": "0.90 to 1.08",
}


def tables(runs: Runs) -> str:
    attending = {model: own for model, own in runs.items() if model != "gru"}
    return joined([_ranking(runs), _position(attending), _gates(runs), _faithfulness(attending)])


def profiles_of(runs: Runs, series: str) -> dict[str, np.ndarray]:
    """By model, `[seeds, places]`."""
    found = {model: [mean_profiles(run.report).get("attention") for run in own] for model, own in runs.items()}
    return {model: np.array([each[series][1] for each in own if each]) for model, own in found.items() if any(own)}


def _ranking(runs: Runs) -> str:
    rows = []
    for model, own in runs.items():
        measured = [
            measure_over_seeds((run.report for run in own), f"ranking.{name}", MODEL) for name in ("map", "mrr")
        ]
        dev = over_seeds(run.training["dev_map"] for run in own)
        rows.append([model, dev, *measured, PUBLISHED.get(model, "-")])
    caption = "Ranking on the test set. ± covers the 95% interval over the seeds, on the same questions."
    return table(caption, ["model", "dev MAP", "MAP", "MRR", "the paper's MAP / MRR"], rows)


def _position(runs: Runs) -> str:
    def places(profiles: np.ndarray) -> str:
        tenths = profiles.mean(0).reshape(10, -1).mean(1)
        return ", ".join(f"{value:.2f}" for value in (tenths[0], tenths[4:6].mean(), tenths[-1]))

    attention, evidence = (profiles_of(runs, series) for series in ("attention", "evidence"))
    rows = [
        [
            *(model, places(attention[model]), PUBLISHED_PROFILES.get(model, "-"), places(evidence[model])),
            measure_over_seeds((run.report for run in runs[model]), "position.excess_bias", "attention", 2),
        ]
        for model in attention
    ]
    caption = "Position: the height of the first tenth of the answer, the middle fifth and the last tenth. Flat is 1."
    return table(caption, ["model", "attention", "the paper's", "evidence", "excess_bias"], rows)


def _gates(runs: Runs) -> str:
    gated = {model: [run.training["gates"] for run in own] for model, own in runs.items() if "gates" in own[0].training}
    rows = [
        [
            model,
            *(over_seeds((each["by_word"].get(word, {}).get("total") for each in own), 2) for word in WORDS),
            *(over_seeds((each[name] for each in own), 2) for name in ("mean", "gini")),
        ]
        for model, own in gated.items()
    ]
    if rows:
        counted = next(iter(gated.values()))[0]["by_word"]
        rows.append(["(questions)", *(str(counted.get(word, {}).get("questions", 0)) for word in WORDS), "", ""])
    caption = (
        "Over all the test set's candidates: the total of an answer's gates by question word, the mean gate,\n"
        "and the gates' Gini index, which is 0 if they are all alike."
    )
    return table(caption, ["model", *WORDS, "mean", "Gini"], rows)


def _faithfulness(runs: Runs) -> str:
    paths = ("erasure.win_hiding", "erasure.win_keeping", "permutation.moved", "agreement.tau_loo")
    rows = []
    for model, own in runs.items():
        reports = [run.report for run in own]
        rows.append([model, *(measure_over_seeds(reports, path, "attention", 2) for path in paths), verdicts(reports)])
    caption = "Is the attention faithful? The heatmap of iarnn-gate is the auditor's definition, not the paper's."
    return table(caption, ["model", *(path.partition(".")[2] for path in paths), "verdicts"], rows)
