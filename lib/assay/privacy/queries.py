"""Which columns of a query's result are private. It is traced as if it were a layer's last table."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from assay.core.files import digest
from assay.core.reach import reach
from assay.core.sql_text import quote, tokens, words_in
from assay.privacy.columns import PrivateColumns, names_in
from assay.privacy.templates import either
from assay.privacy.values import MASKED
from assay.record import LAYERS, Record
from assay.record.entries import Statement, Types
from assay.record.hidden_inputs import HiddenInputs, calls_in
from assay.record.parsing import parse

_SHOWN = "_assay_shown"
_UNKNOWN = "FROM _assay_unknown"  # the definition of a table that may hold anything
_NOT_FOLLOWED = ("create table", "insert", "update", "merge", "alter")  # the first without a query
_REMAKING = ("create table", "create view", "alter", "update")
_OWN_HOMES = ("", "temp", "memory")
_OTHER_HOMES = (*LAYERS, "seeds", "previous", "recurring", "information_schema", "pg_catalog", "system")
FETCHED = "assayfetched"  # stands in a cell's SQL for what Python puts in, if that may be private
_READ_VALUES = ("query", "histogram", "pragma_storage", "duckdb_variables", "duckdb_types")  # of any table
_NOT_VALUES = ("column_name", "column_type", "approx_unique", "count", "null_percentage")  # of SUMMARIZE


def has_pivot(sql: str) -> bool:
    return any(token.word in ("pivot", "pivot_wider") for token in tokens(sql))


def _home(name: Sequence[str]) -> str:
    return next((part for part in name[-2::-1] if part != "main"), "") if len(name) > 1 else ""


def creation(table: str, sql: str, reads: list[str], columns: Types) -> Statement:
    """An entry for a statement that never ran, to be traced with those of a record."""
    return {
        "notebook": None,
        "cell": None,
        "execution": None,
        "sql": sql,
        "kind": "create table",
        "target": table,
        "writes": [table],
        "reads": reads,
        "empty_if": [],
        "generated": False,
        "started": 0,
        "seconds": 0,
        "columns": columns,
    }


@dataclass
class Queries:
    """Those of one notebook or check. `in_layer`, they may read the temporary views of the last record."""

    records: Mapping[str, Record]
    private: PrivateColumns
    views: dict[str, str] = field(default_factory=dict)  # what a notebook without a layer has made on the way
    macros: set[str] = field(default_factory=set)  # those that it has made over private columns
    is_harmless: Callable[[str], bool] = lambda _: False  # whether it names a DataFrame with nothing private
    traced: dict[Hashable, list[bool]] = field(default_factory=dict)  # the answers so far
    in_layer: bool = True
    # By bare name, how often a table is yet to be remade.
    to_come: Counter[str] = field(default_factory=Counter)

    def rewind(self) -> None:
        """To the top of the layer's notebook. Its record knows a table only as the last statement left it."""
        entries = self._last.statements if self.in_layer and self.records and self.private else ()
        own = {(s["target"], s["sql"]) for s in entries if s["kind"] in _REMAKING and not s["generated"]}
        fed = {
            target
            for target, sql in own
            if self.touches(sql) or self.touches(f"FROM {quote(*target.split('.', 1))}")
        }
        counts = Counter(target for target, _ in own if target in fed)
        for target in (target for target in counts if counts[target] > 1):
            self.to_come[target.partition(".")[2]] += counts[target]

    def note(self, sql: str) -> None:
        """Take note of a statement that is no query."""
        parsed = parse(sql)
        name = parsed.name[-1] if parsed.name else ""
        self.to_come[name] -= parsed.kind in _REMAKING
        if parsed.kind == "set variable":
            self._hidden.variables.update([name] if self.touches(sql) else [])
        elif parsed.kind == "create macro":
            self.macros.update([name] if name not in self._hidden.macros and self.touches(sql) else [])
            self._hidden.unrecorded.add(name)
        elif not name or _home(parsed.name) not in _OWN_HOMES or f"temp.{name}" in self._made:
            return
        elif parsed.query:
            query = parsed.query if parsed.kind == "create view" else self._as_now(parsed.query)
            self.views[name] = either([query, self.views.get(name, query)]) if parsed.if_absent else query
        elif parsed.kind == "rename":
            self.views[parsed.part] = self.views.get(name, _UNKNOWN)
        elif parsed.kind in _NOT_FOLLOWED and name in self.views:
            self.forget(*[name] if self.touches(sql) or self.touches(self.views[name]) else [])

    def forget(self, *names: str) -> None:
        """From now on, these may hold anything."""
        self.views |= dict.fromkeys(names, _UNKNOWN)

    def _as_now(self, query: str, within: tuple[str, ...] = ()) -> str:
        """A query for the rows that it gives now, whatever is defined anew later."""
        if self._reads_unknown(query):
            return _UNKNOWN
        copies = []
        for name in sorted(n for n in self._named(query) & self.views.keys() if not n.startswith("_assay_")):
            body = _UNKNOWN if name in within else self._as_now(self.views[name], (*within, name))
            self.views[copy := f"_assay_{digest(body)[:16]}"] = body
            copies.append(f"{quote(name)} AS (FROM {copy})")
        return f"WITH {', '.join(copies)} FROM ({query}\n)" if copies else query

    @property
    def _last(self) -> Record:
        return [*self.records.values()][-1]

    @cached_property
    def _hidden(self) -> HiddenInputs:
        return HiddenInputs(self._last if self.records else Record("", "", ""), self.private.fetched)

    @cached_property
    def _tables(self) -> dict[str, list[str]]:
        return names_in(self.records)

    @cached_property
    def _bare_names(self) -> set[str]:
        return {name.partition(".")[2] for name in [*self._made, *self._tables]}

    @cached_property
    def _made(self) -> dict[str, list[Statement]]:
        made: dict[str, list[Statement]] = {}
        for entry in self._last.statements if self.records and self.in_layer else ():
            if entry["target"].startswith(("temp.", "memory.")):
                made.setdefault(entry["target"], []).append(entry)
        return made

    def _named(self, sql: str) -> set[str]:
        found = set()
        for parts in (parts for uses in self._hidden.uses(sql) for parts in uses.tables | uses.maybe_names):
            homes = [home] if (home := _home(parts)) else ("temp", "memory", *self.records)  # as USE may say
            found |= {f"{each}.{parts[-1]}" for each in homes}
            found.add(parts[-1] if home in _OWN_HOMES else ".".join(parts))
        return found

    def reads(self, sql: str) -> set[str]:
        """Every name that it may stand for, through views and temporary tables."""
        made = self._made

        def read_by(name: str) -> set[str]:
            found = {read for entry in made.get(name, []) for read in entry["reads"]}
            found |= self._named(self.views[name]) if name in self.views else set()
            if name.startswith("previous.") and self.records:
                found |= {name.replace("previous", self._last.layer, 1), f"previous.{MASKED}"}
            return found

        return set(reach(self._named(sql), read_by))

    def touches(self, sql: str) -> bool:
        """Whether it reads anything that has a private column, or may have one."""
        if not self.private:
            return False
        if self.is_blind(sql) or not (reads := self.reads(sql)).isdisjoint(self.private.why):
            return True
        entries = (entry for name in reads for entry in self._made.get(name, ()))
        return any(map(self._hidden.feed, entries)) or any(
            FETCHED in words_in(query) or self._hidden.are_in(query) for query in self._with_views(sql)
        )

    def _with_views(self, sql: str) -> list[str]:
        return [sql, *(self.views[name] for name in self.reads(sql) if name in self.views)]

    def is_blind(self, sql: str) -> bool:
        """Whether it reads a file, or a table, DataFrame or macro of which nothing is known as it is now."""
        for query in self._with_views(sql):
            uses = parse(query).uses
            is_any = uses.reads_any_table and any(
                token.word.startswith(_READ_VALUES) for token in tokens(query)
            )
            is_record = any("_assay" in parts[:-1] for parts in uses.tables)
            if is_any or is_record or uses.files or calls_in(uses) & self.macros:
                return True
        coming = {f"{home}.{name}" for name in +self.to_come for home in ("temp", "memory", self._last.layer)}
        return bool(coming & self.reads(sql)) or self._reads_unknown(sql)

    def _reads_unknown(self, sql: str) -> bool:
        tables = {parts for query in self._with_views(sql) for parts in parse(query).uses.tables}
        own = {parts[-1] for parts in tables if _home(parts) in _OWN_HOMES}
        is_foreign = any(_home(parts) not in (*_OWN_HOMES, *_OTHER_HOMES) for parts in tables)
        return is_foreign or not all(map(self.is_harmless, own - self._bare_names - self.views.keys()))

    def columns_of(self, table: str) -> list[str]:
        """In lower case, as far as the records know them."""
        made = (name.lower() for entry in self._made.get(table, ()) for name in entry.get("columns", ()))
        return self._tables.get(table) or [*made]

    def pivots_on_private(self, sql: str) -> bool:
        if not has_pivot(sql) or not self.touches(sql):
            return False
        from assay.privacy.tracing import pivot_keys

        return any(keys is None or self.gives_private(keys) for keys in pivot_keys(parse(sql).query or sql))

    def may_name_by_values(self, sql: str) -> bool:
        """Whether a private value may have become the name of a column on the way to its result."""
        return self._reads_unknown(sql) or any(
            FETCHED in words_in(query) or self.pivots_on_private(query) for query in self._with_views(sql)
        )

    def has_named_by_values(self) -> bool:
        """Whether that is so of a table that the notebook has made, which the catalog lists."""
        return any(map(self.may_name_by_values, self.views.values()))

    def by_place(self, sql: str, names: Sequence[str]) -> list[bool]:
        """For each column of its result, whether that is private or may be."""
        first = tokens(sql)[0].word
        if parse(sql).uses.reads_any_table and self.has_named_by_values() and not self.touches(sql):
            return [name.startswith("column_name") or name in ("name", "sql") for name in names]
        if first in ("describe", "show", "summarize") and self.may_name_by_values(sql):
            return [name == "column_name" or name not in _NOT_VALUES for name in names]
        if first in ("describe", "show", "explain") or not self.touches(sql):
            return [False] * len(names)
        if first == "summarize":
            return [name not in _NOT_VALUES for name in names]
        return self._traced(sql, names, is_all=True)

    def by_name(self, sql: str, names: Sequence[str]) -> list[bool]:
        """The same for some of its columns, in any order."""
        if not names or not self.touches(sql):
            return [False] * len(names)
        return self._traced(sql, names)

    def gives_private(self, sql: str) -> bool:
        return self.touches(sql) and self._traced(sql, None)[0]

    def _traced(self, sql: str, names: Sequence[str] | None, *, is_all: bool = False) -> list[bool]:
        if self.is_blind(sql):
            return [True] * len(names or [None])
        reads, last = self.reads(sql), self._last
        read = sorted(reads & self.views.keys(), key=lambda name: (len(self.reads(self.views[name])), name))
        views = [f"{quote(name)} AS ({self.views[name]}\n)" for name in read]  # each after those it reads
        chosen = "_row" if names is None else "*" if is_all else ", ".join(map(quote, names))
        table, places = f"{last.layer}.{_SHOWN}", [f"_{n}" for n in range(len(names or [None]))]
        query = f"{'WITH ' * bool(views)}{', '.join(views)} SELECT {chosen} FROM ({sql}\n) AS _row"
        made = frozenset(self._hidden.variables), frozenset(self._hidden.unrecorded)
        if (key := (last.layer, self.in_layer, query, len(places), made)) not in self.traced:
            self.traced[key] = self._trace(query, table, places, reads)
        return self.traced[key]

    def _trace(self, query: str, table: str, places: list[str], reads: set[str]) -> list[bool]:
        from assay.privacy.tracing import has_own_gap, traced

        last, known = self._last, {*self._made, *self._tables}
        named = sorted(n for n in reads if n in known or n.startswith(("seeds.", "previous.")))
        entry = creation(table, f"CREATE TABLE {table} AS {query}", named, dict.fromkeys(places, "VARCHAR"))
        columns = last.columns and last.columns | {_SHOWN: entry["columns"]}
        record = replace(last, statements=[*last.statements, entry], columns=columns)
        fetched = self.private.fetched | {entry["sql"]: [FETCHED]}
        graph = traced({**self.records, last.layer: record}, fetched, self._hidden)
        return [
            has_own_gap(graph.column, (table, place))
            or any(parent in self.private for parent in graph.column(table, place).parents)
            for place in places
        ]
