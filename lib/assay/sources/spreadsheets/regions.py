"""Cutting a sheet into the tables that it declares, and those that stand side by side."""

from itertools import groupby

from assay.sources.csv import fields, stacked
from assay.sources.spreadsheets.cells import Area, Grid


def used_columns(grid: Grid) -> list[int]:
    width = len(grid[0]) if grid else 0
    return [place for place in range(width) if any(row[place].strip() for row in grid)]


def cut(sheet: str, grid: Grid, declared: list[Area]) -> tuple[dict[str, Grid], Grid]:
    """The tables by name, and what is left of the sheet. A sheet's only table has the sheet's name."""
    if not declared:
        sides = _side_by_side(grid)
        return {sheet + f" #{n}" * (n > 1): side for n, side in enumerate(sides, 1)}, []
    rest = [list(row) for row in grid]
    tables = {area.name: _take(rest, area) for area in sorted(declared, key=lambda area: -area.rows.start)}
    tables = dict(reversed(tables.items()))
    if stacked.is_table(rest):
        return {**tables, f"{sheet} #1" if sheet in tables else sheet: rest}, []
    return ({sheet: tables.popitem()[1]} if len(tables) == 1 else tables), rest


def _take(grid: Grid, area: Area) -> Grid:
    """With the rows right below it, which a program may have added without moving the table's end."""
    columns, taken = slice(area.columns.start, area.columns.stop), []
    for number, row in enumerate(grid[area.rows.start :], area.rows.start):
        if number not in area.rows and not fields.filled(row[columns]):
            break
        taken.append(row[columns])
        row[columns] = [""] * len(taken[-1])
    return taken


def _side_by_side(grid: Grid) -> list[Grid]:
    """An empty column may be mere spacing. It parts two tables if their rows do not line up."""
    runs = [
        [p for _, p in run]
        for _, run in groupby(enumerate(used_columns(grid)), lambda pair: pair[1] - pair[0])
    ]
    if len(runs) < 2:
        return [grid]
    sides = [[row[run[0] : run[-1] + 1] for row in grid] for run in runs]
    extents = [[n for n, row in enumerate(side) if len(fields.filled(row)) > 1] for side in sides]
    are_tables = all(len(rows) > 1 and len(rows) == rows[-1] - rows[0] + 1 for rows in extents) and not any(
        fields.is_data(side[rows[0]]) for side, rows in zip(sides, extents, strict=True)
    )
    return sides if are_tables and len(set(map(tuple, extents))) > 1 else [grid]
