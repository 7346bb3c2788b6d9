"""Loading a source's files as the workbook will, and deciding from their rows what it should say."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from assay.core import database, urls
from assay.core.database import Connection
from assay.core.errors import AssayError, nearest
from assay.core.formatting import as_text, counted
from assay.core.sql_text import quote
from assay.profiling.references import Seen
from assay.profiling.suggesting import suggestions
from assay.profiling.suggestion import Suggestion
from assay.record import QUARANTINE
from assay.record.storage import attach_published
from assay.scaffold.choices import Choices
from assay.scaffold.inferring import private_links, starter, tables
from assay.scaffold.inferring.plan import PlannedTable
from assay.scaffold.surveying.database_tables import survey_tables
from assay.scaffold.surveying.file_options import naming_the_option
from assay.scaffold.surveying.survey import survey, unread
from assay.sources import Publisher, fetch, ledger, loading
from assay.sources.copies import copy_of
from assay.sources.files import listing
from assay.sources.ledger import file_of

_NO_HISTORY = "--history keeps no row that is deleted from a database. For that, take a snapshot in gold."


@dataclass
class Decided:
    tables: list[PlannedTable]
    ignore: list[str]  # patterns for the data files that no table reads
    notes: list[str]
    charts: list[starter.Chart] = field(default_factory=list)
    # Of the tables that the workbook already had, to the new ones.
    references: dict[str, list[Suggestion]] = field(default_factory=dict)


def place_of(source: str | Path, project: Path) -> str:
    """For `workbook.toml`. Data beside the project is named from it, so that the two can move together."""
    if urls.is_url(source := urls.as_path(str(source))):
        return urls.storable(source)
    files = Path(source).expanduser().resolve()
    if not source or not files.exists():
        raise AssayError(f"The source {source!r} is no file or folder.")
    is_beside = files.is_relative_to(project.parent) and project.parent.name
    return (Path("..") / files.relative_to(project.parent) if is_beside else files).as_posix()


def open_trial(scratch: Path) -> Connection:
    con = database.open_connection(scratch / "spill")
    for layer in ("bronze", "silver"):
        con.execute(f"ATTACH ':memory:' AS {layer}")  # what does not fit spills, uncompressed
    return con


def read(
    con: Connection, source: str | Path, choices: Choices, scratch: Path, taken: Collection[str] = ()
) -> Decided:
    """All but the checks. `con` has the macros, and is left with each table's clean rows in `silver`."""
    source, out = urls.as_path(str(source)), scratch / "out"
    place = source if urls.is_url(source) else Path(source).expanduser().resolve()
    copy = copy_of(place, out, files=lambda path: listing.is_data(path.name))
    files, notes = copy.path if copy else Path(place), list[str]()
    with naming_the_option():
        if copy and copy.tables is not None:
            groups, choices = survey_tables(copy, choices, scratch, taken)
            notes += [_NO_HISTORY] * choices.history
        else:
            groups, notes = survey(files, choices, scratch, taken)
        found, names = [PlannedTable.of(group) for group in groups], [group.name for group in groups]
        if unknown := [name for name in choices.key_of if name not in names]:
            raise AssayError(f"--key: there is no table {unknown[0]!r}. {nearest(unknown[0], names)}")
        patterns, ignore = {group.name: group.patterns for group in groups}, unread(files, groups, choices)
        fetched = fetch(files, out, publisher=Publisher(""), files=patterns, ignore=ignore, added=())
        identify = cache(lambda table: ledger.identified(table, fetched.files_of(out, table), []))
        delivery = ledger.without_copies(fetched, identify)
        for table in found:
            raws = [column.raw for column in table.columns]
            options: dict[str, Any] = {"aliases": table.aliases, "file_column": table.file}
            loaded = loading.load(
                con, "bronze", table.name, raws, table.layout, delivery, out, scratch, **options
            )
            notes += [*loaded.notes[:4], *(warning.detail for warning in loaded.warnings)]

        def decide(cursor: Connection, table: PlannedTable) -> None:
            tables.decide(
                cursor, table, [name for name in [*names, *taken] if name and name != table.name], choices
            )

        database.concurrently(con, decide, found)
    read = ledger.without_copies(fetched, identify, [table.name for table in found if table.is_by_name])
    for file in sorted({*fetched.files} - {*delivery.files}, key=lambda file: file.name):
        fate = "is not counted above. A run reads both" if file in read.files else "is not read"
        notes.append(f"{as_text(file.name)} is a copy of another file, and {fate}.")
    _require_used(found, choices)
    return Decided(found, ignore, notes)


def with_checks(
    con: Connection, decided: Decided, built: Path | None = None, marked: private_links.Marked | None = None
) -> Decided:
    """`built` is an output folder with the workbook's other silver tables. Of those, `marked` are private."""
    record = built and attach_published(con, built, "silver", "built")
    old = [name for name in record.columns if f"silver.{name}" != QUARANTINE] if record else []
    new = [table.name for table in decided.tables]
    old = [name for name in old if name.lower() not in new]
    for name in old:
        con.execute(f"CREATE VIEW {quote('silver', name)} AS FROM {quote('built', name)}")
    for table in decided.tables:
        private_links.mark_namesakes(table, marked or {})
    seen = Seen()
    database.concurrently(con, partial(tables.suggest, parents=[*new, *old], seen=seen), decided.tables)
    private_links.mark_references(decided.tables, marked or {})
    to_new = partial(suggestions, con=con, layer="silver", parents=new, seen=seen)
    references = {name: found for name in old if (found := [s for s in to_new(name) if "to" in s.options])}
    return replace(decided, charts=starter.charts(con, decided.tables), references=references)


def _require_used(found: list[PlannedTable], choices: Choices) -> None:
    """A slip in one of these would leave a column public, or a file out of order."""
    columns = [
        f"{prefix}{name}"
        for table in found
        for prefix in ("", f"{table.name}.")
        for column in table.columns
        for name in (column.name, column.header, *([table.label.name] if table.label else []))
    ]
    files = [name for table in found for label in table.file_names for name in (label, file_of(label))]
    for option, kind, given, known in [
        ("--private", "column", choices.private, columns),
        ("--file-order", "file", choices.file_order, files),
    ]:
        if unknown := [name for name in given if name not in known]:
            raise AssayError(f"{option}: there is no {kind} {unknown[0]!r}. {nearest(unknown[0], known)}")


def tell(decided: Decided) -> None:
    for table in decided.tables:
        size = f"{counted(table.rows, 'row')} of {counted(len(table.columns), 'column')}"
        key = f"key {', '.join(table.identity.key)}"
        if not table.identity.key:
            key = "no key" if table.identity.drops_repeated_lines else "no key, so every row is kept"
        print(f"{table.name}: {size} from {as_text(', '.join(table.group.patterns))}; {key}.")
        for remark in _remarks(table):
            print(f"  {remark}")
    for note in decided.notes:
        print(note)


def _remarks(table: PlannedTable) -> Iterator[str]:
    for column in table.columns:
        if column.doubt:
            yield f"{column.name} {column.doubt}"
        if column.flag:
            yield f"{column.name} has flags beside its numbers, which go to {column.flag}."
    yield from dict.fromkeys(f"A {each.reason} is left out." for each in table.filters)
    yield from (f"{column.name} is taken from the names of the files." for column in table.from_names)
    if table.private:
        yield f"Private, so masked in the report: {', '.join(table.private)}."
    if table.identity.last_file_wins:
        yield "Where files share a key, the later wins. Its earlier rows go to the quarantine."
    yield from table.remarks
