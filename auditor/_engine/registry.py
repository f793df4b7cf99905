"""The methods and checks that one run knows, the built-in ones and a user's alike."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from auditor._checks import CHECKS
from auditor._config.definitions import MODEL, UNNAMED, Definitions
from auditor._core.check import Check
from auditor._core.method import Method
from auditor._core.model import Model, Traits
from auditor._data.heatmaps import Supplied
from auditor._methods import METHODS
from auditor._methods.custom import supplied_method
from auditor._util.errors import AuditError

_RESERVED = (MODEL, "adversarial")  # the second is the adversary's heatmap, in attributions.parquet


@dataclass
class Registry:
    methods: dict[str, Method] = field(default_factory=dict)
    checks: dict[str, Check] = field(default_factory=dict)
    plugins: dict[str, str | None] = field(default_factory=dict)  # each one's name, with the hash of its code
    replaced: list[str] = field(default_factory=list)  # built-in methods whose names supplied heatmaps took

    @classmethod
    def built_in(cls) -> "Registry":
        return cls({method.name: method for method in METHODS}, {check.name: check for check in CHECKS})

    def add(self, part: Method | Check, origin: str) -> None:
        if any(part is known for known in (*self.methods.values(), *self.checks.values())):
            return
        # Methods and checks share the names of the stages in run.json.
        if self.knows(part.name) or (isinstance(part, Method) and part.name in _RESERVED):
            raise AuditError(f"The plug-in {origin} takes the name '{part.name}', which is in use. Give it another.")
        if isinstance(part, Check):
            self.checks[part.name] = part
        else:  # the controls stay last
            ordered = sorted([*self.methods.values(), part], key=lambda method: method.info.control)
            self.methods = {method.name: method for method in ordered}

    def supply(self, name: str) -> None:
        """Heatmaps that are named after a built-in method, as those of the shap library will be, take its place."""
        known = self.methods.get(name)
        is_needed = known is not None and (known.info.control or known.info.reads_attention or known not in METHODS)
        if is_needed or name in (*self.checks, *_RESERVED):
            raise AuditError(f"The auditor needs the name '{name}' itself. Call those heatmaps my-{name}.")
        if known and name != UNNAMED:
            self.replaced.append(name)
            self.methods[name] = supplied_method(name)
        elif not known:
            self.add(supplied_method(name), name)

    @property
    def seen(self) -> dict[str, str]:
        """The method that was made from each of these records, by the record's key."""
        return {key: method.name for method in self.methods.values() for key in method.seen}

    def accept(self, model: Model) -> None:
        """Refuses a model that some method was not made for."""
        for method in self.methods.values():
            if method.accept:
                method.accept(model)

    def knows(self, name: str) -> bool:
        return name in self.methods or name in self.checks

    @property
    def definitions(self) -> Definitions:
        methods = tuple(method.info for method in self.methods.values())
        return Definitions(methods, tuple(check.info for check in self.checks.values()))

    def methods_for(self, names: Iterable[str], traits: Traits, heatmaps: Supplied | None = None) -> list[Method]:
        """As they run on this model."""
        families = ((name, self.methods[name.partition(":")[0]]) for name in names)
        return [method.adapted(name, traits, heatmaps or {}) if method.adapted else method for name, method in families]
