"""Whether the tables of a kept layer may be merged into, and what the merges changed."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from assay.core import database
from assay.core.cells import Cell, code_cells
from assay.core.database import Connection
from assay.core.errors import AssayError, nearest
from assay.core.files import digest
from assay.core.sql_text import as_compared, quote, tokens
from assay.core.workbook import Workbook
from assay.notebook.cell_code import opens
from assay.record import QUARANTINE, Record
from assay.record.catalog import columns_of, types_of
from assay.record.entries import Changes, Statement, Types
from assay.record.parsing import parse
from assay.sources.history import has_history

Basis = dict[str, str | None]
MODEL, _STATEMENTS = "the model", "its statements"
_ADDING = ("create table", "create view", "create macro", "insert", "merge")


class ModelTexts(NamedTuple):
    macros: list[str]
    seeds: list[str]
    cells: list[str]
    named_seeds: list[str]  # those of which a macro or any of these notebooks' cells speaks


def model_texts(
    workbook: Workbook, layer: str, notebook: Path | None, cells: list[Cell] | None = None
) -> ModelTexts:
    """The `%%sql` cells are those as far as this notebook, whose `cells` may be unsaved."""
    macros = [path.read_text(encoding="utf-8-sig") for path in workbook.macro_files]
    seeds = {
        path.stem: path.read_text(encoding="utf-8-sig") for path in sorted(workbook.sql.glob("seeds/*.csv"))
    }
    texts, everything = list[str](), [*macros]
    for path in workbook.notebooks:
        code = cells if cells and path == notebook else code_cells(path)
        texts += [cell.source.strip() for cell in code if cell.sql is not None]
        everything += [cell.source for cell in code]
        if path == notebook or (
            notebook not in workbook.notebooks and any(opens(c.source, layer) for c in code)
        ):
            break
    spoken = "\n".join(everything).lower()
    is_computed = re.search(r"""seeds\.\w*([{%]|["']\s*\+)""", spoken)  # by Jinja, a format or a sum of texts
    named = [text for name, text in seeds.items() if is_computed or name.lower() in spoken]
    return ModelTexts(macros, [*seeds.values()], texts, named)


def _statements(texts: list[str]) -> list[list[str]]:
    """The words of each. Comments, descriptions, layout and cells that only look are no part of a model."""
    statements = []
    for text in texts:
        found = tokens(text.partition("\n")[2] if text.startswith("%%sql") else text)
        for is_end, statement in groupby(found, lambda token: token.word == ";"):
            words = [token.word or token.text for token in statement]
            if not is_end and words[0] not in ("comment", "select", "from"):
                statements.append(words)
    return statements


def model_of(texts: list[str], seeds: Sequence[str] = ()) -> str:
    return digest([*_statements(texts), *(seed.strip() for seed in seeds)])


def _only_adds(was: Basis, texts: ModelTexts) -> bool:
    """Whether only cells are new, and they make things of which the earlier model does not speak."""
    known = {*(was.get(_STATEMENTS) or "").split()}
    statements = _statements(texts.cells)
    old = [*_statements(texts.macros), *(words for words in statements if digest(words)[:12] in known)]
    spoken = {word.strip('"').lower() for words in old for word in words}
    added = [parse(" ".join(words)) for words in statements if words not in old]
    is_apart = all(each.kind in _ADDING and each.name[-1] not in spoken for each in added)
    return is_apart and digest([*old, *(seed.strip() for seed in texts.named_seeds)]) == was.get(MODEL)


def basis_of(
    was: Basis, is_invented: bool, settings: Mapping[str, Any], texts: ModelTexts
) -> tuple[Basis, list[str]]:
    """What a merge must have in common with the layer, and where that differs from what it `was`.

    A setting of None cannot be told for this source, and is taken to be what it was.
    """
    now = {
        "the source": "invented" if is_invented else "real",
        **{name: was.get(name) if value is None else str(value) for name, value in settings.items()},
        MODEL: model_of([*texts.macros, *texts.cells], texts.named_seeds),
    }
    is_as_format_1 = was.get(MODEL) == digest([*texts.macros, *texts.seeds, *texts.cells])
    if is_as_format_1 or (was.get(MODEL) != now[MODEL] and _STATEMENTS in was and _only_adds(was, texts)):
        was = was | {MODEL: now[MODEL]}
    each = " ".join(digest(words)[:12] for words in _statements(texts.cells))
    return now | {_STATEMENTS: each}, [
        "the model has changed" if name == MODEL else f"{name} was {was[name]} and is now {value}"
        for name, value in now.items()
        if was.get(name) not in (None, value)
    ]


def continues_files(record: Record, previous: Record) -> bool:
    """Whether a draft's files follow on from the published layer's. No sample follows on from another."""
    if record.is_invented != previous.is_invented:
        return False
    return not record.is_invented or record.settings == previous.settings


def accumulates(record: Record, table: str) -> bool:
    """Whether a table may hold rows from earlier runs that its source no longer has."""
    if record.collecting is not None:
        return table.lower() in record.collecting
    return record.is_kept and _name(record, table) not in _emptied(record.statements)  # as format 1 tells it


def is_lasting(record: Record, table: str) -> bool:
    """Whether it does, or keeps the rows of files that are gone, or their versions."""
    is_history = has_history(record.loads.get(table)) or table.lower() in record.snapshots
    return table in record.rows and (is_history or accumulates(record, table))


def collecting(record: Record, previous: Record | None, keep: bool, handed_on: Collection[str]) -> list[str]:
    """Those that accumulate, now that one more notebook has run. Others have made those `handed_on`."""
    if not record.is_kept:
        return []
    statements, found = record.statements_since(previous), []
    written, emptied = {each["target"] for each in statements}, _emptied(statements)
    if previous:
        emptied -= {
            _name(record, new) for old, new in renamed(record, previous).items() if accumulates(previous, old)
        }
    for table in record.rows:
        goes_on = previous and table in previous.rows and not _is_left_behind(record, previous, table)
        begins = _name(record, table) in written and table not in handed_on and (keep or goes_on)
        if (begins or accumulates(record, table)) and _name(record, table) not in emptied:
            found.append(table.lower())
    return found


def remade(record: Record, previous: Record) -> set[str]:
    """The published tables that the draft has built anew, where it might have gone on from them."""
    if not record.is_kept:
        return set(previous.rows)
    statements = record.statements_since(previous)
    # To replace a table by a query of itself may be to rebuild it. From then on, it is how the table goes on.
    now, before = (
        {each["target"] for each in some if _resets(each)} for some in (statements, previous.statements)
    )
    anew = _emptied(statements) | (now - before)
    return {t for t in previous.rows if _is_left_behind(record, previous, t) or _name(record, t) in anew}


def is_made_each_time(record: Record, table: str) -> bool:
    """A notebook with `keep` may make a table once, of rows that are nowhere else by now."""
    writers = {each["notebook"] for each in record.statements if each["target"] == _name(record, table)}
    is_plain = bool(writers) and writers <= {*record.plain} and table.lower() not in record.snapshots
    return not record.is_kept or (is_plain and not accumulates(record, table))


def left_over(record: Record, previous: Record | None) -> set[str]:
    """What a plain notebook has ceased to make, and a kept draft has only from the published layer."""
    if not (previous and previous.is_kept and record.is_kept):
        return set()
    written = {each["target"] for each in record.statements_since(previous)}
    tables = {_name(record, table) for table in previous.columns if is_made_each_time(previous, table)}
    return tables - {*written, QUARANTINE}


def renamed(record: Record, previous: Record) -> dict[str, str]:
    """The published tables whose rows the draft has under a new name, each with that name."""
    if not record.is_kept:
        return {}
    statements, tables = record.statements_since(previous), {_name(record, t): t for t in previous.rows}
    found = dict(tables)
    for each in (each for each in statements if each["kind"] == "rename"):
        for old in (name for name in each["writes"] if name != each["target"] and name in found):
            found[each["target"]] = found.pop(old)
    firsts, made = _first_rows(statements), {_name(record, table): table for table in record.rows}
    return {
        table: made[name]
        for name, table in found.items()
        if name in made and name not in tables and _name(record, table) in firsts[name] - made.keys()
    }


def _name(record: Record, table: str) -> str:
    return f"{record.layer}.{table}".lower()


def _is_left_behind(record: Record, previous: Record, table: str) -> bool:
    return not record.is_kept or record.rebuilt.get(_name(record, table)) == previous.build_id


def _emptied(statements: list[Statement]) -> set[str]:
    """The tables that end with none of the rows which they began with, by whichever way those went."""
    return {table for table, firsts in _first_rows(statements).items() if table not in firsts}


def _first_rows(statements: list[Statement]) -> dict[str, set[str]]:
    """For each table that they write, those whose rows from before it may have after them."""
    has: dict[str, set[str]] = {}

    def rows_in(*tables: str) -> set[str]:
        return {first for table in tables for first in has.get(table, [table])}

    for each in statements:
        target, is_reset = each["target"], _resets(each)
        if each["kind"] == "rename":
            old = [name for name in each["writes"] if name != target]
            has |= {target: rows_in(*old), **{name: set() for name in old}}
        elif is_reset and each["kind"] != "create table":
            has[target] = rows_in(*(name for name in each["reads"] if name != target))
        else:
            has[target] = rows_in(*each["reads"], *([] if is_reset else [target]))
    return has


def _resets(statement: Statement) -> bool:
    """Whether it leaves only the rows that it reads."""
    if statement["kind"] in ("delete", "merge"):
        words = [token.word for token in tokens(statement["sql"]) if not token.depth]
        is_whole = statement["kind"] == "delete" and not {"where", "using"} & set(words)
        return is_whole or " not matched by source then delete " in f" {' '.join(words)} "
    return statement["kind"] == "drop" or (
        statement["kind"] == "create table" and parse(statement["sql"]).replaces
    )


def same_values(old: str, new: str, types: Types) -> str:
    """SQL that compares two rows in these columns, which have these types in the `new` one."""
    return " AND ".join(
        f"TRY_CAST({old}.{quote(name)} AS {type_}) IS NOT DISTINCT FROM {new}.{quote(name)}"
        for name, type_ in types.items()
    )


def changes(con: Connection, layer: str, table: str, key: str) -> Changes:
    """How a table differs from the published one, row by row under its key, in the columns of both."""
    draft, now = quote(layer, table), columns_of(con, f"{layer}.{table}".lower())
    had = types_of(con, f"previous.{table}".lower())
    keys = {name: type_ for name, type_ in now.items() if name.lower() == key.lower()}
    if not keys:
        raise AssayError(f"{layer}.{table} has no column {key!r}. {nearest(key, now)}")
    if as_compared(min(keys)) not in had:
        gone = database.one(con, f"SELECT count(*) FROM {quote('previous', table)}")[0] if had else 0
        return {
            "inserted": database.one(con, f"SELECT count(*) FROM {draft}")[0],
            "updated": 0,
            "deleted": gone,
        }
    is_same = same_values(
        "_old", "_new", {name: type_ for name, type_ in now.items() if as_compared(name) in had}
    )
    inserted, updated, deleted = database.one(
        con,
        f"""SELECT
            count(*) FILTER (_was IS NULL),
            count(*) FILTER (_was AND _is AND NOT ({is_same})),
            count(*) FILTER (_is IS NULL)
        FROM (SELECT *, true AS _is FROM {draft}) AS _new
        FULL JOIN (SELECT *, true AS _was FROM {quote("previous", table)}) AS _old
            ON {same_values("_old", "_new", keys)}""",
    )
    return {"inserted": inserted, "updated": updated, "deleted": deleted}
