"""A database says what its tables are called and what their keys are, so neither is guessed."""

import glob
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from assay.core import database
from assay.core.errors import AssayError
from assay.core.sql_text import literal, quote
from assay.scaffold import spelling
from assay.scaffold.choices import Choices
from assay.scaffold.surveying.survey import Group, survey
from assay.sources.copies import Copy
from assay.sources.files import listing


def survey_tables(
    copy: Copy, choices: Choices, scratch: Path, taken: Collection[str]
) -> tuple[list[Group], Choices]:
    """One group for each table, even where two have the same columns, and the choices that follow."""
    tables = {
        f: table for f, table in (copy.tables or {}).items() if not listing.is_ignored(f, choices.ignore)
    }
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
        if table.key and _has_empty_text(copy.path / file, table.key):  # which is NULL in silver
            keys.append(f"{group.name}=")
        elif table.key and not any("," in column for column in table.key):
            keys.append(f"{group.name}={','.join(table.key)}")
    # The user's own keys come later, and so win. A table has no row of units or totals.
    subheaders, totals = choices.subheaders or "keep", choices.totals or "keep"
    return groups, replace(choices, keys=[*keys, *choices.keys], subheaders=subheaders, totals=totals)


def _has_empty_text(file: Path, columns: Sequence[str]) -> bool:
    is_empty = " OR ".join(f"CAST({quote(column)} AS VARCHAR) = ''" for column in columns)
    with database.open_connection() as con:
        rows = f"read_parquet({literal(glob.escape(str(file)))})"
        return database.one(con, f"SELECT EXISTS (FROM {rows} WHERE {is_empty})")[0]
