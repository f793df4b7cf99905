"""Do the model's probabilities mean what they say?"""

import numpy as np

from auditor._checks.estimates import Estimates, Predictions
from auditor._stats import intervals
from auditor._stats.calibration import Forecasts, auroc, ece_interval, squared_errors


def measure(predictions: Predictions, estimates: Estimates) -> None:
    probabilities, truths = np.exp(predictions.log_probabilities), predictions.truths
    count = len(truths)
    forecasts = Forecasts.of(probabilities, truths)
    estimates.add("calibration.ece", forecasts.ece, ece_interval(forecasts), count)

    errors = squared_errors(probabilities, truths)
    interval = intervals.mean_interval(errors, (0, 1 if forecasts.two_classes else 2), [count])
    estimates.add("calibration.brier", float(errors.mean()), interval, count)

    area, limits = auroc(predictions.log_probabilities, truths) or (None, None)
    estimates.add("calibration.auroc", area, limits, count, None if limits else "only one class is present")

    sizes = forecasts.per_bin()
    stated, happened = (forecasts.per_bin(values)[sizes > 0] for values in (forecasts.stated, forecasts.happened))
    sizes = sizes[sizes > 0]
    estimates.curve("calibration", "reliability", zip(stated / sizes, happened / sizes, strict=True))
    estimates.curve("calibration", "records", zip(stated / sizes, sizes, strict=True))
