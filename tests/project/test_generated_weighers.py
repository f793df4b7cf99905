"""Planted rankers and series models: a twin whose evidence goes past its weights fails, and the honest one passes."""

from dataclasses import replace

import numpy as np
import pytest

from validation.weighers import rankers, series
from validation.weighers.mechanism import Mechanism, measured_truth
from validation.weighers.study import planted
from validation.zoo import FAITHFUL, UNFAITHFUL

HONEST = Mechanism("softmax", None, in_half=False, sharpness=6, gain=4, cues=1)


@pytest.fixture(autouse=True)
def few_records(monkeypatch):
    monkeypatch.setattr(series, "RECORDS", 32)
    monkeypatch.setattr(rankers, "QUESTIONS", 8)


@pytest.mark.parametrize(("fault", "truth", "verdict"), [(None, FAITHFUL, "pass"), ("bypass", UNFAITHFUL, "fail")])
def test_twins_of_retain(fault, truth, verdict):
    rng = np.random.default_rng(0)
    kind = series.PlantedSeries(rng, faithful=True)
    design = series.SeriesDesign(
        replace(HONEST, fault=fault), "retain", kind.design.variables, (6, 6), 0.2, True, "sigmoid"
    )
    kind.design = kind.net.design = design
    kind.series = [kind.one(label, rng) for label in kind.labels]
    assert measured_truth(kind.trials()) == truth
    assert kind.audit(methods=["attention"], checks=["erasure", "permutation"]).verdict == verdict


@pytest.mark.parametrize("family", ["rankers", "series"])
def test_a_number_always_draws_the_same_kind(family):
    assert planted(family, 3).design == planted(family, 3).design != planted(family, 4).design
