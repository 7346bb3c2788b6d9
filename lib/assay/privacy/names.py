"""Private values that have become part of a statement, or the name of a column."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

from assay.core.cells import Cell
from assay.core.sql_text import tokens, words_in
from assay.privacy.columns import PrivateColumns, names_in, private_columns
from assay.privacy.exposure import Exposures
from assay.privacy.queries import Queries
from assay.record import LAYERS, Record
from assay.record.entries import Fetched, Privacy


def all_that_is_private(records: Mapping[str, Record], written: Privacy) -> PrivateColumns:
    """What Python has fetched from one private column can make another private."""
    found = private_columns(records, written, {})
    while found and (more := dict(_fetched(records, found))):
        found = private_columns(records, written, found.fetched | more)
    for name in _named_by_values(records, found) if found else ():
        found.aliases.setdefault(name, f"[private {len(found.aliases) + 1}]")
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
            *((t["after"], t.get("setting", ""), t.get("fetched")) for t in record.trials),
            *((len(record.statements), sql, fetched) for sql, fetched in record.unfinished.items()),
        ]
        for place, sql, fetched in steps:
            if not fetched or not fetched["words"] or sql in private.fetched:
                continue
            queries = _before(records, layer, place, private)
            if (key := (layer, *fetched["code"])) not in verdicts:
                exposures = Exposures(queries)
                *_, cell, variables = (exposures.of(Cell(line)) for line in fetched["code"])
                verdicts[key] = cell.is_loose or variables.is_loose
            if verdicts[key]:
                yield sql, [word for word in fetched["words"] if word not in typed()]


def _names_among(sql: str) -> set[str]:
    names = (token.text for token in tokens(sql) if not token.is_string and not token.text[0].isdigit())
    return {*words_in(" ".join(names))}


def _typed_names(records: Mapping[str, Record]) -> set[str]:
    """The words of the tables' names, of the files' columns, and of the names that cells spell out."""
    loaded = (
        name for record in records.values() for load in record.loads.values() for name in load["columns"]
    )
    found = {*words_in(" ".join([*names_in(records), *loaded]))}
    for entry in (
        entry for record in records.values() for entry in record.statements if not entry["generated"]
    ):
        found |= _names_among(entry["sql"]) - {*(entry["fetched"]["words"] if "fetched" in entry else ())}
    return {word for word in found if not word.isdigit()}


def _named_by_values(records: Mapping[str, Record], private: PrivateColumns) -> Iterator[str]:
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
            is_pivoted = _before(records, layer, place, private).pivots_on_private(sql)
            typed = _names_among(sql)
            for name in (name for name in new if not private.is_public((entry["target"], name))):
                if fetched & {*words_in(name)} or (is_pivoted and not typed >= {*words_in(name)}):
                    yield name
