import os
from pathlib import Path

import pytest
from hypothesis import settings

# First calls compile, and a failure must repeat on the next run.
settings.register_profile("project", deadline=None, derandomize=True, max_examples=40, database=None)
settings.load_profile("project")

# The tests run in parallel already.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets. A test that asks for it is skipped where there is none."""
    folder = os.environ.get("VICINAL_DATA")
    if not folder:
        pytest.skip("VICINAL_DATA is not set")
    return Path(folder)
