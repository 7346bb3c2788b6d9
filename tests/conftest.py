import os

import pytest
from filelock import FileLock

from support import Shop, assay, omdb_with_flaws, real_data


@pytest.fixture(scope="session", autouse=True)
def no_outside_settings():
    """The developer's own output folder must never be a test's."""
    for name in ("ASSAY_OUT", "ASSAY_RUN", "MAKEFLAGS", "WORKBOOK", "SOURCE", "OUT", "ARGS"):
        os.environ.pop(name, None)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each kernel would compile Assay anew


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.fixture(scope="session")
def real_build(tmp_path_factory, worker_id):
    """A workbook's output folder on real data, built once for all the workers. Copy it to change it."""
    base = tmp_path_factory.getbasetemp()

    def build(workbook):
        folder = (base if worker_id == "master" else base.parent) / f"real-{workbook}"
        folder.mkdir(exist_ok=True)
        with FileLock(folder / "lock"):
            if not (folder / "out" / "settings.json").exists():
                source = omdb_with_flaws(folder / "in") if workbook == "omdb" else real_data(workbook)
                assay("run", workbook, "--source", source, "--out", folder / "out")
        return folder / "out"

    return build


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share builds, so they stay on one worker. Long ones that share nothing start first."""
    items.sort(key=lambda item: item.path.name != "test_notebooks.py" and "spark" not in item.fixturenames)
    for item in items:
        if "spark" in item.fixturenames:  # one JVM
            item.add_marker(pytest.mark.xdist_group("spark"))
        elif item.path.name != "test_notebooks.py" and "seven_weeks" not in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
