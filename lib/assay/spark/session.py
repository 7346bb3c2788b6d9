"""Starting Spark. The user's own settings hold, apart from those that decide what an answer is."""

import logging
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from assay.core import database
from assay.core.errors import AssayError
from assay.spark.sql.functions import case_tables
from assay.spark.sql.values import string

Session = Any
PINNED = {
    "ansi.enabled": "true",
    "ansi.doubleQuotedIdentifiers": "false",
    "ansi.enforceReservedKeywords": "false",
    "caseSensitive": "false",
    "decimalOperations.allowPrecisionLoss": "false",
    "files.ignoreCorruptFiles": "false",
    "files.ignoreMissingFiles": "false",
    "parquet.datetimeRebaseModeInRead": "CORRECTED",
    "parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "parser.escapedStringLiterals": "false",
    "session.timeZone": "UTC",
    "variable.substitute": "false",
}


_NO_CONNECT = (
    "Spark Connect is not supported: assay spark needs a driver of its own, for files and Python tasks."
    " Give a master such as spark://head:7077 or yarn, and unset SPARK_REMOTE and spark.remote."
)


def require_classic(master: str | None) -> None:
    is_asked = os.environ.get("SPARK_API_MODE") == "connect" or "SPARK_CONNECT_MODE_ENABLED" in os.environ
    if is_asked or os.environ.get("SPARK_REMOTE") or (master or "").startswith("sc://"):
        raise AssayError(_NO_CONNECT)


def require_installed() -> None:
    if not find_spec("pyspark"):
        raise AssayError(
            "assay spark needs the package pyspark, which is Assay's extra `spark`."
            " Install it with `pip install 'pyspark>=4.3,<5'`, or in a checkout with `make setup-spark`."
        )
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=str(Path(home, "bin")) if home else None):
        place = f"JAVA_HOME, which is {home}, has none" if home else "there is none on the PATH"
        raise AssayError(
            f"Spark needs Java 17 or later, and {place}."
            " Install one, as with `apt install openjdk-17-jre-headless`, or set JAVA_HOME."
        )


@contextmanager
def started(master: str | None) -> Iterator[Session]:
    """A session of its own, on the Spark that this process has or else on a new one."""
    from pyspark.sql import SparkSession

    running = SparkSession.getActiveSession()
    spark = running or _start(master)
    try:
        own = spark.newSession()
        for name, value in PINNED.items():
            own.conf.set(f"spark.sql.{name}", value)
        for name, letters in case_tables().items():
            own.sql(f"DECLARE {name} = {string(letters)}")
        yield own
    finally:
        if not running:
            spark.stop()


def _start(master: str | None) -> Session:
    from py4j.protocol import Py4JError
    from pyspark import SparkConf, SparkContext
    from pyspark.errors import PySparkException
    from pyspark.sql import SparkSession

    with database.open_connection() as con:  # Spark's own default is 1 GB
        os.environ.setdefault("SPARK_DRIVER_MEMORY", f"{max(1024, int(database.memory_limit(con) / 2**21))}m")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    try:
        SparkContext._ensure_initialized()  # only then does a SparkConf know the user's settings
        conf = SparkConf().setAppName("assay")
        if conf.get("spark.remote") or conf.get("spark.api.mode") == "connect":
            raise AssayError(_NO_CONNECT)
        master = master or conf.get("spark.master") or "local[*]"
        conf.set("spark.ui.showConsoleProgress", str(sys.stderr.isatty()).lower())
        defaults: dict[str, str] = {}
        if master.startswith("local"):
            defaults |= {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
            defaults |= {"spark.ui.enabled": "false", "spark.log.level": "OFF"}
            defaults |= {"spark.sql.shuffle.partitions": str(4 * (os.cpu_count() or 1))}
        for name, value in defaults.items():
            conf.setIfMissing(name, value)
        spark = SparkSession.builder.config(conf=conf.setMaster(master)).getOrCreate()
    except (Py4JError, PySparkException) as error:
        raise AssayError(f"Spark did not start. {reason(error)}") from None
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger", "py4j"):  # each error is told once
        logging.getLogger(name).disabled = True
    return spark


def reason(error: BaseException) -> str:
    """Spark's message without its query, its plan and its stack."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [type(error).__name__]
    if lacking := [line for line in lines if line.startswith("ModuleNotFoundError")]:
        return f"{lacking[0]}. Install Assay on each worker, and name its Python in PYSPARK_PYTHON."
    causes = [line for line in lines if line.startswith((": ", "Caused by: "))]
    line = (causes[-1] if causes else lines[0]).removeprefix(": ").removeprefix("Caused by: ")
    return line.partition(" SQLSTATE")[0].partition(" If necessary set")[0][:500]
