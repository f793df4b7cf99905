"""What the user asked for, with every name in it known to exist."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from auditor._config.heatmap_names import named_files
from auditor._config.policy import Policy
from auditor._config.policy_file import PolicyFile, policy_for_audit
from auditor._config.settings import Settings
from auditor._core.check import Check
from auditor._core.method import Method
from auditor._engine.plugins.loading import load_plugins
from auditor._engine.registry import Registry
from auditor._methods import fitted


@dataclass(frozen=True)
class Request:
    settings: Settings
    policy: Policy
    registry: Registry
    heatmap_objects: Mapping[str, Any] = field(default_factory=dict)  # the supplied heatmaps that are in no file
    whole_accuracy: bool = False  # also measure accuracy on all the labelled records, as a batch does

    @classmethod
    def of(cls, settings: Settings, file: PolicyFile | None, objects: Sequence[Method | Check] = ()) -> "Request":
        registry = registry_for(settings, file.names if file else (), objects)
        settings = file.with_cutoff(settings) if file else settings
        return cls(settings, policy_for_audit(settings, file, registry.definitions), registry)

    @property
    def slice_by(self) -> list[str]:
        return list(dict.fromkeys([*(self.policy.slice_by or ()), *(self.settings.slice_by or ())]))


def registry_for(settings: Settings, in_policy: Sequence[str] = (), objects: Sequence[Method | Check] = ()) -> Registry:
    registry = Registry.built_in()
    for part in objects:
        registry.add(part, part.name)
        registry.plugins[part.name] = None
    if settings.fitted:
        registry.methods[fitted.FITTED.name] = fitted.from_file(settings.fitted)
    for name in named_files(settings.attributions):
        registry.supply(name)
    methods, checks = (*(settings.methods or ()), *(settings.require or ())), settings.checks or ()
    load_plugins(registry, settings.plugin or (), [*methods, *checks, *in_policy])
    definitions = registry.definitions
    for name in methods:
        definitions.method(name)
    for name in checks:
        definitions.check(name)
    return registry
