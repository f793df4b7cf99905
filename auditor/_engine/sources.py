"""Reads what an audit needs besides the model. All of it is checked before the model is loaded."""

from collections.abc import Sequence

from auditor._config.definitions import UNNAMED
from auditor._config.heatmap_names import named_files
from auditor._core.audit import Sources
from auditor._data import Data, Dataset, Fields
from auditor._data.heatmaps import Supplied, read_heatmaps, with_heatmaps
from auditor._data.kinds import dataset_in, table_in
from auditor._data.records.given import with_given
from auditor._data.records.other_columns import OtherColumns
from auditor._data.sampling import pages
from auditor._data.sourced import has_sources, read_sourced
from auditor._engine.plan import may_run
from auditor._engine.request import Request
from auditor._report.report import Report
from auditor._results.baseline import Baseline, on_this_data
from auditor._util.errors import AuditError


class SourceReader:
    """It opens each source once, since a pipe cannot be opened again when the model turns out to read more columns."""

    def __init__(self, data: Data, request: Request, trained_on: Fields | None = None) -> None:
        settings, checks = request.settings, request.registry.checks.values()
        self._request, self._trained_on = request, trained_on
        self._baseline = Baseline.of(settings.baseline, Report.load(settings.baseline)) if settings.baseline else None
        self._fields = Fields(settings.text_field, settings.pair_field, settings.label_field)
        of_checks = [column for check in checks if may_run(check, request) for column in check.columns]
        self._columns = list(dict.fromkeys([*of_checks, *request.slice_by]))
        self._heatmaps: dict[tuple[str | None, str | None], Supplied] = {}  # by the columns of the texts
        self.table = table_in(data, self._fields, trained_on, settings.answer_field)
        # Only the model can tell, where a question and its context might as well be a pair of texts.
        self.for_generator = settings.task == "generation" or bool(settings.answer_field or settings.prompt)
        self.as_texts: AuditError | None = None  # why it could be read only as a generator's

    @property
    def likely_given(self) -> tuple[str, ...]:
        """Without the columns that the baseline's model read, no record would match one of its own."""
        return self._baseline.results.info.data.given if self._baseline else ()

    def read(self, given: Sequence[str]) -> Sources:
        """`given` names the columns that the model reads besides the text."""
        settings, baseline = self._request.settings, self._baseline
        dataset = self._dataset(given)
        if (texts := (dataset.fields.text, dataset.fields.pair)) not in self._heatmaps:
            sources = named_files(settings.attributions) | dict(self._request.heatmap_objects)
            self._heatmaps[texts] = {
                name: read_heatmaps(source, dataset, self._request.registry.methods, _in_python(name))
                for name, source in sources.items()
            }
        heatmaps = self._heatmaps[texts]
        if given:
            dataset = with_given(dataset, given, self._columns, self.table.may_group_thousands)
        later_pages = pages(with_heatmaps(dataset, *heatmaps.values()) if heatmaps else dataset, settings.seed)
        first_page = next(later_pages)
        if baseline:
            baseline = on_this_data(baseline, settings, dataset, first_page)
        return Sources(dataset, heatmaps, baseline, first_page, later_pages, tuple(given))

    def _dataset(self, given: Sequence[str]) -> Dataset:
        if not self.for_generator:
            try:
                dataset = dataset_in(self.table, self._fields, self._columns, self._trained_on, given)
                next(dataset.records() if has_sources(self.table) else iter(()), None)
                return dataset
            except AuditError as error:
                if not (has_sources(self.table) or self._fields.pair):
                    raise
                self.as_texts = error
        if self._request.settings.attributions or self._request.heatmap_objects:
            raise self.as_texts or AuditError(
                "--attributions gives a record one heatmap, and a generator needs one for each statement. "
                "Make them in a method of your own, with --plugin."
            )
        try:
            others = OtherColumns(self.table, self._columns)
            return read_sourced(self.table, self._fields, self._request.settings.answer_field, others)
        except AuditError as error:
            raise (error if self.for_generator else self.as_texts or error) from None


def _in_python(name: str) -> str:
    return "attributions" if name == UNNAMED else f'attributions["{name}"]'
