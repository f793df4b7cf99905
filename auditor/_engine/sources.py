"""Reads what an audit needs besides the model. All of it is checked before the model is loaded."""

from auditor._core.audit import Sources
from auditor._data import Data, Fields, open_dataset
from auditor._data.heatmaps import read_heatmaps, with_heatmaps
from auditor._data.sampling import pages
from auditor._engine.plan import may_run
from auditor._engine.request import Request
from auditor._report.report import Report
from auditor._results.baseline import Baseline, on_this_data


def read_sources(data: Data, request: Request, trained_on: Fields | None = None) -> Sources:
    settings, registry = request.settings, request.registry
    baseline = Baseline.of(settings.baseline, Report.load(settings.baseline)) if settings.baseline else None
    columns = [column for check in registry.checks.values() if may_run(check, request) for column in check.columns]
    dataset = open_dataset(
        data,
        Fields(settings.text_field, settings.pair_field, settings.label_field),
        dict.fromkeys([*columns, *request.slice_by]),
        trained_on,
    )
    heatmaps = read_heatmaps(settings.attributions, dataset, registry.methods) if settings.attributions else None
    later_pages = pages(with_heatmaps(dataset, heatmaps) if heatmaps else dataset, settings.seed)
    first_page = next(later_pages)
    if baseline:
        baseline = on_this_data(baseline, settings, dataset, first_page)
    return Sources(dataset, heatmaps, baseline, first_page, later_pages)
