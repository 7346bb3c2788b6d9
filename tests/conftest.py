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


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share builds, so they stay on one worker. Long ones that share nothing start first."""
    items.sort(key=lambda item: item.path.name != "test_notebooks.py")
    for item in items:
        if item.path.name != "test_notebooks.py":
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
