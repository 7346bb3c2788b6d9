"""A table's key, and what becomes of rows that share it. What the files leave open is asked, not guessed."""

import shlex
from dataclasses import replace

from assay.checks.catalog import Catalog
from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError, nearest
from assay.core.formatting import as_text, counted
from assay.core.sql_text import quote
from assay.layer.cleansing.file_versions import Versions, unlike_files
from assay.profiling import keys, naming
from assay.profiling.facts import facts_of
from assay.scaffold.choices import Choices
from assay.scaffold.inferring.plan import Identity, PlannedTable
from assay.sources.ledger import file_of
from assay.sources.ordering import revisions

TYPED = "temp.typed"  # the table's rows under silver's names, with their files


def identity(con: Connection, table: PlannedTable, others: list[str], choices: Choices) -> Identity:
    given = _given_key(table, choices)
    key = _likely_key(con, table, others) if given is None else given
    found = _with_key(con, table, key, bool(given), choices) if key else None
    if not found:
        is_settled = given == [] or choices.repeated_lines == "keep"
        found = Identity() if is_settled else _without_key(con, table, choices)
    return replace(found, has_corrections=bool(revisions(table.file_names)))


def kept_rows(table: PlannedTable) -> str:
    """A query for the rows that silver will have."""
    found, file = table.identity, quote(table.file)
    rows = f"SELECT * {'' if table.file in found.key else f'EXCLUDE ({file})'} FROM {TYPED}"
    if not found.has_repeats:
        return rows
    if not found.key:
        return f"{rows} QUALIFY {file} = mode({file}) OVER (PARTITION BY hash({_listed(table.line)}))"
    rank = Versions.of(table.file_names, found.file_order).rank(file)
    return f"{rows} QUALIFY row_number() OVER (PARTITION BY {_listed(found.key)} ORDER BY {rank} DESC) = 1"


def _given_key(table: PlannedTable, choices: Choices) -> list[str] | None:
    given = choices.key_of.get(table.name)
    names = {name: column.name for column in table.columns for name in (column.header, column.name)}
    names.setdefault(table.file, table.file)
    if unknown := [name for name in given or () if name not in names]:
        raise AssayError(f"--key: {table.name} has no column {unknown[0]!r}. {nearest(unknown[0], names)}")
    return given and [names[name] for name in given]


def _likely_key(con: Connection, table: PlannedTable, others: list[str]) -> list[str]:
    """Looked for in the largest file alone, since overlapping files repeat it."""
    file, target = quote(table.file), quote("silver", table.name)
    distinct = "" if keys.is_unique(con, TYPED, table.content[:1]) else "DISTINCT"  # which is slow
    con.execute(
        f"CREATE OR REPLACE TABLE {target} AS SELECT {distinct} {_listed(table.content)} FROM {TYPED}"
        f" WHERE {file} = (SELECT {file} FROM {TYPED} GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1)"
    )
    if database.one(con, f"SELECT count(*) FROM {target}")[0] >= keys.FEW:
        relation = Catalog(con, "silver", False).find(table.name)
        key, is_sure, _ = keys.likeliest(con, relation, facts_of(con, target))
        # Files may overlap, and a key guards against that. A database's table is read whole.
        is_needless = table.group.is_of_database and len(key) == 1 and _is_foreign(key[0], table.name, others)
        return key if is_sure and not is_needless else []
    # Too few values to tell by: only the name can.
    first, own = table.content[0], (["id"], [*naming.words(table.name)[-1:], "id"])
    if named := [name for name in table.content if naming.words(name) in own]:
        return named[:1]
    return [first] if naming.words(first)[-1] == "id" and not _is_foreign(first, table.name, others) else []


def _is_foreign(column: str, table: str, others: list[str]) -> bool:
    """Whether it is named after another table, and not after its own."""
    named = [name for name in (table, *others) if naming.words(column)[:-1] == naming.words(name)[-1:]]
    return bool(named) and table not in named


def _with_key(
    con: Connection, table: PlannedTable, key: list[str], is_given: bool, choices: Choices
) -> Identity | None:
    """None if the key does not hold in each file."""
    listed, file, shown = _listed(key), quote(table.file), ", ".join(key)
    gaps = " OR ".join(f"{quote(name)} IS NULL" for name in key)
    ignored = {*table.incidental} - {*key}
    content = [name for name in table.content if name not in ignored]
    # A line for each key that repeats, each file that has it, and each content that it has there.
    con.execute(
        f"CREATE OR REPLACE TEMP TABLE repeats AS SELECT row({listed}) AS key, {file} AS file,"
        f" hash({_listed(content)}) AS content, count(*) AS lines FROM {TYPED}"
        f" SEMI JOIN (SELECT {listed} FROM {TYPED} GROUP BY ALL HAVING count(*) > 1) USING ({listed})"
        " GROUP BY ALL"
    )
    has_gaps = database.one(con, f"SELECT EXISTS (FROM {TYPED} WHERE {gaps})")[0]
    if has_gaps or not keys.is_unique(con, "temp.repeats", ["key", "file"]):
        if is_given:
            raise AssayError(f"--key: in a file of {table.name}, {shown} is missing or repeats.")
        return None
    has_repeats, name, lines = database.one(
        con, "SELECT count(*) > 0, min(file) FILTER (lines > 1), sum(lines - 1) FROM temp.repeats"
    )
    if lines and not is_given and choices.repeated_lines == "keep":
        return None
    drops_lines = choices.repeated_lines == "skip" or (is_given and choices.repeated_lines != "keep")
    if lines and not drops_lines:
        raise AssayError(
            f"{as_text(name)} repeats {counted(lines, 'line')} exactly, {shown} included. Are they"
            " duplicates, or records of their own, such as two of one item?\n"
            f"  Duplicates, to keep once:  --repeated-lines skip\n"
            f"  Records, to keep them all: --key {table.name}="
        )
    order = _order(con, table, key, choices)
    last_file_wins = (choices.last_file_wins or bool(order)) and table.file not in key
    return Identity(key, last_file_wins, order, drops_lines, has_repeats=has_repeats)


def _order(con: Connection, table: PlannedTable, key: list[str], choices: Choices) -> list[str]:
    """Of the files that disagree about a key, if their names do not tell it. Raises the question."""
    known = {*table.file_names, *map(file_of, table.file_names)}
    stated = [name for name in choices.file_order if name in known]
    versions = Versions.of(table.file_names, stated)
    rivals = con.execute(
        f"SELECT DISTINCT file, arg_max(file, {versions.rank('file')}) OVER one_key FROM temp.repeats"
        f" WINDOW one_key AS (PARTITION BY key)"
        f" QUALIFY content <> arg_max(content, {versions.rank('file')}) OVER one_key ORDER BY ALL"
    ).fetchall()
    untold, disputed = versions.untold(rivals), [f for f in versions.files if any(f in r for r in rivals)]
    if not (rivals or choices.last_file_wins or stated):
        _require_one_subject(con, table, key)
    if not rivals or (not untold and (choices.last_file_wins or stated)):
        return stated
    if choices.last_file_wins and not stated:
        table.remarks.append(f"Their names do not tell, so the order is: {as_text(', '.join(disputed))}.")
        return disputed
    first, second = map(as_text, untold or rivals[0])
    if untold:
        as_versions = (
            "their names do not tell which is later. Give them from first to last, as in"
            f" --file-order {shlex.quote(as_text(','.join(disputed)))}, the order that --last-file-wins takes"
        )
    else:
        as_versions = f"--last-file-wins keeps the row of {second}"
    raise AssayError(
        f"{first} and {second} have different rows for one {', '.join(key)}. Are they versions of one"
        " another, or different things, such as months or shops?\n"
        f"  Versions: {as_versions}.\n"
        f"{_as_different_things(table, key)}"
    )


def _require_one_subject(con: Connection, table: PlannedTable, key: list[str]) -> None:
    """As `cleanse` will."""
    if not any(c.name in key and c.reading.type.startswith(("DATE", "TIME")) for c in table.columns):
        return
    if pair := unlike_files(con, "temp.repeats", "file", "key"):
        raise AssayError(
            f"{as_text(pair[0])} and {as_text(pair[1])} have the same row for one {', '.join(key)}. Do they"
            " overlap, or are they of different things, such as people or shops?\n"
            f"  They overlap: --last-file-wins keeps such a row once.\n{_as_different_things(table, key)}"
        )


def _as_different_things(table: PlannedTable, key: list[str]) -> str:
    return (
        f"  Different things: --key {table.name}={','.join([table.file, *key])} keeps each row with its"
        f" file's name, and --key {table.name}= keeps each without a key."
    )


def _without_key(con: Connection, table: PlannedTable, choices: Choices) -> Identity:
    """Lines that seldom repeat do not turn up by chance in two dated files, or in one and its correction."""
    if choices.repeated_lines == "skip":
        return Identity(drops_repeated_lines=True, has_repeats=True)
    if not (table.period or revisions(table.file_names)) or len(table.line) < 2:
        return Identity()
    file, line = quote(table.file), f"hash({_listed(table.line)})"
    lines = f"SELECT {line} AS line, {file} AS file, count(*) AS copies FROM {TYPED} GROUP BY ALL"
    is_distinctive, shared, pair = database.one(
        con,
        "SELECT sum(files) >= 0.9 * sum(copies), count(*) FILTER (files > 1), min(pair) FILTER (files > 1)"
        " FROM (SELECT count(*) AS files, sum(copies) AS copies, [min(file), max(file)] AS pair"
        f" FROM ({lines}) GROUP BY line)",
    )
    if shared and is_distinctive:
        raise AssayError(
            f"{as_text(pair[0])} and {as_text(pair[1])} have identical lines ({shared:,} in all), and"
            f" {table.name} has no key. Do the files overlap, or are these records of their own?\n"
            "  They overlap, so count such a line once: --repeated-lines skip\n"
            "  Records, to keep them all:               --repeated-lines keep"
        )
    return Identity(watches_overlap=bool(is_distinctive and table.period))


def _listed(names: list[str]) -> str:
    return ", ".join(map(quote, names))
