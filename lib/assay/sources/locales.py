"""Noticing a file from another locale, where `1.250` and `01/02/2024` mean something else."""

from collections.abc import Mapping, Sequence

from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.formatting import as_text
from assay.core.sql_text import literal, quote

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
    columns: Sequence[str],
    delimiters: Mapping[str, str],
    usual: str,
    advice: str = _ADVICE,
) -> None:
    """Semicolons come with decimal commas. A value that only one locale can read is left to its cast."""
    values = f"SELECT unnest([{', '.join(map(quote, columns))}]) AS v, unnest({literal(columns)}) AS name"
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
