"""Ordering the boxes of each column so that few lines cross."""

from collections import defaultdict
from collections.abc import Hashable
from itertools import combinations
from statistics import fmean

Link = tuple[Hashable, Hashable]
SWEEPS = 8


def arrange(columns: list[list[Hashable]], links: list[Link], arcs: list[Link]) -> list[list[Hashable]]:
    """The best of a few barycentre sweeps. Each link joins a column to the next; an arc stays in one."""
    before, after = defaultdict(list), defaultdict(list)
    for start, end in links:
        before[end].append(start)
        after[start].append(end)
    columns = [list(column) for column in columns]
    tried = []
    for sweep in range(SWEEPS):
        neighbours, order = (after, columns[::-1]) if sweep % 2 else (before, columns)
        for column in order:
            at = _places(columns)
            column.sort(key=lambda item: fmean([at[other] for other in neighbours[item]] or [at[item]]))
            column[:] = downwards(column, arcs)
        tried.append([list(column) for column in columns])
    return min(tried, key=lambda candidate: crossings(candidate, links))


def downwards(column: list[Hashable], arcs: list[Link]) -> list[Hashable]:
    """The column with each box below those of its own layer that it is made from."""
    waiting = list(column)
    placed: list[Hashable] = []
    while waiting:
        blocked = {end for start, end in arcs if start in waiting}
        ready = [item for item in waiting if item not in blocked] or waiting  # tables may update each other
        # One that has just become ready goes first, which keeps its arc short.
        placed.append(next((item for item in ready if placed and (placed[-1], item) in arcs), ready[0]))
        waiting.remove(placed[-1])
    return placed


def crossings(columns: list[list[Hashable]], links: list[Link]) -> int:
    at, total = _places(columns), 0
    for column in map(set, columns):
        lines = [(at[start], at[end]) for start, end in links if start in column]
        total += sum((a - c) * (b - d) < 0 for (a, b), (c, d) in combinations(lines, 2))
    return total


def _places(columns: list[list[Hashable]]) -> dict[Hashable, float]:
    return {item: place - len(column) / 2 for column in columns for place, item in enumerate(column)}
