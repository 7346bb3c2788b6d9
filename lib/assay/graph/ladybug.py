"""Loading and asking a Ladybug (formerly Kuzu) database. It reads Parquet without any extension."""

import glob
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from duckdb.sqltypes import DuckDBPyType

from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.sql_text import literal, quote
from assay.graph.model import INTEGERS, GraphPart, Node, children

FILE = "graph.lbdb"
_MEMORY_PER_THREAD = (
    750_000_000  # each loads 131,072 nodes, or all their edges, at once and cannot spill them
)
# For each of DuckDB's types: what it is cast to, and what Ladybug calls that.
_SCALARS = {
    **dict.fromkeys(INTEGERS, ("BIGINT", "INT64")),
    **dict.fromkeys(["float", "double", "decimal"], ("DOUBLE", "DOUBLE")),
    **dict.fromkeys(["timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"], ("TIMESTAMP", "TIMESTAMP")),
    "timestamp with time zone": ("TIMESTAMPTZ", "TIMESTAMP_TZ"),
    "date": ("DATE", "DATE"),
    "boolean": ("BOOLEAN", "BOOLEAN"),
}


def engine() -> Any:
    try:
        return import_module("ladybug")
    except ModuleNotFoundError as error:
        if error.name != "ladybug":
            raise
        raise AssayError(
            "Graphs need the package ladybug, which is Assay's extra `graph`."
            " Install it with `pip install ladybug`, or in a checkout with `make setup`."
        ) from None


@contextmanager
def opened(con: Connection, file: Path, *, read_only: bool) -> Iterator[Any]:
    """A connection that may use as much memory as DuckDB's `con`."""
    (memory,) = database.one(con, "SELECT parse_formatted_bytes(current_setting('memory_limit'))")
    (threads,) = database.one(con, "SELECT current_setting('threads')")
    share = {
        "buffer_pool_size": memory,
        "max_num_threads": max(1, min(threads, memory // _MEMORY_PER_THREAD)),
    }
    try:
        with (
            closing(engine().Database(file, read_only=read_only, **share)) as db,
            closing(engine().Connection(db)) as connection,
        ):
            yield connection
    except RuntimeError as error:  # the only kind that Ladybug raises
        advice = "\nRaise --memory-limit, or describe a smaller graph." * ("buffer pool" in str(error))
        raise AssayError(f"Ladybug: {error}{advice}") from None


def ask(connection: Any, query: str, parameters: dict[str, Any]) -> tuple[list[str], list[list[Any]]]:
    results = connection.execute(query, parameters)
    with closing(results[-1] if isinstance(results, list) else results) as result:
        return result.get_column_names(), result.get_all()


def load(con: Connection, parts: dict[str, GraphPart], folder: Path, scratch: Path) -> dict[str, int]:
    """Make the database, and return how many of each node and edge it says it has."""
    file, counts = scratch / "rows.parquet", {}
    path = glob.escape(file.as_posix()).replace("'", "\\'")  # Ladybug takes a path for a pattern
    with opened(con, folder / FILE, read_only=False) as connection:
        for name, part in parts.items():
            types = {column: _types(type_) for column, type_ in part.columns.items()}
            casts = ", ".join(f"CAST({quote(c)} AS {cast}) AS {quote(c)}" for c, (cast, _) in types.items())
            con.execute(f"COPY (SELECT {casts} FROM {part.sql}) TO {literal(str(file))} (FORMAT parquet)")
            fields = [f"`{column}` {type_}" for column, (_, type_) in types.items()]
            if isinstance(part.of, Node):
                kind, pattern = "NODE", f"(x:`{name}`)"
                fields.append(f"PRIMARY KEY (`{part.of.key}`)")
            else:
                kind, pattern = "REL", f"()-[x:`{name}`]->()"
                fields[:2] = [f"FROM `{part.of.start}` TO `{part.of.end}`"]
            ask(connection, f"CREATE {kind} TABLE `{name}` ({', '.join(fields)})", {})
            ask(connection, f"COPY `{name}` FROM '{path}'", {})
            counts[name] = ask(connection, f"MATCH {pattern} RETURN count(*)", {})[1][0][0]
            file.unlink()
    return counts


def _types(type_: DuckDBPyType) -> tuple[str, str]:
    inner = {name: _types(part) for name, part in children(type_)}
    if type_.id == "struct":
        casts = ", ".join(f"{quote(name)} {cast}" for name, (cast, _) in inner.items())
        fields = ", ".join(f"`{name}` {own}" for name, (_, own) in inner.items())
        return f"STRUCT({casts})", f"STRUCT({fields})"
    if inner:
        return f"{inner['child'][0]}[]", f"{inner['child'][1]}[]"
    return _SCALARS.get(type_.id, ("VARCHAR", "STRING"))
