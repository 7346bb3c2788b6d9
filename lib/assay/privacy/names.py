"""Private values that have become part of a statement, or the name of a table or column."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

from assay.core.cells import Cell
from assay.core.sql_text import tokens, words_in
from assay.privacy.aliases import Aliases
from assay.privacy.columns import PrivateColumns, names_in, private_columns, remembered
from assay.privacy.exposure import Exposures
from assay.privacy.queries import Queries, has_pivot
from assay.privacy.values import is_telling
from assay.record import LAYERS, Record
from assay.record.entries import Fetched, Privacy, Trial
from assay.record.parsing import parse


def all_that_is_private(
    records: Mapping[str, Record], written: Privacy, aliases: Aliases | None = None
) -> PrivateColumns:
    """What Python has fetched from one private column can make another private. Earlier `aliases` stay."""
    earlier = remembered(records)
    found = private_columns(records, written, {k: v for was in earlier for k, v in was["fetched"].items()})
    while found and (more := dict(_fetched(records, found))):
        found = private_columns(records, written, found.fetched | more)
    public = {name for names in found.public.values() for name in names}
    old = {
        name: is_table for was in earlier for name, is_table in was["aliases"].items() if name not in public
    }
    tables, columns = [name for name in old if old[name]], [name for name in old if not old[name]]
    found.aliases = aliases or found.aliases
    if found:
        tables += _tables_named_by_values(records, found)
        columns += _columns_named_by_values(records, found)
    found.aliases = found.aliases.adding(tables, columns)
    return found.under_aliases(names_in(records))


def _before(records: Mapping[str, Record], layer: str, place: int, private: PrivateColumns) -> Queries:
    """As the tables were after so many of a layer's statements."""
    earlier = {name: records[name] for name in LAYERS[: LAYERS.index(layer)] if name in records}
    own = replace(records[layer], statements=records[layer].statements[:place], columns={})
    return Queries(earlier | {layer: own}, private)


def _fetched(records: Mapping[str, Record], private: PrivateColumns) -> Iterator[tuple[str, list[str]]]:
    """The further statements into which Python has put what may be private, each with those words."""
    verdicts: dict[tuple[str, ...], bool] = {}
    typed = cache(lambda: _typed_names(records))
    for layer, record in records.items():
        steps: list[tuple[int, str, Fetched | None]] = [
            *((place, s["sql"], s.get("fetched")) for place, s in enumerate(record.statements)),
            *((t["after"], sql, t.get("fetched")) for t in record.trials for sql in _tried(t)),
            *((len(record.statements), sql, fetched) for sql, fetched in record.unfinished.items()),
        ]
        for place, sql, fetched in steps:
            if not fetched or not fetched["words"] or sql in private.fetched:
                continue
            if (key := (layer, *fetched["code"])) not in verdicts:
                exposures = Exposures(_before(records, layer, place, private))
                *_, cell, variables = (exposures.of(Cell(line)) for line in fetched["code"])
                verdicts[key] = cell.is_loose or variables.is_loose
            if verdicts[key]:
                now = LAYERS.index(layer), place
                yield sql, [word for word in fetched["words"] if typed().get(word, now) >= now]


def _tried(trial: Trial) -> list[str]:
    checks = trial["checking"]["checks"] if "checking" in trial else ()
    return [trial["setting"]] if "setting" in trial else [check["sql"] for check in checks]


def _names_among(sql: str) -> set[str]:
    names = (token.text for token in tokens(sql) if not token.is_string and not token.text[0].isdigit())
    return {*words_in(" ".join(names))}


def _typed_names(records: Mapping[str, Record]) -> dict[str, tuple[int, int]]:
    """The words of the names that were loaded or spelt out, each with its first layer and place."""
    found = dict.fromkeys(LAYERS, (-1, 0))
    for layer, record in records.items():
        loaded = (name for table, load in record.loads.items() for name in (table, *load["columns"]))
        found |= dict.fromkeys(words_in(" ".join(loaded)), (-1, 0))
        for place, entry in enumerate(record.statements):
            given = entry["fetched"]["words"] if "fetched" in entry else ()
            for word in () if entry["generated"] else _names_among(entry["sql"]).difference(given):
                found.setdefault(word, (LAYERS.index(layer), place))
    return {word: first for word, first in found.items() if not word.isdigit()}


def may_name_tables(record: Record) -> bool:
    """Whether a private value could be in the name of a table. This traces nothing."""
    return bool(record.unfinished or _gone(record)) or any(
        {*words_in(s["target"])}.intersection(s["fetched"]["words"])
        for s in record.statements
        if "fetched" in s
    )


def _gone(record: Record) -> list[str]:
    """The tables of the build before, which a check misses."""
    own = [c["table"].partition(".")[2] for c in record.checks if c["table"].startswith(f"{record.layer}.")]
    return sorted({*map(str.lower, own)} - {*map(str.lower, record.columns)})


def _tables_named_by_values(records: Mapping[str, Record], private: PrivateColumns) -> Iterator[str]:
    """Also those whose names are made from such a table's, and those of which that can no longer be told."""
    known, values = set[str](), set[str]()
    for record in records.values():
        for entry in record.statements:
            name = entry["target"].partition(".")[2]
            given = (
                values if entry["generated"] else {*entry["fetched"]["words"]} if "fetched" in entry else ()
            )
            found = {*words_in(name)} & values.intersection(given).union(
                private.fetched.get(entry["sql"], ())
            )
            if found and name not in known:
                values.update(filter(is_telling, found))
                yield name
            known.add(name)
        for sql in record.unfinished.keys() & private.fetched:
            yield from (n for n in parse(sql).name[-1:] if {*words_in(n)} & {*private.fetched[sql]})
        yield from (name for name in _gone(record) if name not in known)


def _columns_named_by_values(records: Mapping[str, Record], private: PrivateColumns) -> Iterator[str]:
    """A name that an earlier table has is no value, and neither is one that is made public."""
    known = set[str]()
    for layer, record in records.items():
        known |= {name.lower() for types in record.seeds.values() for name in types}
        for place, entry in enumerate(record.statements):
            sql, new = entry["sql"], [n for n in map(str.lower, entry.get("columns", ())) if n not in known]
            known.update(new)
            if entry["generated"] or not new:
                continue
            fetched = {*private.fetched.get(sql, ())}
            is_pivoted = has_pivot(sql) and _before(records, layer, place, private).pivots_on_private(sql)
            typed = _names_among(sql)
            for name in (name for name in new if not private.is_public((entry["target"], name))):
                if fetched & {*words_in(name)} or (is_pivoted and not typed >= {*words_in(name)}):
                    yield name
