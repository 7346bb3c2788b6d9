"""From a table's files to its rows of text.

Spark splits the files in which each line is one well-formed row. Any other file is read whole by one task,
with Assay's own loader, which gives DuckDB's rows or its message.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from assay.checks.results import Result
from assay.core import database
from assay.core.errors import AssayError
from assay.record.entries import Load
from assay.sources import archives, delimited, records, tidy
from assay.sources.archives import File
from assay.sources.delivery import Delivery
from assay.sources.header import Header, find
from assay.sources.limits import LONGEST_ROW
from assay.sources.loading import missing_file
from assay.spark import worker
from assay.spark.engine import FAILURES, Engine, pattern
from assay.spark.replay import Query, Replay, Stored, columns_from, no_rows
from assay.spark.sql.patterns import escaped
from assay.spark.sql.scope import Rows
from assay.spark.sql.values import string


@dataclass
class Loader:
    """The driver finds each file's header, and the workers read its rows."""

    engine: Engine
    stored: Stored
    table: str
    load: Load
    delivery: Delivery
    headers: dict[File, Header] = field(default_factory=dict)
    selects: dict[Header, str] = field(default_factory=dict)

    def prepare(self, layer: str) -> list[Result]:
        """Bind each file's columns by name, and return the warnings."""
        name, columns, aliases = (
            f"{layer}.{self.table}",
            self.load["columns"],
            self.load["options"].get("aliases"),
        )
        if self.table in self.delivery.missing:
            return [missing_file(name, self.table, self.delivery)]
        layout = worker.layout_of(self.load)
        with database.open_connection() as con, TemporaryDirectory(dir=self.engine.draft) as folder:
            for file in self.delivery.files_of(Path(), self.table):
                if self.load["format"] == "Parquet":
                    read = records.parquet(con, file, Path(folder) / "unpacked")
                    self.headers[file] = records.header_of(file.name, read, columns, aliases or {}, ())
                else:
                    header = self.headers[file] = find(file, columns, layout, aliases or {})
                    if header not in self.selects and _is_plain(file, header, layout.delimiter):
                        self.selects[header] = self._select(header, self._view(len(self.selects)))
        return delimited.extra_columns(name, {file.name: header for file, header in self.headers.items()})

    def _view(self, number: int) -> str:
        return f"{self.stored.name}_lines_{number}"

    def _select(self, header: Header, view: str) -> str:
        """DuckDB's own statement, which leaves out blank rows and headers."""
        names = [f"field_{number + 1}" for number in range(len(header.fields))]
        listed = ", ".join(f"fields[{number}]" for number in range(len(names)))
        rows = Rows(
            f"SELECT {listed}, name FROM (SELECT {_fields(header)} AS fields, name FROM {view})",
            columns_from(dict.fromkeys([*names, "filename"], "VARCHAR")),
        )
        place = self.stored.place
        sql = delimited.select(header, self.load["columns"], self.load["file_column"], "lines")
        query = Replay("temp", {"temp.lines": Query(rows, place)}, {}, {}).ask(sql, place)
        if query.problems:
            raise AssayError(f"Spark cannot take {query.problems[0][1]}.")
        return query.rows.sql

    def __call__(self, write: Callable[[Any], None]) -> None:
        if not self.headers:
            return write(self.engine.spark.sql(no_rows(self.stored.columns).sql))
        self.folder = self.engine.draft / f"{self.stored.name}_files"
        self.folder.mkdir()
        plain = self._plain()
        converted = self._converted([file for file in self.headers if file not in plain])
        try:
            write(_union([*self._split(plain), *converted]))
        except FAILURES:
            if not plain or not (odd := self._odd(plain)):
                raise
            converted += self._converted(odd)
            write(_union([*self._split([file for file in plain if file not in odd]), *converted]))
        self.delivery.paths(Path(), self.table)  # none was replaced while it was being read

    def _plain(self) -> list[File]:
        delimiter = self.load["layout"].get("delimiter")
        files = [(p, h) for p, h in self.headers.items() if h in self.selects and _is_plain(p, h, delimiter)]
        if not files or not self.load["layout"]["footnotes"]:
            return [file for file, _ in files]
        is_needed = tidy.is_needed  # it looks at a file's last lines
        tasks = self.engine.spark.sparkContext.parallelize(files)
        return tasks.filter(lambda file: not is_needed(*file)).keys().collect()

    def _lines(self, files: Sequence[File]) -> Any:
        """Through links, since Spark passes over some names, and tells compression by others."""
        numbers, links = {file: number for number, file in enumerate(self.headers)}, {}
        for file in files:
            link = self.folder / f"{numbers[file]}.txt{archives.compression(file.name)}"
            links[link] = file.name
            if not link.is_symlink():
                link.symlink_to(file.path)
        names = ", ".join(f"{string(link.name)}, {string(name)}" for link, name in links.items())
        lines = self.engine.spark.read.text(list(map(pattern, links)))
        return lines.selectExpr("value AS line", f"map({names})[_metadata.file_name] AS name").where(
            "line <> ''"
        )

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
                self._lines(g).where(f"NOT ({_is_row(header)})") for header, g in self._groups(files).items()
            ]
            names = {row.name for row in _union(odd).select("name").distinct().collect()}
        except FAILURES:
            return list(files)
        return [file for file in files if file.name in names]

    def _converted(self, files: Sequence[File]) -> list[Any]:
        if not files:
            return []
        context, names = self.engine.spark.sparkContext, {file.name for file in files}
        delivered = [one for one in self.delivery.files if one.table == self.table and one.name in names]
        tasks = min(len(delivered), 4 * context.defaultParallelism)
        targets = [self.folder / f"{[*self.headers].index(file)}.parquet" for file in files[:tasks]]
        jobs = [
            (self.table, self.load, replace(self.delivery, files=delivered[number::tasks]), target)
            for number, target in enumerate(targets)
        ]
        convert = worker.convert
        for problem in filter(
            None, context.parallelize(jobs, tasks).map(lambda job: convert(*job)).collect()
        ):
            raise AssayError(problem)
        return [self.engine.spark.read.parquet(*map(pattern, targets))]


def _union(frames: Sequence[Any]) -> Any:
    return reduce(lambda one, other: one.union(other), frames)


def _is_plain(file: File, header: Header, delimiter: str | None) -> bool:
    """As far as the header tells. A header is told from a row by its text, which takes two clean names."""
    is_clean = len(header.fields) > 1 and header.fields[0] == header.fields[0].strip()
    is_clean &= header.layout.header and len(header.layout.delimiter) == 1
    without_notes = replace(header, layout=replace(header.layout, footnotes=False))
    return is_clean and header.layout.delimiter == delimiter and not tidy.is_needed(file, without_notes)


def _field(header: Header) -> str:
    between, quote = escaped(header.layout.delimiter), escaped(header.layout.quote)
    bare = rf"[^{between}{quote}]*+"
    return rf"(?:{quote}(?:[^{quote}]++|{quote}{quote})*+{quote}|{bare})" if quote else bare


def _parts(header: Header) -> str:
    """A line's fields; NULL if it has a stray quote, or anything else that is left to Assay's loader."""
    between, quote, one = header.layout.delimiter, header.layout.quote, _field(header)
    # Java splits without a regular expression where the pattern is one plain character.
    split = f"split(line, {string(between if between in ',;' + chr(9) else escaped(between))}, -1)"
    if quote:
        row, each = string(rf"^{one}(?:{escaped(between)}{one})*+\z"), string(f"({one}){escaped(between)}")
        inner = f"replace(substr(field, 2, length(field) - 2), {string(quote * 2)}, {string(quote)})"
        quoted = (
            f"transform(regexp_extract_all(concat(line, {string(between)}), {each}, 1),"
            f" field -> if(startswith(field, {string(quote)}), {inner}, field))"
        )
        split = f"if(contains(line, {string(quote)}), if(line RLIKE {row}, {quoted}, NULL), {split})"
    is_text = f"is_valid_utf8(line) AND octet_length(line) < {LONGEST_ROW // 2}"
    return f"if({is_text} AND NOT contains(line, {string(chr(0))}), {split}, NULL)"


def _is_row(header: Header) -> str:
    return f"size({_parts(header)}) <=> {len(header.fields)}"


def _fields(header: Header) -> str:
    # Spark works out an expression again for each filter on it, unless it is not deterministic.
    is_row = f"size(parts) = {len(header.fields)} AND spark_partition_id() >= 0"
    return f"transform(array({_parts(header)}), parts -> if({is_row}, parts, raise_error('Not a row.')))[0]"
