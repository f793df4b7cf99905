"""A module's attributes and parts at one moment. Some modules rebuild themselves to suit an input, for good."""

from typing import Any

import torch
from torch import nn


def parts_of(module: nn.Module) -> list[nn.Module]:
    """Breadth first. `module.modules()` spells out every name, which is too slow to do on each call."""
    parts, seen = [module], {id(module), id(None)}
    for part in parts:
        for child in part._modules.values():
            if id(child) not in seen:
                seen.add(id(child))
                parts.append(child)  # type: ignore[arg-type]
    return parts


class State:
    """Shallow: it holds the same tensors, and does not see their values change."""

    def __init__(self, module: nn.Module) -> None:
        parts = [part for part in parts_of(module) if not isinstance(part, torch.jit.ScriptModule)]
        self._parts = [(part._modules, part._modules.copy()) for part in parts]
        tables: list[dict[str, Any]] = [own for part in parts for own in (vars(part), part._buffers)]
        self._tables = [*self._parts, *((table, table.copy()) for table in tables)]

    @property
    def has_changed(self) -> bool:
        return any(_differs(*pair) for pair in self._tables)

    @property
    def has_other_parts(self) -> bool:
        pairs = ((part, now.get(name)) for now, then in self._parts for name, part in then.items())
        return any(then is not None and now is not then for then, now in pairs)

    def restore(self) -> None:
        for now, then in self._tables:
            if _differs(now, then):
                for name in now.keys() - then.keys():
                    del now[name]
                now.update(then)


def _differs(now: dict[str, Any], then: dict[str, Any]) -> bool:
    return now.keys() != then.keys() or any(now[name] is not value for name, value in then.items())
