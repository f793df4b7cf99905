import numpy as np
import pytest
from support import SAMPLE_DATA, SAMPLE_MODEL, cli, rows, scores

import auditor


def test_the_gini_index_is_the_mean_difference_of_all_pairs_and_is_shown(tmp_path):
    cli(
        "check",
        SAMPLE_MODEL,
        SAMPLE_DATA,
        "--examples",
        3,
        "--methods",
        "loo",
        "--checks",
        "sparsity",
        "--out",
        tmp_path,
    )
    report = auditor.Report.load(tmp_path)
    measured = rows(report.measurements, check="sparsity")
    assert len(measured) == 12 and "single out a few words" in cli("report", tmp_path, "--details").out
    for each in measured:
        sizes = np.abs(scores(report, each["method"], each["row"]))
        assert each["value"] == pytest.approx(np.abs(sizes[:, None] - sizes).mean() / (2 * sizes.mean()))
