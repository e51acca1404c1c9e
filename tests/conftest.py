import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def assets():
    """The folder of real data files and face models, which the project does not ship."""
    folder = os.environ.get("NEARKIN_TEST_ASSETS")
    if not folder:
        pytest.skip("NEARKIN_TEST_ASSETS is not set")
    return Path(folder)
