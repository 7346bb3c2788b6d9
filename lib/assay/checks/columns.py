"""What a check takes in the place of a column's name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Expr:
    sql: str

    def __str__(self) -> str:
        return self.sql


@dataclass(frozen=True)
class Each:
    column: str
    field: str | None = None

    def __str__(self) -> str:
        return f"{self.column}[]" + (f".{self.field}" if self.field else "")


Column = str | Expr | Each


def expr(sql: str) -> Expr:
    """SQL in the place of a column name or of a literal value."""
    return Expr(sql)


def each(column_name: str, field: str | None = None) -> Each:
    """In the place of a column: every element of a list, or one field of every element."""
    return Each(column_name, field)
