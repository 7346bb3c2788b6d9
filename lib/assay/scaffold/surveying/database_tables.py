"""A database says what its tables are called and what their keys are, and has no rows of totals."""

import glob
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

from assay.core import database
from assay.core.errors import AssayError, nearest
from assay.core.sql_text import literal, quote
from assay.scaffold import spelling
from assay.scaffold.choices import Choices
from assay.scaffold.surveying.survey import Group, survey
from assay.sources.copies import Copy
from assay.sources.databases.tables import SourceTable
from assay.sources.files import listing

_ISO = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d[\d:.+Z-]*)?"


def survey_tables(
    copy: Copy, choices: Choices, scratch: Path, taken: Collection[str]
) -> tuple[list[Group], Choices]:
    """One group for each table, even where two have the same columns, and the choices that follow."""
    tables = {
        f: table for f, table in (copy.tables or {}).items() if not _is_ignored(f, table, choices.ignore)
    }
    every = (copy.tables or {}).items()
    given = [] if taken else choices.ignore  # `add` also passes the workbook's own
    for pattern in (p for p in given if not any(_is_ignored(*each, [p]) for each in every)):
        hint = nearest(pattern, (table.label for _, table in every))
        raise AssayError(f"--ignore: there is no table {pattern!r} in {copy.label}. {hint}")
    if not tables:
        raise AssayError(f"There is no table to read in {copy.label}.")
    uses = Counter(table.name for table in tables.values())
    groups: list[Group] = []
    keys = []
    for file, table in tables.items():
        (group,), _ = survey(copy.path / file, choices, scratch)
        name = table.name if uses[table.name] == 1 else table.label
        group.name, group.patterns = spelling.table(name, [*taken, *(other.name for other in groups)]), [file]
        groups.append(group)
        group.is_of_database = True
        if table.has_dates_as_text:  # without a stated type, a column's values decide
            dated = _dated(copy.path / file, group.types)
            types = {name: kind for name, kind in group.types.items() if name not in dated}
            group.parts = [replace(part, types=types) for part in group.parts]
        if table.key and _has_empty_text(copy.path / file, table.key):  # which is NULL in silver
            keys.append(f"{group.name}=")
        elif table.key and not any("," in column for column in table.key):
            keys.append(f"{group.name}={','.join(table.key)}")
    # The user's own keys come later, and so win. A table has no row of units or totals.
    subheaders, totals = choices.subheaders or "keep", choices.totals or "keep"
    return groups, replace(choices, keys=[*keys, *choices.keys], subheaders=subheaders, totals=totals)


def _is_ignored(file: str, table: SourceTable, patterns: Sequence[str]) -> bool:
    return any(listing.is_ignored(name, patterns) for name in (file, table.label, table.name))


def _has_empty_text(file: Path, columns: Sequence[str]) -> bool:
    return any(_ask(file, [f"bool_or(CAST({quote(column)} AS VARCHAR) = '')" for column in columns]))


def _dated(file: Path, types: Mapping[str, str]) -> list[str]:
    """The text columns that have nothing but ISO dates or times."""
    texts = [name for name, kind in types.items() if kind == "VARCHAR"]
    tests = [f"bool_and(regexp_full_match(nullif({quote(name)}, ''), '{_ISO}'))" for name in texts]
    return [*compress(texts, _ask(file, tests) if texts else ())]


def _ask(file: Path, aggregates: Sequence[str]) -> Sequence[object]:
    with database.open_connection() as con:
        rows = f"read_parquet({literal(glob.escape(str(file)))})"
        return database.one(con, f"SELECT {', '.join(aggregates)} FROM {rows}")
