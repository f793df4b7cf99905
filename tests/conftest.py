import gc
import os
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import settings
from support import ROOT, SAMPLE_DATA, SAMPLE_MODEL

import auditor

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")

SHARED = Path(os.environ.get("AUDITOR_DATA", ROOT.parent / "shared" / "data"))
# The slowest go first, so that no worker is left with a long file at the end.
FIRST = (
    "batch",
    "models",
    "generators",
    "served",
    "golden",
    "render",
    "cli",
    "engine",
    "methods",
    "checks",
    "results",
    "project",
)

# As the program does: torch and transformers make millions of lasting objects, which Python would keep searching.
gc.set_threshold(20_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    cases = Counter()
    for item in items:
        if share := item.get_closest_marker("one_in"):
            if cases[item.function] % share.args[0]:
                item.add_marker("slow")
            cases[item.function] += 1
    places = {folder: place for place, folder in enumerate(FIRST)}
    items.sort(key=lambda item: places.get(item.path.parent.name, len(FIRST)))


def pytest_collection_finish():
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("shared_data") and not SHARED.is_dir():
        pytest.skip("the public data sets are not here; set AUDITOR_DATA to their folder")
    if item.get_closest_marker("hub") and not os.environ.get("AUDITOR_HUB_TESTS"):
        pytest.skip("downloads a model from the Hugging Face hub; set AUDITOR_HUB_TESTS=1 to run it")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets. Mark the test `shared_data`."""
    return SHARED


@pytest.fixture(scope="session")
def sample_report():
    """A full audit of the sample BiLSTM, on 32 examples."""
    return auditor.audit(SAMPLE_MODEL, SAMPLE_DATA, examples=32)
