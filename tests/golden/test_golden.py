"""Every output of a few audits, and the model's work in each stage, so that no change goes unseen."""

import pytest
from golden.cases import CASES, differences, golden, observed


# Dropout's figures rest on torch's own random numbers, which another build may draw otherwise.
@pytest.mark.parametrize("case", [pytest.param(each, marks=[pytest.mark.slow] * (each == "dropout")) for each in CASES])
def test_the_outputs_and_the_work_are_as_they_were(case, tmp_path):
    assert list(differences(golden(case), observed(case, tmp_path), case)) == []
