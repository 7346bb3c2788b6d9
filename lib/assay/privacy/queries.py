"""Which columns of a query's result are private. It is traced as if it were a layer's last table."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from assay.core.reach import reach
from assay.core.sql_text import quote, tokens
from assay.privacy.columns import PrivateColumns, has_own_gap, names_in, traced
from assay.record import Record
from assay.record.entries import Statement
from assay.record.parsing import parse

_SHOWN = "_assay_shown"
_NOT_VALUES = ("column_name", "column_type", "approx_unique", "count", "null_percentage")  # of SUMMARIZE


@dataclass
class Queries:
    """Those of one notebook or check. The last of `records` has the temporary views that they may read."""

    records: Mapping[str, Record]
    private: PrivateColumns
    views: dict[str, str] = field(default_factory=dict)  # what a notebook without a layer has made on the way
    variables: set[str] = field(default_factory=set)  # those that it has filled from private tables
    is_harmless: Callable[[str], bool] = lambda _: False  # whether it names a DataFrame with nothing private
    traced: dict[Hashable, list[bool]] = field(default_factory=dict)  # the answers so far

    def note(self, sql: str) -> None:
        """Take note of a statement that is no query."""
        parsed, words = parse(sql), tokens(sql)
        start = next((n for n, word in enumerate(words[:-1]) if word.word == "as" and not word.depth), None)
        is_made = parsed.kind in ("create view", "create table") and len(parsed.name) == 1
        if is_made and start and f"temp.{parsed.name[0]}" not in self._made:
            self.views[parsed.name[0]] = sql.encode()[words[start + 1].start :].decode()
        elif parsed.kind == "set variable" and self.touches(sql):
            self.variables |= {*parsed.name, "*"}
        elif len(parsed.name) == 1 and self.touches(sql):  # such as an INSERT, which is not followed
            self.views.pop(parsed.name[0], None)

    @property
    def _last(self) -> Record:
        return [*self.records.values()][-1]

    @property
    def _made(self) -> dict[str, list[Statement]]:
        made: dict[str, list[Statement]] = {}
        for entry in self._last.statements if self.records else ():
            if entry["target"].startswith(("temp.", "memory.")):
                made.setdefault(entry["target"], []).append(entry)
        return made

    def _named(self, sql: str) -> set[str]:
        uses, found = parse(sql).uses, set()
        for parts in uses.tables | uses.maybe_names:
            home = [part for part in parts[:-1] if part != "main"][-1:]
            homes = home or ("temp", "memory", *self.records)  # USE may have chosen a layer
            found |= {f"{each}.{parts[-1]}" for each in homes} | {".".join(parts)}
        for macro in self._last.macros if self.records else ():
            if macro["name"].lower() in uses.table_functions | uses.functions and "FROM" in macro["sql"]:
                found |= {table for table in self.private.why if table in macro["sql"].lower()}
        return found

    def reads(self, sql: str) -> set[str]:
        """Every name that it may stand for, through views and temporary tables."""
        made = self._made

        def read_by(name: str) -> set[str]:
            found = {read for entry in made.get(name, []) for read in entry["reads"]}
            found |= self._named(self.views[name]) if name in self.views else set()
            if name.startswith("previous.") and self.records:
                found.add(name.replace("previous", self._last.layer, 1))
            return found

        return set(reach(self._named(sql), read_by))

    def touches(self, sql: str) -> bool:
        """Whether it reads anything that has a private column, or may have one."""
        return bool(self.private) and (
            self._is_blind(sql) or not self.reads(sql).isdisjoint(self.private.why)
        )

    def _is_blind(self, sql: str) -> bool:
        """Whether it reads a file, or a table, DataFrame or variable of which nothing is known."""
        known = {*self.views, *(name.partition(".")[2] for name in [*self._made, *names_in(self.records)])}
        queries = [sql, *(self.views[name] for name in self.reads(sql) if name in self.views)]
        for uses in (parse(query).uses for query in queries):
            bare = {parts[0] for parts in uses.tables if len(parts) == 1} - known
            if uses.files or uses.variables & self.variables or not all(map(self.is_harmless, bare)):
                return True
        return False

    def by_place(self, sql: str, names: Sequence[str]) -> list[bool]:
        """For each column of its result, whether that is private or may be."""
        first = tokens(sql)[0].word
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
        if self._is_blind(sql):
            return [True] * len(names or [None])
        reads, last = self.reads(sql), self._last
        views = [f"{quote(name)} AS ({body}\n)" for name, body in self.views.items() if name in reads]
        chosen = "_row" if names is None else "*" if is_all else ", ".join(map(quote, names))
        table, places = f"{last.layer}.{_SHOWN}", [f"_{n}" for n in range(len(names or [None]))]
        query = f"{'WITH ' * bool(views)}{', '.join(views)} SELECT {chosen} FROM ({sql}\n) AS _row"
        if (key := (last.layer, query, len(places))) not in self.traced:
            self.traced[key] = self._trace(query, table, places, reads)
        return self.traced[key]

    def _trace(self, query: str, table: str, places: list[str], reads: set[str]) -> list[bool]:
        last, known = self._last, {*self._made, *names_in(self.records)}
        entry: Statement = {
            "notebook": None,
            "cell": None,
            "execution": None,
            "sql": f"CREATE TABLE {table} AS {query}",
            "kind": "create table",
            "target": table,
            "writes": [table],
            "reads": sorted(n for n in reads if n in known or n.startswith(("seeds.", "previous."))),
            "empty_if": [],
            "generated": False,
            "started": 0,
            "seconds": 0,
            "columns": dict.fromkeys(places, "VARCHAR"),
        }
        columns = last.columns and last.columns | {_SHOWN: entry["columns"]}
        record = replace(last, statements=[*last.statements, entry], columns=columns)
        graph = traced({**self.records, last.layer: record})
        return [
            has_own_gap(graph.column, (table, place))
            or any(parent in self.private for parent in graph.column(table, place).parents)
            for place in places
        ]
