"""Noticing a file from another locale, where `1.250` and `01/02/2024` mean something else."""

from collections.abc import Mapping, Sequence

from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.formatting import as_text
from assay.core.sql_text import literal, quote

MARKS = {"point": ".", "comma": ","}
TWO_WAY_NUMBER = r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$"
# The values that a locale spells in its own way, and those of them that do not show which locale it was.
_KINDS = {
    r"^\D*\d[\d' ]*([.,]\d{3})*[.,]\d+\D*$": TWO_WAY_NUMBER,
    r"^\s*\d\d?[./-]\d\d?[./-]\d\d": r"^\s*((0?[1-9]|1[0-2])[./-]){2}",
}
_ADVICE = "Save it as the others are, or take the column out of by_locale if it is spelt as they are."


def require_same(
    con: Connection,
    table: str,
    file_column: str,
    columns: Sequence[str] | Mapping[str, str],
    delimiters: Mapping[str, str],
    usual: str,
    advice: str = _ADVICE,
) -> None:
    """Semicolons come with decimal commas. A value that only one locale can read is left to its cast."""
    values = f"SELECT unnest([{', '.join(map(quote, columns))}]) AS v, unnest({literal([*columns])}) AS name"
    for file in (file for file, own in delimiters.items() if columns and (own == ";") != (usual == ";")):
        for shape, two_way in _KINDS.items():
            for name, value in con.execute(
                f"SELECT arg_min(name, v), min(v) FROM ({values} FROM {table} WHERE {quote(file_column)} = ?)"
                " WHERE regexp_matches(v, ?) HAVING bool_and(regexp_matches(v, ?))",
                [file, shape, two_way],
            ).fetchall():
                raise AssayError(
                    f"{as_text(file)}, column {as_text(name)}: {as_text(value)!r} can be read in two ways,"
                    f" and the file may be from another locale, since it has {delimiters[file]!r} between its"
                    f" fields, not {usual!r}. {advice}"
                )
    if others := other_marks(columns):
        _require_one_mark(con, table, file_column, others)


def other_marks(by_locale: object) -> dict[str, str]:
    """For each column whose decimal mark is stated, the mark that it does not have."""
    stated = by_locale if isinstance(by_locale, Mapping) else {}
    return {name: "," if MARKS[own] == "." else "." for name, own in stated.items() if own in MARKS}


def _require_one_mark(con: Connection, table: str, file_column: str, others: Mapping[str, str]) -> None:
    """Silver reads 12,5 among decimal points. It would then take the same file's 1.250 for 1.25."""
    two_way, file = literal(TWO_WAY_NUMBER), quote(file_column)
    has_other_mark = " OR ".join(
        rf"(regexp_matches({quote(name)}, '^[^{other}]*[{other}]\d+\D*$')"
        f" AND NOT regexp_matches({quote(name)}, {two_way}))"
        for name, other in others.items()
    )
    (foreign,) = database.one(con, f"SELECT list(DISTINCT {file}) FROM {table} WHERE {has_other_mark}")
    for name in others if foreign else ():
        for own, value in con.execute(
            f"SELECT {file}, {quote(name)} FROM {table}"
            f" WHERE {file} IN {literal(foreign)} AND regexp_matches({quote(name)}, {two_way}) LIMIT 1"
        ).fetchall():
            raise AssayError(
                f"{as_text(own)}, column {as_text(name)}: {as_text(value)!r} can be read in two ways, and the"
                f" file has another decimal mark than by_locale says. Save it as the others are."
            )
