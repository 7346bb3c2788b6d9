"""Going through a layer's recorded statements, to learn what each table is in Spark's SQL. Nothing runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, NamedTuple

from sqlglot import exp

from assay.core.sql_text import tokens
from assay.record import entries, parsing
from assay.record.fingerprints import HARMLESS
from assay.record.replay import Macros, follow, whole_name
from assay.spark.sql.calls import expression_of
from assay.spark.sql.expressions import translate
from assay.spark.sql.parsing import only, parse, shown
from assay.spark.sql.queries import query, retyped, translated
from assay.spark.sql.scope import Scope, SparkQuery, Translation, TypedColumn
from assay.spark.sql.values import Refusal, Value, constant, kinds_in, named, spark_type

_numbers = count(1)


class Place(NamedTuple):
    notebook: str
    cell: int | None = None

    def __str__(self) -> str:
        return self.notebook + (f", cell {self.cell}" if self.cell else "")


@dataclass(frozen=True)
class PlannedQuery:
    """`problems` has what was refused in it or in anything that it depends on, each with its place."""

    rows: SparkQuery
    place: Place
    reads: tuple["StoredTable", ...] = ()
    problems: tuple[tuple[Place, str], ...] = ()

    @property
    def stored(self) -> "StoredTable | None":
        """The table, if this is all of one."""
        return next((table for table in self.reads if self.rows.sql == f"SELECT * FROM {table.name}"), None)


@dataclass(eq=False)
class StoredTable:
    """A folder of Parquet: the rows of a `query`, the files of a `load`, or a published table's `folder`.

    With `again`, that query is repeated on its own `last` rows until it has none.
    """

    columns: Sequence[TypedColumn]
    place: Place
    query: PlannedQuery | None = None
    load: str | None = None
    folder: Any = None
    again: PlannedQuery | None = None
    last: "StoredTable | None" = None
    is_published: bool = False
    name: str = field(default_factory=lambda: f"assay_{next(_numbers)}")

    def read(self) -> PlannedQuery:
        problems = tuple(problem for part in (self.query, self.again) if part for problem in part.problems)
        return PlannedQuery(
            SparkQuery(f"SELECT * FROM {self.name}", self.columns), self.place, (self,), problems
        )


@dataclass(frozen=True)
class View:
    """It shows its tables as they are when it is read, so that is when it is translated."""

    entry: entries.Statement
    place: Place


def columns_from(types: Mapping[str, str]) -> list[TypedColumn]:
    return [TypedColumn(name, named(type_)) for name, type_ in types.items()]


def no_rows(columns: Sequence[TypedColumn]) -> SparkQuery:
    return SparkQuery(
        f"SELECT {', '.join(f'CAST(NULL AS {spark_type(c.type)})' for c in columns)} WHERE false", columns
    )


@dataclass
class Replay:
    layer: str
    tables: dict[str, PlannedQuery | View]
    macros: Macros
    variables: dict[str, Value | Refusal]
    problems: list[tuple[Place, str]] = field(default_factory=list)  # those that concern no one table
    spellings: dict[str, str] = field(default_factory=dict)  # names are kept in lower case
    staged: dict[str, StoredTable] = field(default_factory=dict)

    def spelling(self, name: str) -> str:
        return self.spellings.get(name, name.partition(".")[2])

    def as_now(self) -> "Replay":
        return replace(self, tables=dict(self.tables), variables=dict(self.variables))

    def translate(
        self,
        build: Callable[[Translation], SparkQuery],
        place: Place,
        types: Mapping[str, str] = {},
        **manner: bool,
    ) -> PlannedQuery:
        """What is refused keeps its recorded `types`, so that the statements after it can be tried too."""
        used: list[PlannedQuery] = []

        def relation(parts: tuple[str, ...]) -> SparkQuery:
            used.append(self.read(self._qualified(parts)))
            return used[-1].rows

        def so_far(rows: SparkQuery, *refused: tuple[Place, str]) -> PlannedQuery:
            reads = dict.fromkeys(table for part in used for table in part.reads)
            problems = dict.fromkeys([*(problem for part in used for problem in part.problems), *refused])
            return PlannedQuery(rows, place, tuple(reads), tuple(problems))

        def looped(first: SparkQuery, following: Callable[[SparkQuery], SparkQuery]) -> SparkQuery:
            last = StoredTable(first.columns, place)
            loop = StoredTable(
                first.columns, place, so_far(first), again=so_far(following(last.read().rows)), last=last
            )
            used.append(loop.read())
            return used[-1].rows

        try:
            return so_far(build(Translation(relation, looped, self.macros, self.variables, **manner)))
        except Refusal as refusal:
            return so_far(SparkQuery("", columns_from(types)), (place, str(refusal)))

    def ask(self, sql: str, place: Place, *, is_shown: bool = False) -> PlannedQuery:
        """A query of Assay's own, such as a check's."""
        return self.translate(lambda own: translated(sql, own), place, is_generated=True, is_shown=is_shown)

    def _qualified(self, parts: tuple[str, ...]) -> str:
        name = whole_name(parts, self.tables.__contains__, ("temp", "memory", self.layer))
        if name in self.tables:
            return name
        if name.startswith("previous."):
            raise Refusal(f"previous.{parts[-1]}, which --to does not hold. Compare with changed_at_most")
        raise Refusal(
            f"{'.'.join(parts)}, which is a DataFrame, a file or a table made outside the record."
            " Make it in a %%sql cell, or keep it as a seed"
        )

    def read(self, name: str) -> PlannedQuery:
        found = self.tables[name]
        if isinstance(found, PlannedQuery):
            return found
        rows = self._created(found.entry, found.place)
        if not name.startswith("temp.staged_"):
            return rows
        # Cleansing reads this view several times, and its casts are the costliest part of a run.
        table = StoredTable(rows.rows.columns, found.place, rows)
        return (table if rows.problems else self.staged.setdefault(rows.rows.sql, table)).read()

    def _created(self, entry: entries.Statement, place: Place) -> PlannedQuery:
        types = entry.get("columns") or {}

        def build(statement: Translation) -> SparkQuery:
            tree, columns = parse(entry["sql"]), columns_from(types)
            only(tree, "this", "kind", "replace", "exists", "expression", "properties")
            if not tree.expression:
                if tree.find(
                    exp.ColumnConstraint, exp.Constraint, exp.PrimaryKey, exp.UniqueColumnConstraint
                ):
                    raise Refusal("a table with constraints or defaults. State those as checks")
                return no_rows(columns)
            rows = translated(tree.expression, statement)
            for ours, theirs in zip(rows.columns, columns, strict=False):
                if str(ours.type) != str(theirs.type) and "null" not in kinds_in(ours.type):
                    raise Refusal(f"the column {theirs.name} as {theirs.type}. Cast it to that type")
            if len(rows.columns) != len(columns):
                raise Refusal("a view whose tables have gained or lost columns. Make the view again")
            rows = retyped(rows, [column.type for column in columns], statement)
            return SparkQuery(
                rows.sql, [c._replace(caveat=o.caveat) for c, o in zip(columns, rows.columns, strict=True)]
            )

        return self.translate(build, place, types, is_generated=entry["generated"])

    def apply(self, entry: entries.Statement, place: Place) -> None:
        target, kind = entry["target"], entry["kind"]
        if "macros" in entry:
            return
        if not target or len(entry["writes"]) > 1:
            words = [token.text.upper() for token in tokens(entry["sql"])[:2]]
            if kind not in ("comment", "begin", "commit") and words[0] not in ("CHECKPOINT", "ANALYZE"):
                advice = "Keep to CREATE TABLE, VIEW and MACRO, INSERT, UPDATE, DELETE and DROP"
                self.problems.append((place, f"a statement that starts {' '.join(words)}. {advice}"))
        elif not follow(entry, self.tables):
            return
        elif kind not in ("create table", "create view"):
            self._change(entry, place)
        elif kind == "create view":
            self.tables[target] = View(entry, place)
        else:
            made = self._created(entry, place)
            self.tables[target] = (
                made if entry["empty_if"] == [[]] else StoredTable(made.rows.columns, place, made).read()
            )

    def _change(self, entry: entries.Statement, place: Place) -> None:
        """Parquet is never changed, so the table becomes a query of what it was."""
        target = entry["target"]
        before = self.read(target) if target in self.tables else None
        columns = before.rows.columns if before else []
        types = entry.get("columns") or {column.name: str(column.type) for column in columns}

        def build(statement: Translation) -> SparkQuery:
            tree = parse(entry["sql"])
            if not before:
                raise Refusal(
                    f"a change to {target}, which an earlier run made. Write CREATE OR REPLACE TABLE"
                )
            if isinstance(tree, exp.Insert):
                only(tree, "this", "expression", "by_name")
                listed = [name.name for name in tree.this.expressions]
                rows = translated(_as_inserted(tree.expression, listed, columns), statement)
                if listed:
                    rows = SparkQuery(
                        rows.sql, [c._replace(name=n) for c, n in zip(rows.columns, listed, strict=True)]
                    )
                names = [c.name for c in columns] if listed or tree.args.get("by_name") else None
                return retyped(rows, [column.type for column in columns], statement, names)
            return retyped(translated(_as_select(tree), statement), [c.type for c in columns], statement)

        made = self.translate(build, place, types, is_generated=entry["generated"])
        if before and entry["kind"] == "insert":
            added = StoredTable(made.rows.columns, place, made).read()
            both = [
                a._replace(caveat=a.caveat or b.caveat)
                for a, b in zip(columns, added.rows.columns, strict=True)
            ]
            rows = SparkQuery(f"SELECT * FROM (({before.rows.sql}) UNION ALL ({added.rows.sql}))", both)
            made = PlannedQuery(rows, place, before.reads + added.reads, before.problems + added.problems)
        elif before:
            made = replace(made, problems=before.problems + made.problems)
        self.tables[target] = made

    def set(self, sql: str, place: Place) -> None:
        parsed, words = parsing.parse(sql), [token.text.upper() for token in tokens(sql)[:2]]
        if parsed.kind == "set variable":
            name = parsed.name[0]
            self.variables[name] = (
                constant("NULL") if words[0] == "RESET" else self._variable(name, sql, place)
            )
        elif parsed.name[0] not in HARMLESS:
            self.problems.append(
                (place, f"{' '.join(words)}. Leave DuckDB's settings as they are, and say it in the query")
            )

    def _variable(self, name: str, sql: str, place: Place) -> Value | Refusal:
        values: list[Value] = []

        def build(statement: Translation) -> SparkQuery:
            values.append(translate(expression_of(sql.partition("=")[2]), Scope(statement, query)))
            return SparkQuery("", [])

        self.translate(build, place)
        if values and values[0].constant:
            return constant(f"CAST({values[0].constant} AS {values[0].type})")
        return Refusal(
            f"getvariable({name!r}), whose value was computed from the slice ({place})."
            " Write that query in its place, in brackets"
        )


def _as_inserted(rows: exp.Expr, listed: list[str], columns: Sequence[TypedColumn]) -> exp.Expr:
    """DuckDB casts each of an INSERT's VALUES to its column, and seeks no type that they have in common."""
    if not isinstance(rows, exp.Values):
        return rows
    types, rows = {column.name.lower(): column.type for column in columns}, rows.copy()
    for row in rows.expressions:
        for name, value in zip(map(str.lower, listed or types), [*row.expressions], strict=False):
            cast = parse(f"SELECT CAST(NULL AS {types[name]})").expressions[0].copy()
            cast.set("this", value.copy())
            value.replace(cast)
    return rows


def _as_select(tree: exp.Expr) -> exp.Expr:
    """The table's rows after a DELETE or an UPDATE."""
    if not isinstance(tree, exp.Delete | exp.Update):
        raise Refusal(f"{shown(tree)}. Write CREATE OR REPLACE TABLE … AS SELECT")
    only(tree, "this", "where", "expressions")
    where = tree.args.get("where")
    is_hit = exp.Is(this=exp.paren(where.this if where else exp.true()), expression=exp.true())
    if isinstance(tree, exp.Delete):
        return exp.select(exp.Star()).from_(tree.this).where(exp.not_(is_hit))
    if not all(isinstance(change.this, exp.Column) for change in tree.expressions):
        raise Refusal(f"{shown(tree)}. Set one column at a time")
    changes = [
        exp.alias_(exp.case().when(is_hit, change.expression).else_(change.this), change.this.name)
        for change in tree.expressions
    ]
    return exp.select(exp.Star(replace=changes)).from_(tree.this)
