"""From a database's text for a value to a type that Parquet holds, and the test that nothing is lost."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Cast:
    """`{}` in `value` and `fits` stands for the column. An empty `fits` means that every value does."""

    type: str
    value: str
    fits: str = ""


AS_IT_IS = Cast("its own type", "{}")
TEXT = Cast("VARCHAR", "CAST({} AS VARCHAR)")


def to(type_: str, spelling: str = "") -> Cast:
    """DuckDB's casts round, and drop a time or its zone. `spelling` is a pattern that rules this out."""
    fits = f"TRY_CAST({{}} AS {type_}) IS NOT NULL"
    if spelling:
        fits += f" AND regexp_full_match(CAST({{}} AS VARCHAR), '{spelling}')"
    return Cast(type_, f"CAST({{}} AS {type_})", fits)


def decimal(digits: int, places: int) -> list[Cast]:
    """Nothing if DuckDB has no such type."""
    is_possible = 0 <= places <= digits and 0 < digits <= 38
    return [to(f"DECIMAL({digits},{places})", rf"-?\d+(\.\d{{0,{places}}}0*)?")] if is_possible else []


def list_of(cast: Cast) -> Cast:
    """For a JSON array of texts."""
    items = "CAST(CAST({} AS JSON) AS VARCHAR[])"
    value, fits = (sql.replace("{}", "item") for sql in (cast.value, cast.fits))
    misfits = f"list_filter({items}, lambda item: item IS NOT NULL AND NOT ({fits}))"
    return Cast(
        f"{cast.type}[]", f"list_transform({items}, lambda item: {value})", fits and f"len({misfits}) = 0"
    )


# Parquet's intervals are never negative, and count up to 2^32 milliseconds beside their months and days.
INTERVAL = to("INTERVAL", r"(\d+ [a-z]+ ?)*(\d{1,3}:\d\d:\d\d(\.\d{1,3})?)?")
