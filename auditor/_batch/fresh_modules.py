"""The user's modules may keep state, which must not pass from one load of a model to the next."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from auditor._models.user.loader_sources import local_modules


@contextmanager
def forgetting_own_modules() -> Iterator[None]:
    before = local_modules()
    try:
        yield
    finally:
        for name, file in local_modules().items():
            if name not in before and file.suffix == ".py":  # a compiled extension cannot be imported twice
                del sys.modules[name]
