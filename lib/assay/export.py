"""`assay export`: gold as Parquet or CSV files, for tools that do not read DuckDB."""

import json
import re
from pathlib import Path
from typing import TypedDict

import duckdb
from duckdb.sqltypes import DuckDBPyType

from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.files import as_file_name, checksum, read_json, write_json, write_text
from assay.core.folders import alone_in, draft_in, scratch_folder
from assay.core.formatting import counted
from assay.core.sql_text import literal, quote
from assay.record import Record, describe_source
from assay.record.catalog import comments_in
from assay.record.layer_record import without_location
from assay.record.storage import attach_all, outdated

BOOKKEEPING = ".assay-export"
Checksums = dict[str, list[str]]  # by name, of the files that an export has written
NESTED = {"list", "array", "struct", "map", "union"}
# Apostrophes in front count too, so that taking one away always gives the original back.
FORMULA = r"'*(\s*[=+\-@]|[\t\r])"
SIGNED_NUMBER = r"[+-]\d+(\.\d+)?"
# In an interval's text: a negative part, or a fraction of a millisecond. Parquet has neither.
_UNFIT = {"INTERVAL": r"-\d+( [ymd]|:)|:\d\d\.\d{4}", "HUGEINT": r"\d{39}"}
CSV_RULES = """
The files are UTF-8, with commas and a header. NULL is an empty field, and empty text is "".
In a table of one column, NULL is "" too. Lists and structs are JSON.
"""
GUARD_RULE = f"""Text that a spreadsheet would run as a formula has an apostrophe put in front. To undo that,
drop the first character of text that matches ^'{FORMULA}
"""


class ExportedTable(TypedDict):
    """As `schema-<format>.json` has it."""

    name: str
    file: str
    comment: str | None
    columns: list[dict[str, str | None]]  # each one's name, type and comment
    guarded: int  # the values that got an apostrophe
    as_text: list[str]  # the columns whose values Parquet could not hold
    rows: int


def export(workbook: str, out: Path, to: Path, file_format: str, *, verbatim: bool = False) -> None:
    """Write every table and view of gold into `to`, and say what was written."""
    if to.exists() and not to.is_dir():
        raise AssayError(f"{to} is a file. Give --to a folder.")
    with scratch_folder() as spill, database.open_connection(spill) as con:
        records = attach_all(con, out)
        if "gold" not in records:
            raise AssayError(f"Gold is not published in {out} yet. Run `make all` first.")
        if (found := records["gold"].workbook) != workbook:
            raise AssayError(
                f"{out} holds the {found} workbook, not {workbook}. Name it: assay export {found}"
            )
        stale = outdated(out, records)
        with alone_in(to / BOOKKEEPING / "lock", f"Another export is writing to {to}. Wait for it."):
            tables = _export(con, records["gold"], stale, to, file_format, verbatim)
    for table in tables:
        print(f"{table['file']}: {counted(table['rows'], 'row')}")
    if guarded := sum(table["guarded"] for table in tables):
        print(
            f"! An apostrophe stands before {counted(guarded, 'text value')} that a spreadsheet would run"
            " as a formula. --verbatim leaves it out."
        )
    for sentence in [*_text_notes(tables), *stale]:
        print(f"! {sentence}")
    print(f"{describe_source(records['gold'].source)}\nExported to {to}")


def _export(
    con: Connection, gold: Record, stale: list[str], to: Path, file_format: str, verbatim: bool
) -> list[ExportedTable]:
    comments = comments_in(con, "gold")
    tables = [_describe(con, t, comments.get(t, {}), file_format) for t in database.relations(con, "gold")]
    label, schema = f"README-{file_format}.txt", f"schema-{file_format}.json"
    names = [label, schema, *(table["file"] for table in tables)]
    ledger = to / BOOKKEEPING / f"{file_format}.json"
    before = read_json(ledger) or {"workbook": gold.workbook, "files": {}}
    if before["workbook"] != gold.workbook:
        raise AssayError(f"{to} holds an export of the {before['workbook']} workbook. Use another folder.")
    _refuse_strangers(to, names, before["files"])

    with draft_in(to / BOOKKEEPING) as draft:
        for table in tables:
            try:
                if file_format == "csv":
                    _write_csv(con, table, draft, verbatim)
                else:
                    _write_parquet(con, table, draft, gold, stale)
            except duckdb.Error as error:
                raise AssayError(f"gold.{table['name']} cannot be exported: {error}") from None
            except RuntimeError as error:
                if str(error) == "Query interrupted":  # how DuckDB passes on Ctrl-C
                    raise KeyboardInterrupt from None
                raise
        rules = CSV_RULES + ("" if verbatim else GUARD_RULE) if file_format == "csv" else ""
        write_text(draft / label, _label(gold, stale, tables, schema) + rules)
        about = {
            "workbook": gold.workbook,
            "build_id": gold.build_id,
            "source": without_location(gold.source),
        }
        write_json(draft / schema, about | {"outdated": stale, "tables": tables})
        _move_in(draft, to, names, ledger, gold.workbook, before["files"])
    return tables


def _is_ours(path: Path, written: Checksums) -> bool:
    known = path.name in written and path.is_file() and not path.is_symlink()
    return known and checksum(path) in written[path.name]


def _refuse_strangers(to: Path, names: list[str], written: Checksums) -> None:
    present = [to / name for name in names if (to / name).exists() or (to / name).is_symlink()]
    if strangers := [path.name for path in present if not _is_ours(path, written)]:
        raise AssayError(
            f"The export would overwrite what it did not write, or what was edited since, in {to}:"
            f" {', '.join(strangers)}. Move that away, or use another folder."
        )


def _move_in(draft: Path, to: Path, names: list[str], ledger: Path, workbook: str, old: Checksums) -> None:
    new = {name: [checksum(draft / name)] for name in names}
    _refuse_strangers(to, names, old)  # again, since writing can take minutes
    # Both versions count as ours until all are in place, so that a killed export can be repeated.
    either = {name: old.get(name, []) + new.get(name, []) for name in old | new}
    write_json(ledger, {"workbook": workbook, "files": either})
    for name in names:
        (draft / name).replace(to / name)
    for name in old.keys() - new.keys():
        if _is_ours(to / name, old):
            (to / name).unlink()
    write_json(ledger, {"workbook": workbook, "files": new})


def _describe(con: Connection, name: str, comments: dict[str, str], file_format: str) -> ExportedTable:
    rows = con.sql(f"FROM {quote('gold', name)}")
    columns = [
        {"name": column, "type": str(type_), "comment": comments.get(column)}
        for column, type_ in zip(rows.columns, rows.types, strict=True)
    ]
    file = f"{as_file_name(name)}.{file_format}"
    return ExportedTable(
        name=name, file=file, comment=comments.get(""), columns=columns, guarded=0, as_text=[], rows=0
    )


def _exact(type_: DuckDBPyType, as_text: bool) -> DuckDBPyType:
    """DuckDB would round a 128-bit integer, the type of every sum of integers, and shift a time to UTC."""
    match type_.id:
        case "hugeint" | "uhugeint":
            return duckdb.string_type() if as_text else duckdb.decimal_type(38, 0)
        case "time with time zone":
            return duckdb.string_type()
        case "interval" if as_text:
            return duckdb.string_type()
        case "list" | "array" | "map" | "struct":
            inner = {n: _exact(t, as_text) for n, t in type_.children if isinstance(t, DuckDBPyType)}
            if type_.id == "struct":
                return duckdb.struct_type(inner)
            return duckdb.map_type(*inner.values()) if type_.id == "map" else duckdb.list_type(inner["child"])
    return type_


def _write_parquet(
    con: Connection, table: ExportedTable, folder: Path, gold: Record, stale: list[str]
) -> None:
    rows = con.sql(f"FROM {quote('gold', table['name'])}")
    columns = []
    for name, type_ in zip(rows.columns, rows.types, strict=True):
        value = quote(name)
        signs = "|".join(sign for kind, sign in _UNFIT.items() if kind in str(type_))
        unfit = f"regexp_matches(CAST({value} AS VARCHAR), {literal(signs)})"
        as_text = bool(signs and rows.filter(unfit).select("1").limit(1).fetchall())
        table["as_text"] += [name] if as_text else []
        is_cast = as_text or any(name in str(type_) for name in ("HUGEINT", "TIME WITH TIME ZONE"))
        columns.append(f"CAST({value} AS {_exact(type_, as_text)}) AS {value}" if is_cast else value)
    metadata = {
        "assay.source": describe_source(gold.source),
        "assay.comment": table["comment"] or "",
        "assay.column_comments": json.dumps({c["name"]: c["comment"] for c in table["columns"]}),
        **({"assay.outdated": " ".join(stale)} if stale else {}),
    }
    (table["rows"],) = database.one(
        con,
        f"COPY (SELECT {', '.join(columns)} FROM {quote('gold', table['name'])})"
        f" TO {literal(str(folder / table['file']))} (FORMAT parquet, KV_METADATA {literal(metadata)})",
    )


# Every other type is guarded, so that one which DuckDB adds later is too.
_HOLDS_NO_TEXT = re.compile(
    r"u?(tinyint|smallint|integer|bigint|hugeint)|bignum|float|double|decimal"
    r"|boolean|bit|uuid|date|time.*|interval"
)


def _write_csv(con: Connection, table: ExportedTable, folder: Path, verbatim: bool) -> None:
    source = quote("gold", table["name"])
    rows = con.sql(f"FROM {source}")
    columns, quoted, risks = [], [], []
    for name, type_ in zip(rows.columns, rows.types, strict=True):
        value = f"t.{quote(name)}"
        heading = quote(f"'{name}" if re.match(FORMULA, name) and not verbatim else name)
        if type_.id in NESTED:
            value = f"to_json({value})"
        elif not _HOLDS_NO_TEXT.fullmatch(type_.id):
            quoted.append(heading)
            if not verbatim:
                value = f"CAST({value} AS VARCHAR)"
                risks.append(
                    f"regexp_matches({value}, {literal('^' + FORMULA)})"
                    f" AND NOT regexp_full_match({value}, {literal(SIGNED_NUMBER)})"
                )
                value = f"CASE WHEN {risks[-1]} THEN '''' || {value} ELSE {value} END"
        if len(rows.columns) == 1:  # NULL would be an empty line, which pandas and others skip
            value = f"coalesce(CAST({value} AS VARCHAR), '')"
        columns.append(f"{value} AS {heading}")
    # Quoted text stays in one cell even where a spreadsheet also splits at semicolons.
    options = "FORMAT csv, HEADER" + (f", FORCE_QUOTE ({', '.join(quoted)})" if quoted else "")
    (table["rows"],) = database.one(
        con,
        f"COPY (SELECT {', '.join(columns)} FROM {source} AS t)"
        f" TO {literal(str(folder / table['file']))} ({options})",
    )
    if risks:
        counts = " + ".join(f"count(*) FILTER ({risk})" for risk in risks)
        (table["guarded"],) = database.one(con, f"SELECT {counts} FROM {source} AS t")


def _text_notes(tables: list[ExportedTable]) -> list[str]:
    return [
        f"gold.{table['name']} has {', '.join(table['as_text'])} as text, since Parquet holds no integer of"
        " 39 digits, and no interval that is negative or finer than a millisecond. A cast gives them back."
        for table in tables
        if table["as_text"]
    ]


def _label(gold: Record, stale: list[str], tables: list[ExportedTable], schema: str) -> str:
    lines = [*(f"OUTDATED: {sentence}" for sentence in stale), describe_source(gold.source)]
    if gold.source and not gold.source["invented"] and gold.source["licence"]:
        lines.append(f"Licence: {gold.source['licence']}")
    lines += ["", f"Gold of the {gold.workbook} workbook, published {gold.published_at}.", ""]
    lines += [f"{t['file']}: {counted(t['rows'], 'row')}. {t['comment'] or ''}".strip() for t in tables]
    return "\n".join([*lines, *_text_notes(tables), "", f"{schema} has each column's type and comment.", ""])
