"""The entries of a layer's record. They are stored as JSON, and validated when read."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NotRequired, TypedDict, TypeVar

Status = Literal["pass", "warn", "empty", "fail"]
Kind = Literal[
    "query",
    "create table",
    "create view",
    "create macro",
    "insert",
    "update",
    "delete",
    "merge",
    "alter",
    "rename",
    "drop",
    "drop macro",
    "comment",
    "set variable",
    "set",
    "begin",
    "commit",
    "rollback",
    "other",  # known to change no rows, as ATTACH and CREATE TYPE are
    "unknown",  # it may have changed any table
]
CHANGES_ROWS: tuple[Kind, ...] = ("insert", "update", "delete", "merge")
Parameters = dict[str, Any]  # a notebook's own names and values
Types = dict[str, str]  # each column's type, in the table's order
Privacy = dict[str, dict[str, bool]]  # by whole table and column, in lower case; "" is every column
Comments = dict[str, dict[str, str]]  # by table and column; the table's own under ""
Fingerprints = dict[str, str | None]  # None for what does not exist


class SourceFile(TypedDict):
    table: str
    name: str
    size: int
    date: str  # on the disk or the server
    origin: str


class Source(TypedDict):
    """Where the rows came from, and on what terms."""

    location: NotRequired[str]  # it can be an absolute path, so what is shared leaves it out
    nearby: NotRequired[str]  # the way to it from the output folder, if the two may be moved together
    label: str
    invented: bool
    publisher: str
    licence: str
    credit: str
    date: str  # of the newest file
    files: list[SourceFile]
    missing: dict[str, str]  # the optional tables without a file, each with the name that was looked for


class WrittenMacro(TypedDict):
    """A macro as its CREATE has it. DuckDB keeps no defaults, and spells the body in its own way."""

    signature: str  # the parameters with their defaults, in brackets
    body: str


class Macro(TypedDict):
    name: str
    parameters: list[str]
    sql: str
    written: NotRequired[WrittenMacro | None]  # None for a table macro, or one made IF NOT EXISTS


class Fetched(TypedDict):
    """What Python has put into a statement."""

    words: list[str]  # those that its cell's code does not have, or not so often
    spelt: NotRequired[list[str]]  # those of them that the cell has somewhere, as in a comment; no numbers
    code: list[str]  # the lines behind them; then the cell, if it is Python; then the variables that it used


class Placed(TypedDict):
    notebook: str | None
    cell: int | None  # as a reader counts them: from 1, with the text cells
    execution: int | None  # the number that the kernel gave the cell
    fetched: NotRequired[Fetched]


class Statement(Placed):
    """A statement that wrote. Names are whole and in lower case, as `temp.staged_orders` is."""

    sql: str
    kind: Kind
    target: str  # the table or view that it made or changed, if any
    writes: list[str]  # that one, and any others
    reads: list[str]  # the tables and views that it or its macros name. A DataFrame has a bare name.
    empty_if: list[list[str]]  # it gives no rows if all the tables of one of these lists are empty
    generated: bool  # whether `load` or `cleanse` wrote the SQL
    started: float
    seconds: float
    columns: NotRequired[Types]  # the target's, after CREATE or ALTER
    given: NotRequired[Types]  # by the query of a kept table's CREATE TABLE IF NOT EXISTS
    dated_by: NotRequired[str]  # the column of its source that gives a snapshot's versions their times
    macros: NotRequired[list[Macro]]  # all of them, after one was made or dropped
    queried: NotRequired[list[str]]  # the tables of the build before whose rows Python may hold by now


class Rows(TypedDict):
    columns: list[str]
    rows: list[list[str]]


class CheckResult(TypedDict):
    table: str
    name: str
    status: Status
    examined: int  # without those that were skipped
    failed: int  # with those within the tolerance
    skipped: int
    sql: str  # for all the failing rows
    detail: str
    columns: list[str]
    key: list[str]  # the columns that it has proven unique in the whole table
    fingerprints: Fingerprints  # of all that it read
    sample: Rows | None
    groups: Rows | None
    leniency: NotRequired[str]  # its severity and tolerance
    notebook: NotRequired[str | None]  # the one that states it
    rows_file: NotRequired[str]  # in the output folder: the failing rows of a draft that was discarded


def identity_of(check: CheckResult) -> tuple[str, str, str, str]:
    """Two checks may share a name, and differ in a bound, or only in how much they let pass."""
    return check["table"], check["name"], check["sql"], check.get("leniency", "")


_Result = TypeVar("_Result", bound=CheckResult)


def each_once(checks: Iterable[_Result]) -> list[_Result]:
    """With its last result."""
    return [*{identity_of(check): check for check in checks}.values()]


class Terms(TypedDict):
    """What it takes to judge a check's counts."""

    table: str
    name: str
    severity: str
    tolerance: int | str
    on_empty: str
    has_where: bool  # whether the check leaves rows out
    labels: list[str]  # of the groups
    unit: str
    why_empty: str


class PlannedCheck(TypedDict):
    terms: Terms
    sql: str
    shown: list[str] | None  # the columns that lead a sample of failing rows
    columns: list[str]
    key: list[str]
    reads: list[str]
    compares: bool  # with the published table


class CountingQuery(TypedDict):
    sql: str
    counts: list[int]  # the places of the checks for which its one row has a tally


class CheckPlan(TypedDict):
    """All that it takes to count a call's checks again, without their Python."""

    checks: list[PlannedCheck]
    queries: list[CountingQuery]
    when: NotRequired[str | None]
    test: NotRequired[str]  # the file of a singular test


class CleansingPlan(TypedDict):
    source: str
    table: str
    query: str  # counts the filtered rows, and the values of each of `names`
    names: list[str]
    reasons: NotRequired[str]  # each row's filter, whether each of `names` is unknown in it, and `original`


class Trial(Placed):
    """A step that writes no table. It has one of the last four fields."""

    after: int  # so many statements
    variables: NotRequired[dict[str, str]]  # the parameters, as SQL
    setting: NotRequired[str]  # a SET
    checking: NotRequired[CheckPlan]
    cleansing: NotRequired[CleansingPlan]


class LoadedFile(TypedDict):
    name: str
    rows: NotRequired[int]
    labels: NotRequired[dict[str, str]]  # a digest of each value beside a JSON file's rows that is not loaded


class SkippedLine(TypedDict):
    """A line of a file that is neither the header nor a row of bronze. Empty lines are not listed."""

    file: str
    line: int | None  # the first with this text, from 1; None where DuckDB read the file by itself
    text: str
    reason: str  # such as "above the header", "footnote" or "repeated header"
    count: int  # of the file's lines with this text and reason


class Load(TypedDict):
    """How a bronze table was read from its files."""

    files: list[LoadedFile]
    columns: list[str]
    file_column: str | None
    format: str  # the name of the layout's class
    layout: Parameters
    options: Parameters
    warnings: list[CheckResult]
    missing: NotRequired[str]  # the optional file that was not there
    skipped: NotRequired[list[SkippedLine]]


FileStatus = Literal[
    "new",
    "changed",
    "unchanged",
    "renamed",  # its rows were those of `same_as`
    "copy",  # of `same_as`, so it is not read
    "kept",  # no longer delivered, and `history` keeps its rows
    "gone",  # no longer delivered, and its rows went with it
    "forgotten",  # its rows went on request
]


class LedgerEntry(TypedDict):
    """A file that bronze knows. Its status compares this build with the one before."""

    table: str
    name: str
    status: FileStatus
    size: int
    date: str  # on the disk or the server
    checksums: list[str]  # SHA-256 of its bytes, and of an archive's unpacked bytes where that was needed
    state: str  # while this is the same, the checksums are not taken again
    modified_ns: NotRequired[int]
    rows: NotRequired[int]  # those that it has in bronze, or had
    folder: NotRequired[str]  # a digest of where it was found
    rows_before: NotRequired[int]  # of a changed file
    same_as: NotRequired[str]


class Account(TypedDict):
    """What became of a bronze table's rows. Silver counts `read` and the rest when it is published."""

    table: str
    filtered: dict[str, int]  # rows, by reason
    values: dict[str, int]  # those that arrived, by column
    unknown: dict[str, int]  # those that were marked as unknown, by column
    skipped: NotRequired[dict[str, int]]  # lines that bronze passed over, by reason; no part of `read`
    examples: NotRequired[list[tuple[str, str | None, str, str]]]  # action, column, reason, a row as JSON
    read: NotRequired[int]
    kept: NotRequired[int]
    dropped: NotRequired[int]
    quarantine: NotRequired[list[tuple[str, str | None, str, int]]]  # action, column, reason, count


class Made(TypedDict):
    """How a table's rows came to be. See `layer.reuse`."""

    recipe: str  # empty if no single statement made them
    stamp: str


Answer = list[Sequence[Any]]  # the rows of a counting query


class WasPrivate(TypedDict):
    """What is private in one build of a layer, even if nothing marks it any more. Names are in lower case."""

    build: str  # the layer's `build_id`; any other build of it has no use for this
    columns: list[tuple[str, str]]  # each with its whole table; a table in `previous` has "" for all
    fetched: dict[str, list[str]]  # by statement, the words that may be private values
    aliases: dict[str, bool]  # the names that are private values, each with whether it is a table's


class Changes(TypedDict):
    inserted: int
    updated: int
    deleted: int
