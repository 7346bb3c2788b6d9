"""The ways by which a value gets into a statement without being read from a column."""

from collections.abc import Collection, Mapping
from functools import cache
from itertools import pairwise

from assay.core import own_database
from assay.core.reach import reach
from assay.core.sql_text import tokens
from assay.record import LAYERS, Record
from assay.record.entries import Statement
from assay.record.parsing import parse
from assay.record.query_uses import Uses, built_in_functions, built_in_types
from assay.record.replay import by_name

Words = Mapping[str, Collection[str]]  # by statement, the words in it that may be of private values


class HiddenInputs:
    """Those of one layer: variables, an enum's values, Python's functions, and what Python has `fetched`."""

    def __init__(self, record: Record, fetched: Words) -> None:
        self.fetched = fetched
        self.macros = by_name([*record.macros, *(m for s in record.statements for m in s.get("macros", []))])
        made = (s["sql"] for s in record.statements if s["kind"] == "create macro" and s["sql"] in fetched)
        self.in_macros = {parse(sql).name[-1]: fetched[sql] for sql in made}
        self.unrecorded = set[str]()  # the macros that a notebook without a layer has made
        self.variables = set[str]()  # those that may hold any value of any table
        for sql in (trial["setting"] for trial in record.trials if "setting" in trial):
            if self.are_in(sql) or any(uses.tables or uses.files for uses in self.uses(sql)):
                self.variables.add(parse(sql).name[0])

    def uses(self, sql: str) -> list[Uses]:
        """Its own, and those of the macros that it calls."""

        def bodies(text: str) -> set[str]:
            names = calls_in(parse(text).uses)
            return {f"SELECT ({macro['sql']})" for name in names for macro in self.macros.get(name, ())}

        return [parse(text).uses for text in reach([sql], bodies)]

    def from_python(self, sql: str) -> set[str]:
        """The functions that it calls which are neither DuckDB's nor macros."""
        every = self.uses(sql)
        names = {name for uses in every for name in uses.functions if name.isidentifier()}
        if guessed := {name[-1] for name in every[0].maybe_names} - every[0].table_functions:
            calls = {token.name for token, after in pairwise(tokens(sql)) if after.word == "("}
            names |= (guessed & calls) - _keywords() - built_in_types()
        return {name for name in names if name not in self.macros} - self.unrecorded - _own_functions()

    def are_in(self, sql: str) -> bool:
        if sql in self.fetched or self.from_python(sql):
            return True
        return any(
            any(map(self.is_filled, uses.variables))
            or any(name in self.in_macros or name.startswith("enum_") for name in calls_in(uses))
            for uses in self.uses(sql)
        )

    def is_filled(self, variable: str) -> bool:
        """A number stands for a `?`, whose value Python gave, and `*` for a name that is computed."""
        return variable in self.variables or variable.isdigit() or (variable == "*" and bool(self.variables))

    def feed(self, entry: Statement) -> bool:
        """Whether it has any, or reads what may hold anything, as a file or a DataFrame may."""
        homes = tuple(f"{home}." for home in (*LAYERS, "temp", "memory", "seeds"))
        if not all(name.startswith(homes) for name in entry["reads"]):
            return True
        return bool(parse(entry["sql"]).uses.files) or self.are_in(entry["sql"])


@cache
def _own_functions() -> frozenset[str]:
    return frozenset([*map(str.lower, built_in_functions()), "unlist"])


@cache
def _keywords() -> frozenset[str]:
    with own_database.borrowed() as con:
        return frozenset(
            word for (word,) in con.execute("SELECT keyword_name FROM duckdb_keywords()").fetchall()
        )


def calls_in(uses: Uses) -> set[str]:
    return uses.functions | uses.table_functions | {name[-1] for name in uses.maybe_names}
