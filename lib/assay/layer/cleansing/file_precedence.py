"""Catching SQL that takes the last file by the alphabet, in which orders_10.csv is before orders_2.csv."""

from collections.abc import Sequence

from assay.checks.results import Result, sample_of
from assay.core import database
from assay.core.database import Connection
from assay.core.formatting import counted
from assay.core.sql_text import literal, quote, tokens
from assay.record import Record
from assay.record.catalog import views_in
from assay.record.entries import CleansingPlan
from assay.sources import ledger
from assay.sources.ordering import file_order


def wrong_winners(
    con: Connection, bronze: Record, plan: CleansingPlan, key: Sequence[str], prefer: str | None
) -> list[Result]:
    """A failure, if `staged_<table>` or `prefer` ranks files by their names' text, and that errs."""
    load = bronze.loads.get(plan["source"])
    if not load or not key or not (file := load["file_column"]):
        return []
    entries = ledger.entries_of(bronze, plan["source"])
    names = file_order(entry["name"] for entry in entries if entry["status"] in ledger.WITH_ROWS)
    view = f"staged_{plan['table']}"
    if names == sorted(names) or not _ranks_by_text(
        views_in(con).get(f"temp.{view}".lower(), ""), prefer, file
    ):
        return []
    keys, value = ", ".join(map(quote, [key] if isinstance(key, str) else key)), f"original.{quote(file)}"
    place = f"list_position({literal(names)}, {value})"
    sql = (
        f"SELECT {keys}, max({value}) AS taken_from, arg_max({value}, {place}) AS later_file"
        f" FROM {quote(view)} GROUP BY {keys} HAVING taken_from <> later_file"
    )
    (wrong,) = database.one(con, f"SELECT count(*) FROM ({sql})")
    if not wrong:
        return []
    detail = (
        f"{view} compares the files' names as text, so an earlier file would win for {counted(wrong, 'key')}."
        f"\nWherever it compares {file}, put that inside list_position(getvariable('file_names'), …)."
    )
    (examined,) = database.one(con, f"SELECT count(*) FROM {quote(view)}")
    name, sample = "the later file wins", sample_of(con, sql)
    return [
        Result(f"bronze.{plan['source']}", name, "fail", examined, wrong, 0, sql, detail, sample, con=con)
    ]


def _ranks_by_text(view: str, prefer: str | None, file: str) -> bool:
    """Whether it has `max(file) OVER`, or `file DESC`. Either may name the column's table too."""
    words = [token.name for token in tokens(f"{view}\n{prefer or ''}")]
    for place in (place for place, word in enumerate(words) if word == file.lower()):
        start = place - 2 if words[place - 1] == "." else place
        is_greatest = words[max(start - 2, 0) : start] == ["max", "("] and words[place + 1 : place + 3] == [
            ")",
            "over",
        ]
        if is_greatest or words[place + 1 : place + 2] == ["desc"]:
            return True
    return False
