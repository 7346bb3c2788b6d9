import os
from pathlib import Path

import pytest

from support import Shop, edit_notebook


@pytest.fixture(scope="session")
def spark():
    """One JVM for all the tests. `assay spark`, called in this process, finds it too."""

    from assay.spark import session

    os.environ["SPARK_CONF_DIR"] = str(Path(__file__).with_name("conf"))
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    with session.started(None) as own:
        yield own


@pytest.fixture
def engine(spark, tmp_path):
    from assay.spark.engine import Engine

    engine = Engine(spark, tmp_path)
    yield engine
    engine.close()


@pytest.fixture(scope="session")
def planned_shop(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("shop"))
    edit_notebook(shop.notebooks / "10_bronze.ipynb", '"orders.csv"', '"*orders*.csv"')
    shop.run()
    return shop
