"""Files that are versions of one another: which of two that disagree about a row is the later."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from assay.core.database import Connection
from assay.core.errors import AssayError, nearest
from assay.core.formatting import as_text
from assay.core.sql_text import literal, quote
from assay.layer.cleansing.accounting import SUPERSEDED
from assay.sources.ledger import file_of
from assay.sources.ordering import file_order, revisions, unordered_pair
from assay.sources.subjects import unlike_pair

Pair = tuple[str, str]
FILTERED_IN = "last_filtered_in"  # beside a suspect row: the rank of the last file whose version is left out


def _stated_place(label: str, stated: Sequence[str]) -> int | None:
    """A spreadsheet's name stands for each of its sheets."""
    return next((stated.index(name) for name in (label, file_of(label)) if name in stated), None)


def unlike_files(con: Connection, rows: str, file: str, key: str) -> Pair | None:
    """Two files that have rows for one key, and are named for different things. The arguments are SQL."""
    sharing = f"SELECT DISTINCT list(DISTINCT {file} ORDER BY {file}) FROM {rows} GROUP BY {key} ORDER BY ALL"
    return unlike_pair(filter(None, names) for (names,) in con.execute(sharing).fetchall())


@dataclass(frozen=True)
class Versions:
    """A table's files, from first to last. The user has `stated` the order of some."""

    files: list[str]
    stated: Sequence[str] = ()

    @classmethod
    def of(cls, files: Iterable[str], stated: Sequence[str] = ()) -> "Versions":
        by_name = file_order(files)
        places = {name: place for name in by_name if (place := _stated_place(name, stated)) is not None}
        in_stated_order = iter(sorted(places, key=places.__getitem__))
        return cls([next(in_stated_order) if name in places else name for name in by_name], stated)

    def rank(self, file: str) -> str:
        """SQL for the place of a file, whose name is the SQL `file`."""
        return f"list_position({literal(self.files)}, {file})" if self.files else "length('')"

    def untold(self, rivals: Iterable[Pair]) -> Pair | None:
        """The first pair of an earlier and a later file for whose order there is only the alphabet."""
        if not self.stated and not unordered_pair(self.files):
            return None
        for pair in rivals:
            is_stated = len({_stated_place(name, self.stated) for name in pair} - {None}) == 2
            if not is_stated and (unordered_pair(pair) or file_order(pair) != list(pair)):
                return pair
        return None


@dataclass(frozen=True)
class Files:
    """What `cleanse` was told of a table's files. With `versions`, the last file wins."""

    name: str  # SQL for a staged row's file
    names: list[str]
    versions: Versions | None
    drops_repeated_lines: bool

    @classmethod
    def of(
        cls, con: Connection, source: str, column: str, last_wins: bool | Sequence[str], drops_lines: bool
    ) -> "Files":
        rows = quote("bronze", source)
        if column.lower() not in map(str.lower, columns := con.sql(f"FROM {rows}").columns):
            raise AssayError(f"bronze.{source} has no file_column {column!r}. {nearest(column, columns)}")
        found = con.execute(f"SELECT DISTINCT {quote(column)} FROM {rows}").fetchall()
        names = [name for (name,) in found if name is not None]
        stated = [last_wins] if isinstance(last_wins, str) else last_wins
        versions = Versions.of(names, () if isinstance(stated, bool) else list(stated)) if last_wins else None
        return cls(f"original.{quote(column)}", names, versions, drops_lines)

    def require_order(self, con: Connection, suspects: str, key: str, has_filter: bool) -> None:
        """No row gives way to another because of the alphabet."""
        if not self.versions:
            return
        winner = f"max({self.name}) FILTER (dropped_for IS NULL) OVER (PARTITION BY {key})"
        pairs = f"SELECT {self.name}, {winner} FROM {suspects} QUALIFY dropped_for = '{SUPERSEDED}'"
        if has_filter:  # a row that is left out wins where no row is kept, and loses to one that is
            filtered = f"{literal(self.versions.files)}[{FILTERED_IN}]"
            pairs = pairs.replace(winner, f"coalesce({winner}, {filtered})") + (
                f" UNION ALL SELECT {filtered}, {self.name} FROM {suspects}"
                f" WHERE dropped_for IS NULL AND {filtered} <> {self.name}"
            )
        if pair := self.versions.untold(
            con.execute(f"SELECT DISTINCT * FROM ({pairs}) ORDER BY ALL").fetchall()
        ):
            listed = list(dict.fromkeys([*self.versions.stated, *pair]))
            raise AssayError(
                f"{as_text(pair[0])} and {as_text(pair[1])} have different rows for one {key}, and their"
                " names do not tell which is later. Put a date or a number in the names, or give cleanse the"
                f" files from first to last, as in last_file_wins={listed!r}."
            )

    def require_one_subject(self, con: Connection, suspects: str, key: str) -> None:
        """Two people may work the same hours on a day. So a `key` with a date may hold only within a file."""
        if self.versions or not unlike_pair([self.names]):
            return
        if pair := unlike_files(con, f"{suspects} WHERE is_repeated", self.name, key):
            raise AssayError(
                f"{as_text(pair[0])} and {as_text(pair[1])} have rows for one {key}, but are named for"
                " different things. If both count, stage the file's column, add it to key, and give"
                " bronze.load by_name=True. If they overlap, give cleanse last_file_wins=True."
            )

    def require_no_correction(self, con: Connection, rows: str, columns: Sequence[str]) -> None:
        """Beside the file that it corrects, a correction would be counted twice."""
        for pair in revisions(self.names) if columns else []:
            one, other = (
                f"SELECT {', '.join(columns)} FROM {rows} AND {self.name} = {literal(name)}" for name in pair
            )
            if con.execute(f"{one} INTERSECT {other} LIMIT 1").fetchall():
                earlier, later = map(as_text, pair)
                raise AssayError(
                    f"{later} is named like a correction of {earlier} and has some of its rows, which would"
                    f" be counted twice. If it is one, move {file_of(earlier)} away and `assay forget`"
                    " it, which drops all its rows. If both count in full, rename one, or take"
                    " file_column from cleanse. If they only overlap, as two downloads do, give cleanse a"
                    " key, or make the workbook with `assay new --repeated-lines skip`."
                )
