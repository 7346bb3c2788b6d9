"""Running translated queries. Each stored table is written once, when the first query needs it."""

import glob
import json
import re
import shutil
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException

from assay.core import database
from assay.core.errors import AssayError
from assay.core.formatting import Table
from assay.core.sql_text import literal
from assay.spark import permissions
from assay.spark.hadoop import Location, pattern, url_of
from assay.spark.replay import Place, PlannedQuery, StoredTable, no_rows
from assay.spark.session import Session, reason
from assay.spark.sql.values import evaluated, name, spark_type, struct

AT_ONCE = 6  # queries; one is planned on the driver while the others run
FAILURES = (Py4JError, PySparkException)
_ON_VALUES = re.compile("SQLSTATE: (2[23]|P0001)")  # faults of the data, and those that a query raises


class Stop(AssayError):
    """An error with the place of the statement that it came from. It may be one that `quotes_values`."""

    def __init__(self, place: Place, message: str, *, quotes_values: bool = False) -> None:
        super().__init__(message)
        self.place, self.quotes_values = place, quotes_values


@contextmanager
def at(place: Place) -> Iterator[None]:
    try:
        yield
    except Stop:
        raise
    except AssayError as error:
        raise Stop(place, str(error)) from None
    except FAILURES as error:
        is_on_values = bool(_ON_VALUES.search(str(error)))
        raise Stop(place, f"Spark stopped: {reason(error)}", quotes_values=is_on_values) from None


class Engine:
    def __init__(self, spark: Session, draft: Location) -> None:
        self.spark, self.draft = spark, draft
        # On Hadoop's own file systems, workers act in the name of the driver's user.
        self._is_shared = isinstance(draft, Path) and permissions.has_other_users(spark)
        self.loaders: dict[StoredTable, Callable[[Callable[[Any], None]], None]] = {}
        self._pool = ThreadPoolExecutor(AT_ONCE)
        self._locks: dict[StoredTable, threading.Lock] = defaultdict(threading.Lock)
        self._outcomes: dict[StoredTable, Stop | None] = {}
        self._answers: dict[str, Future[list[tuple[Any, ...]]]] = {}
        self._started: list[Future[Any]] = []
        self._is_closed = False

    def close(self) -> None:
        """After a failure, what is still running is of no use."""
        self._is_closed = True
        self._pool.shutdown(wait=False, cancel_futures=True)
        while running := [work for work in self._started if not work.done()]:
            with suppress(*FAILURES, OSError):
                self.spark.sparkContext.cancelAllJobs()
            wait(running, timeout=0.5)  # one that was being planned may yet start a job

    def clear(self) -> None:
        """Remove a published layer's temporary tables."""
        if isinstance(self.draft, Path):
            for folder in self.draft.iterdir():
                shutil.rmtree(folder)
        else:
            self.draft.remove()

    def new_folder(self, name: str) -> Location:
        """One in the draft, which the workers can read."""
        folder = self.draft / name
        folder.mkdir()
        if isinstance(folder, Path) and self._is_shared:
            permissions.let_read(folder)
        return folder

    def finished(self, table: StoredTable) -> Location:
        """Its folder, ready to be published."""
        folder = self.folder(table)
        if isinstance(folder, Path) and self._is_shared:
            with at(table.place):
                permissions.close(self.spark, folder)
        return folder

    def rows_in(self, folder: Location) -> int:
        """From the files' footers."""
        if not isinstance(folder, Path):
            return self.spark.read.schema("any INT").parquet(pattern(folder)).count()
        files = [glob.escape(str(path)) for path in folder.glob("*.parquet")]
        with database.open_connection() as con:
            return con.execute("SELECT sum(num_rows) FROM parquet_file_metadata(?)", [files]).fetchall()[0][0]

    def _submit(self, work: Callable[[Any], Any], subject: object) -> Future[Any]:
        self._started.append(self._pool.submit(work, subject))
        return self._started[-1]

    def unfit(self, queries: Iterable[PlannedQuery]) -> list[tuple[Place, str]]:
        """What Spark's own analysis refuses, tried on empty tables."""
        pending, seen, tables = list(queries), dict[str, PlannedQuery](), set[StoredTable]()
        for query in pending:
            seen.setdefault(query.rows.sql, query)
            for table in set(query.reads) - tables:
                tables |= {table, table.last} if table.last else {table}
                pending += filter(None, [table.query, table.again])

        def analyse(query: PlannedQuery) -> tuple[Place, str] | None:
            try:
                self.spark.sql(query.rows.sql)
            except FAILURES as error:
                return query.place, f"a query in this form ({reason(error)}). Split it into simpler steps"
            return None

        list(self._pool.map(lambda t: self._frame(no_rows(t.columns).sql, t).createTempView(t.name), tables))
        return list(filter(None, self._pool.map(analyse, seen.values())))

    def folder(self, table: StoredTable) -> Location:
        return table.folder or self.draft / table.name

    def _names(self, table: StoredTable) -> list[str]:
        return [column.name if table.is_published else f"_{n}" for n, column in enumerate(table.columns)]

    def _frame(self, sql: str, table: StoredTable) -> Any:
        return self.spark.sql(sql).toDF(*self._names(table))

    def _register(self, table: StoredTable, *folders: Location) -> None:
        types = (
            f"{name(n)} {spark_type(c.type)}" for n, c in zip(self._names(table), table.columns, strict=True)
        )
        frame = self.spark.read.schema(", ".join(types)).parquet(*map(pattern, folders))
        frame.createOrReplaceTempView(table.name)

    def _write(self, frame: Any, table: StoredTable, folder: Location) -> None:
        self.write(frame.toDF(*self._names(table)), folder)

    def write(self, frame: Any, folder: Location) -> None:
        options = permissions.OPEN_TO_WORKERS if self._is_shared else {}
        frame.write.options(**options).mode("overwrite").parquet(url_of(folder))

    def _ready(self, query: PlannedQuery) -> Any:
        for table in query.reads:
            self.store(table)
        if self._is_closed:
            raise Stop(query.place, "Interrupted.")
        return self.spark.sql(query.rows.sql)

    def store(self, table: StoredTable) -> None:
        with self._locks[table]:
            if table not in self._outcomes:
                try:
                    with at(table.place):
                        self._build(table, self.folder(table))
                    self._outcomes[table] = None
                except Stop as stop:
                    self._outcomes[table] = stop
        if failure := self._outcomes[table]:
            raise failure

    def _build(self, table: StoredTable, folder: Location) -> None:
        folders = [folder]
        if table.query:
            self._write(self._ready(table.query), table, folder)
        elif table.load:
            self.loaders[table](lambda frame: self._write(frame, table, folder))
        for number in count(1):
            if not table.again or not table.last or not self.rows_in(folders[-1]):
                break
            self._register(table.last, folders[-1])
            folders.append(folder.with_name(f"{folder.name}_{number}"))
            self._write(self._ready(table.again), table, folders[-1])
        self._register(table, *folders)

    def start(self, table: StoredTable) -> Future[None]:
        return self._submit(self.store, table)

    def _fetch(self, query: PlannedQuery) -> list[tuple[Any, ...]]:
        with at(query.place):
            return [tuple(map(_plain, row)) for row in self._ready(query).collect()]

    def ask(self, query: PlannedQuery) -> Future[list[tuple[Any, ...]]]:
        """Counts, or a few rows. The same query is run once."""
        if query.rows.sql not in self._answers:
            self._answers[query.rows.sql] = self._submit(self._fetch, query)
        return self._answers[query.rows.sql]

    def now(self, query: PlannedQuery) -> list[tuple[Any, ...]]:
        """Ahead of what is waiting."""
        if query.problems:
            raise Stop(query.problems[0][0], f"Spark cannot take {query.problems[0][1]}.")
        if query.rows.sql not in self._answers:
            answer = self._answers[query.rows.sql] = Future()
            answer.set_result(self._fetch(query))
        return self._answers[query.rows.sql].result()

    def shown(self, query: PlannedQuery) -> Table:
        """A sample's rows, in DuckDB's own spelling of each value."""
        columns = query.rows.columns
        items = ", ".join(f"to_json({struct([('value', f'`_{n}`')])})" for n in range(len(columns)))
        as_json = query.rows._replace(sql=f"SELECT {items} FROM ({query.rows.sql})")
        rows = self.now(PlannedQuery(as_json, query.place, query.reads, query.problems))
        texts = [
            [_spelled(value, column.type) for value, column in zip(row, columns, strict=True)] for row in rows
        ]
        return Table([column.name for column in columns], texts)


def _spelled(value: str, type_: Any) -> str | None:
    if type_.id == "varchar":
        return json.loads(value).get("value")
    if type_.id == "time":
        return evaluated(
            f"CAST(CAST(make_timestamp({json.loads(value).get('value', 'NULL')}) AS TIME) AS VARCHAR)"
        )
    shape = json.dumps({"value": "VARCHAR" if "NULL" in str(type_) else str(type_)})
    return evaluated(f"CAST(from_json({literal(value)}, {literal(shape)}).value AS VARCHAR)")


def _plain(value: Any) -> Any:
    """As DuckDB would have returned it."""
    if hasattr(value, "asDict"):
        return {key: _plain(part) for key, part in value.asDict().items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return int(value) if isinstance(value, Decimal) and not value.as_tuple().exponent else value
