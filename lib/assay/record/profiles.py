"""`profile.json`: the figures of each table and column. `docs/profiling.md` says what each one means."""

from pathlib import Path
from typing import NotRequired, Required, TypedDict

from assay.core.files import read_json, write_json
from assay.record.validation import validated

Value = bool | int | float | str  # a date is text, and a decimal a float
Number = int | float


class Frequency(TypedDict):
    value: Value
    count: int


class Histogram(TypedDict):
    edges: list[Value]
    counts: list[int]


class ColumnProfile(TypedDict, total=False):
    """A figure that has no value, or that the column's kind lacks, is absent."""

    name: Required[str]
    type: str
    kind: str
    missing: Required[int]
    nan: int
    infinite: int
    min: Value
    max: Value
    sum: Number
    mean: Number
    variance: Number
    stddev: Number
    length: dict[str, Number]  # its min, max and mean
    distinct: int
    smallest: list[Value]
    largest: list[Value]
    frequent: list[Frequency]
    quantiles: dict[str, Number]  # by share, as "0.5"
    histogram: Histogram
    approximate: list[str]  # the figures that are estimates
    fields: list["ColumnProfile"]  # of a struct
    elements: "ColumnProfile"  # of a list
    rows: int  # only elements have their own
    private: bool


class TableProfile(TypedDict):
    build_id: NotRequired[str]
    rows: int
    columns: list[ColumnProfile]
    recipe: NotRequired[str]  # while this is the same, so are the figures


def read_profiles(out: Path) -> dict[str, TableProfile]:
    file = out / "profile.json"
    stored = read_json(file)
    return validated(dict[str, TableProfile], stored.get("tables", {}), file) if stored else {}


def write_profiles(out: Path, tables: dict[str, TableProfile]) -> None:
    write_json(out / "profile.json", {"tables": tables})
