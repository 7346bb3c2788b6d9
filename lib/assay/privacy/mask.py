"""`Mask`: all that is shared passes through it, and comes out with its counts but no private value."""

import re
from collections.abc import Collection, Hashable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, TypeVar

from assay.core import database, secrets
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.files import digest, read_cache, write_json
from assay.core.personal import kind_of_values, may_name_a_person, personal_parts
from assay.core.sql_text import WORD, tokens, words_in
from assay.privacy.aliases import ALIAS, Aliases
from assay.privacy.columns import PrivateColumns, names_in, remembered, yet_to_run
from assay.privacy.evidence import masked_by_column
from assay.privacy.names import all_that_is_private, may_name_tables
from assay.privacy.queries import Queries
from assay.privacy.values import MASKED, NO_VALUE, Lookup, Values, is_telling, values_in
from assay.record import LAYERS, QUARANTINE, Record, published_records
from assay.record.entries import CheckResult, Load, Privacy, Rows, Statement, Types
from assay.record.profiles import ColumnProfile, TableProfile
from assay.record.query_uses import respelt
from assay.record.storage import layer_file, load_record

T = TypeVar("T")
Check = TypeVar("Check", bound=CheckResult)
_REMEMBERED = ".private.json"  # tracing takes time, and each kernel of a run would repeat it
_TYPED = re.compile(r"""(?<=')[^'\n]+(?=')|(?<=")[^"\n]+(?=")|(?:--|#) .+|(?<![\w.#])\d[\d.]{3,}(?!\w)""")
# How DuckDB and the readers bring in a line of a file, or one of its values.
_QUOTED = re.compile(r"""((?:Original Line|It starts|It reads|attribute): ).*|(, column .+?: )(['"]).*?\3""")
_ENUM = re.compile(r"ENUM\((?:'(?:[^']|'')*(?:'|$)|[, …])*\)?")
_PARTS = re.compile(rf"{re.escape(MASKED)}(?:[^\w'\",()\n]{{1,2}}{re.escape(MASKED)})+")  # of one value
_PIECE = re.compile(rf"{ALIAS.pattern}|(?P<comment>--.*|/\*[\s\S]*?\*/)|{WORD.pattern}")
_COUNTS = ("name", "type", "kind", "rows", "missing", "distinct", "nan", "infinite", "length", "approximate")


class Mask:
    """For the layers of an output folder, and for a `draft` that was not published.

    `written` is what the notebooks mark private, whether or not those cells have run. A `connection` that
    has these very layers attached spares opening one.
    """

    def __init__(
        self,
        out: Path,
        records: Mapping[str, Record] | None = None,
        draft: Record | None = None,
        written: Privacy | None = None,
        connection: Connection | None = None,
    ) -> None:
        self.out, self.draft = out, draft
        self.records = dict(published_records(out) if records is None else records)
        self.written = yet_to_run(written or {}, self.records, draft)
        self._traced: dict[Hashable, list[bool]] = {}
        if connection:
            self._connection = connection

    @classmethod
    def of(cls, db: Connection) -> "Mask":
        """For the published layers as a connection from `connect` has them."""
        paths = database.read_only_files(db)
        records = {layer: load_record(db, layer, layer) for layer in LAYERS if layer in paths}
        if not records:
            raise AssayError(
                "This needs the published layers: pass the connection that assay.connect() returns."
            )
        return cls(paths[[*records][0]].parent, records, connection=db)

    def layers(self, last: str | None = None) -> dict[str, Record]:
        """As far as `last`, with the draft in its layer's place."""
        records = self.records | ({self.draft.layer: self.draft} if self.draft else {})
        last = last if last in records else LAYERS[-1]
        return {layer: records[layer] for layer in LAYERS[: LAYERS.index(last) + 1] if layer in records}

    @cached_property
    def columns(self) -> PrivateColumns:
        published = self._published_columns()
        if not self.draft:
            return published
        # Which of the published rows it carries over is traced only when it is published.
        draft = replace(self.draft, was_private=[was.copy() for was in remembered(self.records)])
        for was in draft.was_private:
            was["build"] = draft.build_id
        records = self.layers(draft.layer) | {draft.layer: draft}
        return all_that_is_private(records, self.written, published.aliases) | published

    def _published_columns(self) -> PrivateColumns:
        said = {table: names for record in self.records.values() for table, names in record.private.items()}
        pending = {t: names for t, names in self.written.items() if names.keys() - said.get(t, {}).keys()}
        if not pending and not any(record.may_have_private for record in self.records.values()):
            return PrivateColumns()
        key = digest([pending, [(r.build_id, len(r.statements), r.private) for r in self.records.values()]])
        if (saved := read_cache(self.out / _REMEMBERED)) and saved.pop("key", None) == key:
            return PrivateColumns(**saved | {"aliases": Aliases(**saved["aliases"])})
        found = all_that_is_private(self.records, pending)
        with suppress(OSError):  # the folder may be read-only
            write_json(self.out / _REMEMBERED, {"key": key, **asdict(found)})
        return found

    @cached_property
    def tables(self) -> dict[str, list[str]]:
        return names_in(self.records) | names_in(self.layers())

    @cached_property
    def values(self) -> Values:
        private, public, words = list[str](), list[str](), set(LAYERS)
        for layer, record in self.records.items():
            is_there = bool(record.published_at) and layer_file(self.out, layer).exists()
            for table, types in record.columns.items():
                name = f"{layer}.{table}"
                words |= {table, *types}
                if is_there and table in record.rows and name != QUARANTINE:
                    private += values_in(
                        layer, table, {c: t for c, t in types.items() if (name, c) in self.columns}
                    )
                    public += values_in(
                        layer, table, {c: t for c, t in types.items() if self.columns.is_public((name, c))}
                    )
        words |= {name for names in self.tables.values() for name in names}
        return Values(Lookup(lambda: self._connection, private, public), words)

    def hold_layers(self) -> None:
        """Open them now, if values may be looked up after another build has taken their place."""
        if any(self.written or record.may_have_private for record in self.records.values()):
            self._connection = self._connect()

    @cached_property
    def _connection(self) -> Connection:
        return self._connect()

    def _connect(self) -> Connection:
        con = database.open_connection()
        for layer in (layer for layer in self.records if layer_file(self.out, layer).exists()):
            database.attach(con, layer_file(self.out, layer), layer)
        return con

    def queries(self, layer: str | None) -> Queries:
        return Queries(self.layers(layer), self.columns, traced=self._traced, in_layer=layer is not None)

    def text(self, text: str) -> str:
        """Any text that may quote the data, such as an error's."""
        return self.values.masked(self.columns.aliases.in_prose(secrets.hidden(text)))

    def error(self, message: str) -> str:
        """A load that fails may quote a line of its file, which is in no table to be looked up in."""
        lines = message.split("\n")
        for place, line in enumerate(lines if self.draft and self.draft.layer == LAYERS[0] else ()):
            label, _, quoted = line.partition(": ")
            if any(personal_parts(quoted)):
                lines[place] = f"{label}: {MASKED}"
            elif self.columns:
                lines[place] = _QUOTED.sub(rf"\1\2{MASKED}", line)
        return self.text("\n".join(lines))

    def cell(self, text: str) -> str:
        """A value of a column that is not private. Its numbers are its own, whatever they equal."""
        return self.values.masked(self.columns.aliases.in_code(secrets.hidden(text)), numbers=False)

    def code(self, code: str, *, is_python: bool = False) -> str:
        """In its strings, numbers and comments a value may stand, and in SQL also as a column's name."""
        sql = secrets.hidden(code)
        code = code if is_python else self.columns.aliases.in_code(code)
        if words := self.columns.fetched.get(sql):
            parts = (t for t in tokens(code) if t.is_string and not {*words}.isdisjoint(words_in(t.text)))
            code = _without(words, respelt(code, dict.fromkeys(parts, f"'{MASKED}'")), self._unspelt[sql])
        return self.values.at_once(lambda: _TYPED.sub(lambda found: self.text(found[0]), code))

    def with_aliases(self, value: T) -> T:
        """A JSON value, with an alias for each table that is named by a private value."""
        is_possible = any(map(may_name_tables, [*self.records.values(), *self.layers().values()]))
        return self.columns.aliases.of_tables(value) if is_possible else value

    def table(self, table: str) -> str:
        """Its whole name. An earlier build may have had tables for values that are gone."""
        shown = self.columns.aliases.of_tables(table)
        is_gone = self.columns.aliases.tables and table.lower() not in self.tables and not ALIAS.search(shown)
        return f"{table.partition('.')[0]}.{MASKED}" if is_gone else shown

    def name(self, table: str, name: str) -> str:
        """A column's. An earlier build may have had columns for values that are gone."""
        shown = self.columns.name(name)
        is_gone = self.columns.has_aliases(table) and shown.lower() not in self.columns.why[table.lower()]
        return MASKED if is_gone and name.lower() not in self.tables.get(table.lower(), ()) else shown

    def types(self, table: str, types: Types) -> Types:
        def shown(name: str, type_: str) -> str:
            return self.about(type_) if (table, name) in self.columns else self.columns.aliases.in_code(type_)

        return {self.name(table, name): shown(name, type_) for name, type_ in types.items()}

    def about(self, text: str) -> str:
        """A type or a description. An enum lists its values. The rest is from a statement with its words."""
        own = set() if "STRUCT(" in text or "UNION(" in text else {*words_in(text)}
        found = (words for sql, words in self._unspelt.items() if own <= _words_of(sql))
        words = {word for words in found for word in words if is_telling(word)}
        text = _ENUM.sub(f"ENUM({MASKED})", text) if self.columns else text
        return _without(words, self.columns.aliases.in_code(text), words)

    @cached_property
    def _unspelt(self) -> dict[str, set[str]]:
        """By statement, the fetched words that its cell has nowhere. Only those are masked in a comment."""
        entries = (
            s for record in (*self.records.values(), *self.layers().values()) for s in record.statements
        )
        spelt = {s["sql"]: s["fetched"].get("spelt", ()) for s in entries if "fetched" in s}
        return {sql: {*words} - {*spelt.get(sql, ())} for sql, words in self.columns.fetched.items()}

    def column(self, values: list[str], name: str, is_private: bool) -> list[str]:
        """The values of one column of a table that is shown. That one is missing stays visible."""
        if not is_private and not self.columns.public and kind_of_values(values, name):
            is_private = True
        return [v if v in NO_VALUE else MASKED if is_private else self.cell(v) for v in values]

    def checks(self, checks: list[Check], *, in_layer: bool = True) -> list[Check]:
        shown = [masked_by_column(check, self._queries_of(check, in_layer)) for check in checks]
        return self.values.at_once(lambda: [self._by_value(check) for check in shown])

    def _queries_of(self, check: CheckResult, in_layer: bool) -> Queries:
        """With its layer's temporary views. Outside a layer, a bare name may stand for anything."""
        table = check["table"].lower()
        if not in_layer or check.get("layer", "") is None or "." not in table:
            queries = self.queries(None)
            queries.forget(*(name.partition(".")[2] for name in (self.tables if self.columns else ())))
            return queries
        layer: str | None = table.partition(".")[0]
        if layer in ("temp", "memory"):
            making = [n for n, r in self.layers().items() if any(s["target"] == table for s in r.statements)]
            layer = next(iter(making), None)
        return self.queries(str(check.get("layer") or layer))

    def _by_value(self, check: Check) -> Check:
        check = check.copy()
        check["name"], check["sql"] = self.cell(self.code(check["name"])), self.code(check["sql"])
        if check["failed"] or check["status"] != "pass":
            check["detail"] = self.cell(check["detail"])
        check["columns"], check["key"] = ([*map(self.columns.name, check[k])] for k in ("columns", "key"))
        check["sample"], check["groups"] = self.rows(check["sample"]), self.rows(check["groups"])
        shown = self.columns.aliases.of_tables(check)
        if ALIAS.search(shown["table"]):
            shown.pop("rows_file", None)  # it is named after the table
        return shown

    def rows(self, rows: Rows | None) -> Rows | None:
        """Rows whose private columns have been masked, without the private values in the others."""
        if not rows:
            return rows
        columns = zip(rows["columns"], zip(*rows["rows"], strict=True), strict=False)
        shown = [self.column(list(values), name, False) for name, values in columns]
        names = [*map(self.columns.name, rows["columns"])]
        return {"columns": names, "rows": [list(row) for row in zip(*shown, strict=True)]}

    def all_records(self, records: Mapping[str, Record] | None = None) -> dict[str, Record]:
        """By default the published ones, for what is made from them to be shared."""
        chosen = self.records if records is None else records
        return self.values.at_once(lambda: {layer: self._record(record) for layer, record in chosen.items()})

    def _record(self, record: Record) -> Record:
        """With all that it quotes of the data masked: in its checks, its SQL and its skipped lines."""
        shown = replace(
            record,
            checks=self.checks(record.checks),
            statements=[*map(self._statement, record.statements)],
            columns={
                table: self.types(f"{record.layer}.{table}", each) for table, each in record.columns.items()
            },
            comments={
                table: {
                    self.columns.name(name): self.text(self.about(text)) for name, text in comments.items()
                }
                for table, comments in record.comments.items()
            },
            loads={table: self._load(table, load) for table, load in record.loads.items()},
        )
        if (aliases := self.columns.aliases).tables:
            shown = Record(**aliases.of_tables(vars(shown)))
            for field in ("rows", "columns", "comments", "snapshots", "changes"):  # by the bare name
                by_table = getattr(shown, field).items()
                setattr(
                    shown, field, {aliases.by_name.get(table.lower(), table): it for table, it in by_table}
                )
        return shown

    def _statement(self, entry: Statement) -> Statement:
        shown = entry.copy()
        shown["sql"] = (self.columns.aliases.in_code if entry["generated"] else self.code)(entry["sql"])
        if shown["sql"] != entry["sql"]:
            shown["sql"] = _quoting_masks(shown["sql"])
        if "columns" in entry:
            shown["columns"] = self.types(entry["target"], entry["columns"])
        return shown

    def _load(self, table: str, load: Load) -> Load:
        """A line that is no row has no columns, so beside private ones nothing of it is shown."""
        has_private = f"bronze.{table}".lower() in self.columns.why

        def shown(text: str) -> str:
            return MASKED if text and (has_private or may_name_a_person(text)) else self.text(text)

        lines = [{**line, "text": shown(line["text"])} for line in load.get("skipped", [])]
        return {**load, "skipped": lines}  # type: ignore[typeddict-item]

    def profile(self, table: str, profile: TableProfile, *, only_counts: bool = False) -> TableProfile:
        """A table's figures. Of a private column, only the counts are left."""
        columns = self.values.at_once(
            lambda: [
                self._figures(column, only_counts or (table, column["name"]) in self.columns)
                | {"name": self.name(table, column["name"])}
                for column in profile["columns"]
            ]
        )
        return profile | {"columns": columns}

    def _figures(self, figures: ColumnProfile, is_private: bool) -> ColumnProfile:
        def shown(value: Any) -> Any:
            return MASKED if is_private else self.cell(value) if isinstance(value, str) else value

        found: Any = {name: value for name, value in figures.items() if not is_private or name in _COUNTS}
        for name in (name for name in ("min", "max", "smallest", "largest") if name in found):
            found[name] = [*map(shown, found[name])] if isinstance(found[name], list) else shown(found[name])
        if is_private and "type" in found:
            found["type"] = self.about(found["type"])
        if "frequent" in figures:
            found["frequent"] = [each | {"value": shown(each["value"])} for each in figures["frequent"]]
        if "fields" in figures:
            found["fields"] = [
                self._figures(field, is_private) | {"name": self.about(field["name"])}
                for field in figures["fields"]
            ]
        if "elements" in figures:
            found["elements"] = self._figures(figures["elements"], is_private)
        return found | ({"private": True} if is_private else {})


@lru_cache(maxsize=1024)
def _words_of(sql: str) -> frozenset[str]:
    return frozenset(words_in(sql))


def _without(words: Collection[str], text: str, in_comments: Collection[str]) -> str:
    def masked(found: re.Match[str]) -> str:
        if comment := found["comment"]:
            return WORD.sub(lambda word: MASKED if word[0].lower() in in_comments else word[0], comment)
        return MASKED if found[0].lower() in words else found[0]

    return _PARTS.sub(MASKED, _PIECE.sub(masked, text)) if words else text


def _quoting_masks(sql: str) -> str:
    """So that lineage can parse it: a bare mask becomes a string, and an alias a name in quotes."""
    bare = {token.start for token in tokens(sql) if token.word == "["}

    def quoted(found: re.Match[bytes]) -> bytes:
        mark = b"" if found.start() not in bare else b'"' if found[1] else b"'"
        return mark + found[0] + mark

    return re.sub(rb"\[private( \d+)?]", quoted, sql.encode()).decode()
