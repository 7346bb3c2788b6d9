"""The fingerprint of all that a connection holds, as statements change it.

A table's is made from the statement that wrote it and the fingerprints of all that this read. What cannot be
known, such as the rows of a DataFrame or the time of day, gives a fingerprint that never comes again.

| key | is |
|---|---|
| `gold.orders` | a table's rows, or a view's definition |
| `silver.quarantine/orders` | one source's part of the quarantine |
| `macro memory.m`, `variable v`, `setting s` | their definitions |
| `sequence s` | how far one that the draft has made has counted |
| `search path` | where bare names are looked for, if `USE` has changed that |
| `comment gold.orders/id` | a column's comment; the table's own has nothing after the slash |
| `file /data/*.csv` | the files as they are on the disk |
| `setting *` | all that start so |
"""

import os
import uuid
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from assay.core.files import digest, state_of
from assay.core.sql_text import without_layout
from assay.record.entries import Fingerprints, Kind
from assay.record.layer_record import QUARANTINE
from assay.record.parsing import Parsed, parse
from assay.record.query_uses import Name, Uses, built_in_functions
from assay.record.replay import whole_name

CHANCE = "chance"  # the key of what cannot be known
# Settings that change no result.
HARMLESS = (
    "threads",
    "memory_limit",
    "max_memory",
    "preserve_insertion_order",
    "enable_progress_bar",
    "python_scan_all_frames",
)
SEARCH_PATH = ("search_path", "schema")
_PATH = "search path"
_FRAME_SCANS = ("pandas_scan", "arrow_scan", "python_arrow_scan")  # unlike sqlite_scan, they read no file
_CATALOG = ("_assay.", "information_schema.", "pg_catalog.", "duckdb_", "sqlite_", "pg_", "pragma_")


def fingerprint_in(known: Mapping[str, str | None], key: str) -> str | None:
    if key.startswith("file "):
        return state_of(key.removeprefix("file "))
    if key.endswith("*"):
        found = {name: value for name, value in known.items() if name.startswith(key[:-1]) and value}
        return digest(found) if found else None
    return known.get(key)


def is_relation(key: str) -> bool:
    return key.partition(".")[0].isidentifier() and "." in key and "/" not in key and not key.endswith("*")


@dataclass
class Reading:
    """All that a statement reads, through views and macros too."""

    fingerprints: Fingerprints = field(default_factory=dict)
    named: set[str] = field(default_factory=set)  # the tables and views that it or its macros name
    frames: set[str] = field(default_factory=set)  # names that are no table's, so perhaps a DataFrame's
    functions: set[str] = field(default_factory=set)  # those that are neither DuckDB's nor macros
    is_known: bool = True
    is_outside: bool = False  # it reads what no fingerprint follows between runs, such as the clock

    @property
    def files(self) -> list[str]:
        return [key.removeprefix("file ") for key in self.fingerprints if key.startswith("file ")]

    def for_comparing(self) -> Fingerprints:
        return self.fingerprints | (
            {} if self.is_known and not self.is_outside else {CHANCE: uuid.uuid4().hex}
        )


@dataclass
class Effect:
    """What a statement would do to the connection as it is."""

    kind: Kind
    target: str
    reading: Reading
    writes: Fingerprints = field(default_factory=dict)
    # Of the views and macros among `writes`.
    definitions: dict[str, Uses | None] = field(default_factory=dict)
    empty_if: list[list[str]] = field(default_factory=list)
    text: str = ""  # the statement without its comments and layout

    def on_part(self, key: str) -> "Effect":
        """Where it makes, empties or fills one part of its target, whatever the other parts hold."""
        read = {name: was for name, was in self.reading.fingerprints.items() if name != self.target}
        reading = replace(self.reading, fingerprints=read if self.kind == "insert" else {})
        writes: Fingerprints = (
            {key: digest([key, self.text, reading.for_comparing()])} if self.kind == "insert" else {}
        )
        return replace(self, reading=reading, writes={key: None} if self.kind == "delete" else writes)


@dataclass
class State:
    layer: str | None = None  # the one that can be written
    fingerprints: Fingerprints = field(default_factory=dict)
    definitions: dict[str, Uses | None] = field(default_factory=dict)
    homes: tuple[str, ...] = ("memory",)  # where a bare name is looked for; a new table goes into the first
    at_begin: "State | None" = None

    def holds(self, seen: Mapping[str, str | None]) -> bool:
        """Whether all that something read is still as it was."""
        return all(fingerprint_in(self.fingerprints, key) == was for key, was in seen.items())

    def has(self, relation: str) -> bool:
        return bool(self.fingerprints.get(relation)) or relation == QUARANTINE

    def whole_name(self, name: Name, near: str = "temp") -> str:
        """As DuckDB would find it. A name that is not found stays bare."""
        return whole_name(name, self.has, (near, "temp", *self.homes))

    def _macros(self) -> dict[str, list[str]]:
        """The keys of each name. A call counts as one of them all, whichever schema it names."""
        found: dict[str, list[str]] = {}
        for key in (key for key in self.definitions if key.startswith("macro ") and self.fingerprints[key]):
            found.setdefault(key.partition(".")[2], []).append(key)
        return found

    def reading(self, uses: Uses, home: str = "temp") -> Reading:
        """A view looks for bare names in its own `home` first."""
        found, waiting, macros = Reading(), [(uses, home, True)], self._macros()

        def read(key: str, near: str, is_direct: bool) -> None:
            if key not in found.fingerprints:
                found.fingerprints[key] = fingerprint_in(self.fingerprints, key)
                if definition := self.definitions.get(key):
                    waiting.append((definition, near, is_direct))

        while waiting:
            part, near, is_direct = waiting.pop()
            maybe = {name for name in (self.whole_name(n, near) for n in part.maybe_names) if self.has(name)}
            for name in {self.whole_name(name, near) for name in part.tables} | maybe:
                if self.has(name):
                    read(name, name.partition(".")[0], False)
                    if name == QUARANTINE:
                        read(f"{QUARANTINE}/*", near, False)
                else:
                    found.is_known = False
                    found.frames |= set() if "." in name else {name}
                    found.is_outside |= "." in name and not name.startswith(
                        (*_CATALOG, "temp.", f"{self.layer}.")
                    )
                found.named |= {name} if is_direct else set()
            for name in {*part.functions, *part.table_functions, *(name[-1] for name in part.maybe_names)}:
                if name in macros:
                    for key in macros[name]:
                        read(key, near, is_direct)
                elif name in part.functions:  # one that DuckDB does not bring is the notebook's own Python
                    found.functions |= set() if name in built_in_functions() else {name}
                    found.is_known &= name in built_in_functions()
                    found.is_outside |= built_in_functions().get(name, False)
                else:
                    found.is_outside |= name in part.table_functions and name not in _FRAME_SCANS
                    found.is_known &= name not in part.table_functions
            for name in part.variables:
                read(f"variable {name}", near, False)
            bare = (self.whole_name(name, near) for name in part.tables if len(name) == 1)
            followed = [_PATH for name in bare if name.partition(".")[0] in self.homes]
            for key in filter(self.has, [*followed, *(f"sequence {name}" for name in part.sequences)]):
                read(key, near, False)
            for file in part.files:
                found.is_outside |= "://" in file or bool(self.fingerprints.get("setting file_search_path"))
                path = Path(file).expanduser().absolute()
                read(f"file {path / '**' if os.path.isdir(path) else path}", near, False)  # noqa: PTH112
            found.is_outside |= part.is_volatile
            found.is_known &= not part.reads_any_table
            # A type has a fingerprint only in the notebook that makes it.
            found.is_known &= all(self.has(f"setting {name}") for name in part.types)
        read("setting *", "temp", False)
        return found

    def effect(self, sql: str, parameters: object = None, *, is_known: bool = True) -> Effect:
        parsed = parse(sql)
        home = self._key_of(parsed).partition(".")[0] if parsed.kind == "create view" else "temp"
        effect = Effect(parsed.kind, "", self.reading(parsed.uses, home))
        if parsed.kind == "other" and parsed.name:
            effect.writes[" ".join(parsed.name)] = digest(without_layout(sql))
        if parsed.kind in ("query", "other", "begin", "commit"):
            return effect
        if parsed.kind == "rollback":
            return self._rolled_back()
        if parsed.kind == "unknown":
            tables = [key for key in self.fingerprints if self._is_writable_table(key)]
            effect.reading = Reading({key: self.fingerprints[key] for key in tables}, is_outside=True)
            effect.writes = dict.fromkeys(tables, uuid.uuid4().hex)
            return effect
        if parsed.kind in ("create view", "create macro"):  # what they read is read when they are used
            effect.reading = Reading(named=effect.reading.named)
        effect.reading.is_known &= is_known
        keys = [*self._written(parsed, effect)]
        keys += [key for key in effect.reading.fingerprints if key.startswith("sequence ")]
        effect.text = without_layout(sql)
        made = digest([effect.text, repr(parameters), effect.reading.for_comparing()])
        effect.writes = dict.fromkeys(keys, made) | effect.writes
        is_definition = parsed.kind in ("create view", "create macro")
        effect.definitions = dict.fromkeys(effect.writes, parsed.uses if is_definition else None)
        effect.empty_if = [sorted(map(self.whole_name, cause)) for cause in parsed.uses.empty_if]
        return effect

    def _written(self, parsed: Parsed, effect: Effect) -> Collection[str]:
        """The keys that get a new fingerprint. Those that go, and the target, are put into `effect`."""
        kind, name = parsed.kind, parsed.name[-1]
        if kind == "set variable":
            return [f"variable {name}"]
        if kind == "set":
            effect.reading.fingerprints.pop("setting *")
            return [] if name in HARMLESS else [_PATH if name in SEARCH_PATH else f"setting {name}"]
        key = self._key_of(parsed)
        if kind == "comment":
            effect.reading = Reading(named={key})
            return [f"comment {key}/{parsed.part}"]
        effect.target = "" if kind.endswith("macro") else key
        comments = {own: None for own in self.fingerprints if own.startswith(f"comment {key}/")}
        if kind in ("drop", "drop macro"):
            effect.reading, effect.writes = Reading(), {key: None, **comments}
            return []
        changed = {key, *(self.whole_name(other) for _, other in parsed.uses.writes)}
        if not parsed.replaces:
            if parsed.if_absent and self.fingerprints.get(key):
                effect.reading = Reading({key: self.fingerprints[key]}, effect.reading.named)
                return []
            effect.reading.fingerprints |= {own: self.fingerprints.get(own) for own in changed}
        if kind == "rename":
            effect.target, effect.writes = f"{key.partition('.')[0]}.{parsed.part}", {key: None, **comments}
            return [effect.target]
        effect.writes = dict(comments) if kind.startswith("create") else {}
        return changed

    def _key_of(self, parsed: Parsed) -> str:
        """Of the table, view or macro that it writes."""
        prefix, bare = "macro " if parsed.kind.endswith("macro") else "", parsed.name[-1]
        if parsed.is_temporary:
            return f"{prefix}temp.{bare}"
        homes = () if parsed.kind.startswith("create") else ("temp", *self.homes)
        found = whole_name(parsed.name, lambda name: self.has(prefix + name), homes)
        return prefix + (found if found != bare else f"{self.homes[0]}.{bare}")

    def _is_writable_table(self, key: str) -> bool:
        is_own = key.startswith((f"{self.layer}.", "temp.", "memory.", "seeds."))
        return is_own and bool(self.fingerprints[key]) and not self.definitions.get(key)

    def _rolled_back(self) -> Effect:
        """Variables and settings outlast it."""
        before = self.at_begin or self
        keys = [key for key in self.fingerprints if not key.startswith(("variable ", "setting ", _PATH))]
        writes = {key: was for key in keys if (was := before.fingerprints.get(key)) != self.fingerprints[key]}
        return Effect("rollback", "", Reading(), writes, {key: before.definitions.get(key) for key in writes})

    def apply(self, effect: Effect) -> None:
        if effect.kind == "begin":
            self.at_begin = State(self.layer, dict(self.fingerprints), dict(self.definitions))
        elif effect.kind in ("commit", "rollback"):
            self.at_begin = None
        if effect.kind == "rename":  # a view keeps its definition
            old = next(iter(key for key, value in effect.writes.items() if not value))
            effect.definitions[effect.target] = self.definitions.get(old)
        self.fingerprints |= effect.writes
        self.definitions |= effect.definitions

    def define(self, statements: Iterable[str]) -> None:
        """Take note of statements that have run."""
        for sql in statements:
            self.apply(self.effect(sql))
