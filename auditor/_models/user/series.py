"""`auditor.wrap_series`: a user's own time series module."""

from auditor._config.settings import Settings
from auditor._models.data_shape import DataShape
from auditor._models.loaded import LoadedModel


class WrappedSeries:
    def loaded(self, name: str | None, settings: Settings, shape: DataShape) -> LoadedModel:
        raise NotImplementedError


def wrap_series() -> WrappedSeries:
    raise NotImplementedError
