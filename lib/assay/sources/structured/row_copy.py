"""A copy of rows of text for DuckDB to read. Each is a JSON array, since `id` and `ID` would be one key."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any, BinaryIO

_USUAL_OBJECT_SIZE = 8_000_000  # bytes; half of what DuckDB reads unless it is told more
_encode = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, separators=(",", ":"), default=bytes.decode
).encode


@dataclass
class RowCopy:
    file: BinaryIO
    rows: int = 0
    longest: int = 0  # a size that no row passes

    def add(
        self, records: Sequence[dict[str, Any]], keys: Iterable[str], constants: Iterable[str] = ()
    ) -> int:
        """Write the records' values for those keys, then the constants, and return the size."""
        columns: list[Iterable[Any]] = [map(dict.get, records, repeat(key)) for key in keys]
        columns += (repeat(value, len(records)) for value in constants)
        items = _encode(list(zip(*columns, strict=True)) or [()] * len(records))[1:-1].encode()
        self.file.write(b"," * bool(self.rows and items) + items)
        self.rows, self.longest = self.rows + len(records), max(self.longest, len(items))
        return len(items)

    def scan(self, path: str) -> str:
        """From SQL for the path, a scan in which a row's values are `json[1]`, `json[2]` and so on."""
        size = f"maximum_object_size = {2 * self.longest}, " * (self.longest > _USUAL_OBJECT_SIZE)
        options = "format = 'array', records = false, columns = {'json': 'VARCHAR[]'}"
        return f"read_json({path}, {options}, {size}hive_partitioning = false)"


@contextmanager
def writing(path: Path) -> Iterator[RowCopy]:
    with path.open("wb") as file:
        file.write(b"[")
        yield RowCopy(file)
        file.write(b"]")
