"""Everything that the record, the profile and the lineage know of each published table."""

from dataclasses import dataclass
from pathlib import Path

from assay.core.files import as_file_name
from assay.core.reach import reach
from assay.lineage import Graph, Origin, Statement
from assay.privacy import Mask
from assay.record import Record
from assay.record.entries import CheckResult
from assay.record.profiles import ColumnProfile, read_profiles
from assay.report.summary import current_checks, home_of, is_stale


@dataclass(frozen=True)
class InFiles:
    """A column as these files have it, and the table and column that it was `loaded` into."""

    name: str
    files: list[str]
    loaded: tuple[str, str] | None


@dataclass(frozen=True)
class DescribedColumn:
    name: str
    type: str
    comment: str | None
    profile: ColumnProfile | None
    origin: Origin
    in_files: list[InFiles]
    private: str | None  # why it is


@dataclass(frozen=True)
class DescribedTable:
    name: str
    layer: str
    kind: str
    comment: str | None
    rows: int | None
    columns: list[DescribedColumn]
    checks: list[CheckResult]
    in_draft: list[CheckResult]  # what did not pass in this run's draft of it, which was not published
    statements: list[Statement]
    files: list[str]
    parents: list[str]
    children: list[str]
    page: str | None
    missing_file: str | None  # the one that left it empty

    @property
    def key(self) -> list[str]:
        """The columns that a check has proven unique in the whole table, with no row passed over."""
        return next((check["key"] for check in self.checks if check["key"] and not check["skipped"]), [])


def anchor(table: str) -> str:
    return as_file_name(table.lower())


def column_anchor(table: str, column: str) -> str:
    return f"{anchor(table)}~{anchor(column)}"


def describe(
    out: Path, records: dict[str, Record], checks: list[CheckResult], graph: Graph, mask: Mask
) -> list[DescribedTable]:
    """Gold first, since that is what a reader will use. `checks` may have some of a draft's."""
    profiles = read_profiles(out)
    # What silver counted of an earlier bronze says nothing of this one.
    published = current_checks([], {n: r for n, r in records.items() if not is_stale(r, records)})
    drafted = [check for check in checks if check["status"] != "pass" and not home_of(check, records)]
    entries = []
    for layer, record in reversed(records.items()):
        own = current_checks([], {layer: record}) if is_stale(record, records) else published
        for table, types in record.columns.items():
            name, comments = f"{layer}.{table}", record.comments.get(table, {})
            profile = profiles.get(name)
            if profile and profile.get("build_id") != record.build_id:  # it describes an earlier build
                profile = None
            figures = {column["name"]: column for column in profile["columns"]} if profile else {}
            page = f"profiles/{as_file_name(name)}.html"
            private = mask.columns.why.get(name.lower(), {})
            columns = [
                DescribedColumn(
                    column,
                    type_,
                    comments.get(column),
                    figures.get(column),
                    graph.column(name, column),
                    _in_files(graph, name, column),
                    private.get(column.lower()),
                )
                for column, type_ in types.items()
            ]
            parents = graph.parents(name)
            entries.append(
                DescribedTable(
                    name,
                    layer,
                    "table" if table in record.rows else "view",
                    comments.get(""),
                    record.rows.get(table, profile["rows"] if profile else None),
                    columns,
                    [check for check in own if check["table"].lower() == name.lower()],
                    [check for check in drafted if check["table"].lower() == name.lower()],
                    graph.statements(name),
                    [parent for parent in parents if graph.kinds[parent] == "file"],
                    [parent for parent in parents if graph.kinds[parent] != "file"],
                    graph.children(name),
                    page if profile and (out / "report" / page).exists() else None,
                    record.starved.get(name.lower()),
                )
            )
    return entries


def _in_files(graph: Graph, table: str, column: str) -> list[InFiles]:
    """By the bronze column that they were loaded into. A seed has none."""
    found = []
    for step in reach([(table.lower(), column)], lambda each: graph.column(*each).parents):
        if graph.kinds.get(step[0]) == "seed":
            found.append(InFiles(step[1], [step[0]], None))
        elif files := [each for each in graph.column(*step).parents if graph.kinds.get(each[0]) == "file"]:
            found.append(InFiles(files[0][1], [file for file, _ in files], step))
    return sorted(found, key=lambda each: (each.files, each.name))
