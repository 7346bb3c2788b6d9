import os

import pytest

from support import Shop


@pytest.fixture(scope="session", autouse=True)
def no_outside_settings():
    """The developer's own output folder must never be a test's."""
    for name in ("ASSAY_OUT", "ASSAY_RUN", "MAKEFLAGS", "WORKBOOK", "SOURCE", "OUT", "ARGS"):
        os.environ.pop(name, None)


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)
