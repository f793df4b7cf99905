"""The steps between a loaded model and heatmaps that can be judged on it."""

from collections.abc import Sequence

from auditor._core.example import Example
from auditor._core.model import Provenance
from auditor._core.probe import Probe
from auditor._data.heatmaps import Heatmaps, Supplied
from auditor._engine.supplied.checkpoint import check_hash, check_outputs, check_prediction
from auditor._engine.supplied.classes import of_another_class, with_class_of_output, with_models_classes
from auditor._util.causes import Cause

_COMPARED = 128  # records, before any is audited


def for_this_model(supplied: Supplied, typical: Sequence[Example], probe: Probe, provenance: Provenance) -> Supplied:
    """With the model's own names for their classes. Refuses those that were made for another model."""
    fitted: dict[str, Heatmaps] = {}
    for name, heatmaps in supplied.items():
        provenance.warnings += check_hash(heatmaps, provenance)
        own = with_models_classes(heatmaps, probe.traits.task)
        if any(claim.prediction is not None or claim.outputs for claim in own.claims.values()):
            examples = [each for each in probe.predict(typical[:_COMPARED]) if isinstance(each, Example)]
            for example in examples:
                check_prediction(own, example, probe)
            check_outputs(own, examples, probe)
            own = with_class_of_output(own, examples, probe)
        provenance.notes += own.notes[len(heatmaps.notes) :]
        fitted[name] = own
    return fitted


def objection_to(supplied: Supplied, probe: Probe, example: Example) -> Cause | None:
    """Why a predicted example cannot be audited with these heatmaps."""
    for heatmaps in supplied.values():
        check_prediction(heatmaps, example, probe)
    return of_another_class(supplied, example, probe)
