"""From a table's files to its rows of text.

Spark splits the files in which each line is one well-formed row. Any other file is read whole by one task,
with Assay's own loader, which gives DuckDB's rows or its message.
"""

import json
import math
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Any

from assay.checks.results import Result
from assay.core import own_database
from assay.core.errors import AssayError
from assay.record.entries import Load, SkippedLine
from assay.sources.csv import delimited, stacked, tidy
from assay.sources.csv.header import Header, find, of_names
from assay.sources.files.archives import File
from assay.sources.loading import missing_file
from assay.sources.structured import parquet
from assay.spark import delimited_lines, worker
from assay.spark.engine import FAILURES, Engine
from assay.spark.hadoop import Location, path_of, pattern
from assay.spark.replay import PlannedQuery, Replay, StoredTable, columns_from, no_rows
from assay.spark.source_files import SourceFiles
from assay.spark.sql.scope import SparkQuery
from assay.spark.sql.values import string

MOST_DOUBTFUL = 10_000  # different lines that the driver will judge
LARGEST_CONTENT = 2**31 - 9  # bytes that Spark can hand to a task as one value
# The path of a row's file, without the scheme and the host. Spark gives it as a URL, where + is no space.
_PATH = "url_decode(replace(regexp_replace(_metadata.file_path, '^[^:]+:(//[^/]*)?', ''), '+', '%2B'))"


@dataclass
class Loader:
    """The driver finds each file's header, and the workers read its rows."""

    engine: Engine
    stored: StoredTable
    table: str
    load: Load
    source: SourceFiles
    headers: dict[File, Header] = field(default_factory=dict)
    selects: dict[Header, str] = field(default_factory=dict)
    places: dict[File, Location] = field(default_factory=dict)  # where the workers find each file
    skipped: dict[str, list[SkippedLine]] = field(default_factory=dict)  # by file, once the table is written

    def prepare(self, layer: str) -> list[Result]:
        """Bind each file's columns by name, and return the warnings."""
        name, delivery = f"{layer}.{self.table}", self.source.delivery
        if self.table in delivery.missing:
            return [missing_file(name, self.table, delivery)]
        for file in delivery.files_of(Path(), self.table):
            header = self.headers[file] = self.source.peek(file, partial(self._header, file))
            if header not in self.selects and self._may_be_plain(file):
                self.selects[header] = self._select(header, self._view(len(self.selects)))
        return delimited.extra_columns(name, {file.name: header for file, header in self.headers.items()})

    def _header(self, file: File) -> Header:
        columns, aliases = self.load["columns"], self.load["options"].get("aliases") or {}
        if self.load["format"] != "Parquet":
            return find(file, columns, worker.layout_of(self.load), aliases)
        with own_database.borrowed() as con, TemporaryDirectory(prefix="assay-") as folder:
            types = parquet.opened(con, file, Path(folder) / "unpacked").types
        return of_names(file.name, [*types], columns, aliases, self.load["layout"].get("optional", ()))

    def _may_be_plain(self, file: File) -> bool:
        """As far as the header tells. It is told from a row by its text, which takes two clean names."""
        header = self.headers[file]
        if self.load["format"] != "Layout" or header.layout.delimiter != self.load["layout"]["delimiter"]:
            return False
        is_clean = len(header.fields) > 1 and header.fields[0] == header.fields[0].strip()
        is_clean &= header.layout.header and len(header.layout.delimiter) == 1
        return is_clean and not tidy.is_needed(file, header)

    def _view(self, number: int) -> str:
        return f"{self.stored.name}_lines_{number}"

    def _select(self, header: Header, view: str) -> str:
        """DuckDB's own statement, which leaves out blank rows and headers."""
        names = [f"field_{number + 1}" for number in range(len(header.fields))]
        listed = ", ".join(f"fields[{number}]" for number in range(len(names)))
        split = f"SELECT {delimited_lines.fields(header)} AS fields, name FROM {view} WHERE line <> ''"
        columns = columns_from(dict.fromkeys([*names, "filename"], "VARCHAR"))
        rows = SparkQuery(f"SELECT {listed}, name FROM ({split})", columns)
        place = self.stored.place
        sql = delimited.select(header, self.load["columns"], self.load["file_column"], "lines")
        query = Replay("temp", {"temp.lines": PlannedQuery(rows, place)}, {}, {}).ask(sql, place)
        if query.problems:
            raise AssayError(f"Spark cannot take {query.problems[0][1]}.")
        return query.rows.sql

    def __call__(self, write: Callable[[Any], None]) -> None:
        if not self.headers:
            return write(self.engine.spark.sql(no_rows(self.stored.columns).sql))
        self.folder = self.engine.new_folder(f"{self.stored.name}_files")
        self.places = {
            file: self.source.for_workers(file, self.folder, n) for n, file in enumerate(self.headers)
        }
        plain = self._plain()
        converted = self._converted([file for file in self.headers if file not in plain])
        try:
            write(_union([*self._split(plain), *converted]))
        except FAILURES:
            if not plain or not (odd := self._odd(plain)):
                raise
            converted += self._converted(odd)
            write(_union([*self._split([file for file in plain if file not in odd]), *converted]))
        self.source.require_unchanged(self.table)

    def _most_blank_rows(self, file: File) -> float:
        """One that the driver has not seen may start a second table. Negative if the ends are not plain."""
        layout = self.headers[file].layout
        if not layout.footnotes:
            return math.inf
        if (ends := self.source.ends(file, stacked.SEARCHED_LINES)) is None:
            return -1
        with NamedTemporaryFile() as copy:
            Path(copy.name).write_bytes(ends)
            if tidy.has_footnotes(File(Path(copy.name), file.name), self.headers[file]):
                return -1
        seen = sum(not line.strip() for line in ends.replace(layout.delimiter.encode(), b" ").splitlines())
        return math.inf if layout.second_table == "rows" else seen

    def _plain(self) -> list[File]:
        """The files with no stranger line than a blank row or a repeated header, which are noted."""
        most_blank = {file: self._most_blank_rows(file) for file in self.headers if self._may_be_plain(file)}
        if not (files := [file for file, most in most_blank.items() if most >= 0]):
            return []
        frames = [
            self._lines(group).where(delimited_lines.is_doubtful(h, self.load["options"].get("by_locale")))
            for h, group in self._groups(files).items()
        ]
        try:
            counts = _union(frames).groupBy("name", "line").count().take(MOST_DOUBTFUL + len(files))
        except FAILURES:  # a damaged archive, which the loader will name
            return []
        if len(counts) == MOST_DOUBTFUL + len(files):
            return []
        doubtful: dict[str, dict[str, int]] = {file.name: {} for file in files}
        for name, line, count in counts:
            doubtful[name][line] = count
        for file in files:
            lines, most = doubtful[file.name], most_blank[file]
            found = delimited_lines.skipped_among(file.name, self.headers[file], lines, most)
            if found is not None:
                self.skipped[file.name] = found
        return [file for file in files if file.name in self.skipped]

    def _lines(self, files: Sequence[File]) -> Any:
        names = ", ".join(f"{string(path_of(self.places[file]))}, {string(file.name)}" for file in files)
        name = f"coalesce(map({names})[{_PATH}], raise_error('A file is not known by its path.'))"
        text = self.engine.spark.read.text([pattern(self.places[file]) for file in files])
        return text.selectExpr("value AS line", f"{name} AS name")

    def _groups(self, files: Sequence[File]) -> dict[Header, list[File]]:
        found = {header: [file for file in files if self.headers[file] == header] for header in self.selects}
        return {header: group for header, group in found.items() if group}

    def _split(self, files: Sequence[File]) -> list[Any]:
        frames = []
        for header, group in self._groups(files).items():
            self._lines(group).createOrReplaceTempView(self._view([*self.selects].index(header)))
            frames.append(self.engine.spark.sql(self.selects[header]))
        return frames

    def _odd(self, files: Sequence[File]) -> list[File]:
        """The files with a line that is not one row. If an archive is damaged, that may be any."""
        try:
            odd = [
                self._lines(g).where(f"line <> '' AND NOT ({delimited_lines.is_row(header)})")
                for header, g in self._groups(files).items()
            ]
            names = {row.name for row in _union(odd).select("name").distinct().collect()}
        except FAILURES:
            return list(files)
        return [file for file in files if file.name in names]

    def _converted(self, files: Sequence[File]) -> list[Any]:
        """Their rows, stored first, so that a faulty file stops the run with the loader's own message."""
        if not files:
            return []
        spark, table, load, rows = self.engine.spark, self.table, self.load, worker.rows
        converted = self._contents(files).flatMap(lambda job: rows(table, load, *job))
        schema = ", ".join(["note STRING", *(f"_{n} STRING" for n in range(len(self.stored.columns)))])
        folder = self.folder / f"rows_{uuid.uuid4().hex[:8]}"
        self.engine.write(spark.createDataFrame(converted, schema, verifySchema=False), folder)
        stored = spark.read.schema(schema).parquet(pattern(folder))
        self.skipped |= {file.name: [] for file in files}
        for (text,) in sorted(stored.select("note").where("note IS NOT NULL").collect()):
            note: worker.FileReport = json.loads(text)
            if note["problem"]:
                raise AssayError(note["problem"])
            self.skipped[note["file"]] = note["skipped"]
        return [stored.where("note IS NULL").drop("note")]

    def _contents(self, files: Sequence[File]) -> Any:
        """For each file, a delivery of it alone, with its path on a shared disk or else its bytes."""
        spark, delivery = self.engine.spark, self.source.delivery
        own = {each.name: each for each in delivery.files if each.table == self.table}
        alone = {file: replace(delivery, files=[own[file.name]]) for file in files}
        on_disk = [(alone[file], self.places[file]) for file in files if isinstance(self.places[file], Path)]
        tasks = min(len(on_disk), 4 * spark.sparkContext.defaultParallelism)
        found = [spark.sparkContext.parallelize(on_disk, tasks)] if on_disk else []
        if remote := [file for file in files if not isinstance(self.places[file], Path)]:
            if large := [file.name for file in remote if file.path.stat().st_size > LARGEST_CONTENT]:
                raise AssayError(
                    f"{large[0]} must be read whole by one task, which from a URL takes at most 2 GB."
                    " Cut it into smaller files, or put it on a shared disk."
                )
            by_path = {path_of(self.places[file]): alone[file] for file in remote}
            read = spark.read.format("binaryFile").load([pattern(self.places[file]) for file in remote])
            found += [read.selectExpr(_PATH, "content").rdd.map(lambda row: (by_path[row[0]], row[1]))]
        return _union(found)


def _union(frames: Sequence[Any]) -> Any:
    return reduce(lambda one, other: one.union(other), frames)
