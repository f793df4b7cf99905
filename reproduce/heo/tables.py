"""Our figures beside the published ones."""

import numpy as np

from auditor._checks.abstention import ABSTAINING
from auditor._config.definitions import MODEL
from auditor._render.sections.uncertainty import counts_left
from auditor._training.spread import state_of
from reproduce.heo.degraded import DAMAGES
from reproduce.seeds import Runs
from reproduce.tables import joined, measure_over_seeds, over_seeds, table, verdicts

PUBLISHED_ECE = {"retain": "0.069", "retain-stochastic": "0.075", "ua": "0.023"}  # from the reliability diagram


def tables(runs: Runs) -> str:
    return joined(
        [_quality(runs), _abstention(runs, "error_rate"), _abstention(runs, "false_negatives"), _spread(runs)]
    )


def _quality(runs: Runs) -> str:
    rows = []
    for model, own in runs.items():
        reports = [run.report for run in own]
        measured = [measure_over_seeds(reports, f"calibration.{name}", MODEL) for name in ("auroc", "ece")]
        dev = over_seeds(run.training["dev_auroc"] for run in own)
        rows.append([model, dev, *measured, PUBLISHED_ECE.get(model, "-"), verdicts(reports)])
    caption = (
        "On the test set, with the verdicts on the contributions.\n"
        "± covers the 95% interval over the seeds, on the same records."
    )
    return table(caption, ["model", "dev AUROC", "AUROC", "ECE", "the paper's ECE", "verdicts"], rows)


def _abstention(runs: Runs, measure: str) -> str:
    rows = []
    for model, own in runs.items():
        counts = [found for run in own if "spread" in (found := counts_left(run.report, measure))]
        if counts:
            by_spread, by_margin = (np.array([found[rule] for found in counts]).T for rule in ("spread", "margin"))
            rows.append([model, *(over_seeds(column, 1) for column in (*by_spread, by_margin[-1]))])
    what = "Wrong answers" if measure == "error_rate" else "False negatives"
    caption = f'{what} that are left, by the share of "I don\'t know": by the spread, and last by the margin.'
    header = ["model", *(f"{share}%" for share in (0, *ABSTAINING)), f"{ABSTAINING[-1]}%, by margin"]
    return table(caption, header, rows)


def _spread(runs: Runs) -> str:
    rows = []
    for model, own in runs.items():
        for weight in ("alpha", "beta") if "test_spread" in own[0].training else ():
            figures = [run.training["test_spread"][weight] for run in own]
            states = [state_of(each) for each in figures]
            tally = "; ".join(f"{states.count(state)}: {state}" for state in dict.fromkeys(states))
            rows.append([model, weight, *(over_seeds((f[name] for f in figures), 2) for name in figures[0]), tally])
    caption = (
        "The learned spread on the test set: its mean; how much it varies with the input, as a share of that; and its\n"
        "rise, as a factor, with half the cells or half the variables withheld, with noise of one standard deviation\n"
        "on every value, and with a tenth of the values set four deviations from the mean."
    )
    return table(caption, ["model", "weight", "mean", "variation", *DAMAGES, "seeds in which it..."], rows)
