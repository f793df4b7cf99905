"""What an audit reads besides the model. All of it is checked before the model is loaded."""

from collections.abc import Iterator
from dataclasses import dataclass

from auditor._config.definitions import METHODS
from auditor._config.policy import Policy
from auditor._config.settings import Settings
from auditor._data import Data, Dataset, Fields, open_dataset
from auditor._data.heatmaps import Heatmaps, read_heatmaps, with_heatmaps
from auditor._data.sampling import Page, pages
from auditor._results.baseline import Baseline, check_same_draw, load_baseline


@dataclass(frozen=True)
class Inputs:
    settings: Settings
    policy: Policy
    dataset: Dataset
    heatmaps: Heatmaps | None
    baseline: Baseline | None
    first_page: Page
    later_pages: Iterator[Page]


def read_inputs(data: Data, settings: Settings, policy: Policy) -> Inputs:
    baseline = load_baseline(settings.baseline, policy) if settings.baseline else None
    dataset = open_dataset(data, Fields(settings.text_field, settings.pair_field, settings.label_field))
    known = [method.name for method in METHODS]
    heatmaps = read_heatmaps(settings.attributions, dataset, known) if settings.attributions else None
    later_pages = pages(with_heatmaps(dataset, heatmaps) if heatmaps else dataset, settings.seed)
    first_page = next(later_pages)
    if baseline:
        check_same_draw(baseline, settings, dataset, first_page)
    return Inputs(settings, policy, dataset, heatmaps, baseline, first_page, later_pages)
