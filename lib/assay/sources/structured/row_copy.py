"""A copy of a table's rows for DuckDB to read. Each is a JSON array, since `id` and `ID` would be one key."""

import glob
import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, Self

from assay.core.sql_text import quote
from assay.sources.target import Target

_USUAL_OBJECT_SIZE = 8_000_000  # bytes; half of what DuckDB reads unless it is told more
_encode = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, separators=(",", ":"), default=bytes.decode
).encode


class RowCopy:
    """Rows are added inside `with`, and the table is made after it."""

    def __init__(self, target: Target) -> None:
        self.target, self.path = target, target.scratch / "rows.json"
        self.rows = 0
        self._longest = 0  # a size that no row passes

    def __enter__(self) -> Self:
        self._file = self.path.open("wb")
        self._file.write(b"[")
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            self._file.write(b"]")

    def add(self, records: Sequence[dict[Any, Any]], key_of: Mapping[str | None, str], file: str) -> int:
        """Write these records of a file, and return the size. A column without a key is NULL."""
        keys = map(key_of.get, self.target.columns)
        columns: list[Iterable[Any]] = [map(dict.get, records, repeat(key)) for key in keys]
        columns += [repeat(file, len(records))] if self.target.file_column else []
        items = _encode(list(zip(*columns, strict=True)))[1:-1].encode()
        self._file.write(b"," * bool(self.rows and items) + items)
        self.rows, self._longest = self.rows + len(records), max(self._longest, len(items))
        return len(items)

    def create_table(self) -> str:
        """Return the statement."""
        target = self.target
        names = filter(None, [*target.columns, target.file_column])
        values = ",\n    ".join(f"json[{place}] AS {quote(name)}" for place, name in enumerate(names, 1))
        size = f"maximum_object_size = {2 * self._longest}, " * (self._longest > _USUAL_OBJECT_SIZE)
        options = "format = 'array', records = false, columns = {'json': 'VARCHAR[]'}"
        path = target.variable("rows", glob.escape(str(self.path)))
        scan = f"read_json({path}, {options}, {size}hive_partitioning = false)"
        target.con.execute(
            sql := f"CREATE OR REPLACE TABLE {target.name} AS\nSELECT\n    {values}\nFROM {scan}"
        )
        return sql
