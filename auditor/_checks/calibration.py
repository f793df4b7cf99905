"""Do the model's probabilities mean what they say?"""

import numpy as np

from auditor._checks.labelled import Predictions, on_predictions
from auditor._config.definitions import MODEL, CheckInfo, Measure
from auditor._core.audit import Audit
from auditor._stats import intervals
from auditor._stats.calibration import Forecasts, auroc, ece_interval, squared_errors

INFO = CheckInfo(
    "calibration",
    "Do the model's probabilities mean what they say?",
    (
        Measure("ece", "Expected calibration error", higher_is_better=False),
        Measure("brier", "Squared error of the probabilities (Brier score)", bounds=(0, 2), higher_is_better=False),
        Measure("auroc", "Tells the classes apart (area under the ROC curve)"),
    ),
    about="model",
    whole_data=True,
)


def _measure(audit: Audit, predictions: Predictions) -> None:
    findings = audit.findings
    probabilities, truths = np.exp(predictions.log_probabilities), predictions.truths
    count = len(truths)
    forecasts = Forecasts.of(probabilities, truths)
    findings.estimate(INFO, "ece", forecasts.ece, ece_interval(forecasts), count)

    errors = squared_errors(probabilities, truths)
    interval = intervals.mean_interval(errors, (0, 1 if forecasts.two_classes else 2), [count])
    findings.estimate(INFO, "brier", float(errors.mean()), interval, count)

    area, limits = auroc(predictions.log_probabilities, truths) or (None, None)
    findings.estimate(INFO, "auroc", area, limits, count, None if limits else "only one class is present")

    sizes = forecasts.per_bin()
    stated, happened = (forecasts.per_bin(values)[sizes > 0] for values in (forecasts.stated, forecasts.happened))
    sizes = sizes[sizes > 0]
    findings.curve(None, INFO, MODEL, "reliability", stated / sizes, happened / sizes)
    findings.curve(None, INFO, MODEL, "records", stated / sizes, sizes)


CHECK = on_predictions(INFO, _measure)
