"""On random tables, the planner counts what a naive pandas version counts, group by group."""

import math
import random
from collections import Counter

import duckdb
import pandas as pd
import pytest

from assay import checks as c
from assay.checks import each
from assay.checks.run import evaluate
from assay.core.sql_text import literal

NAN = math.nan
OF_THE_WHOLE = ("not_constant", "at_least_one", "row_count", "not_null_proportion", "aggregate_between")
POOLS = {
    "g VARCHAR": ["a", "b", "c", None],
    "k INTEGER": [0, 1, 2, 3, 4, 5, None],
    "up INTEGER": [0, 1, 2, 3, 4, 5, None],
    "x DOUBLE": [-1.0, 0.0, 0.5, 2.0, NAN, None],
    "items INTEGER[]": [[], [1], [1, 1], [2, None], [5, None], [None], [0, 5], None],
    "w BOOLEAN": [True, True, True, False, None],
}


def random_table(con, name, rng, size):
    """Object columns, so that pandas keeps NULL and NaN apart."""
    rows = [[rng.choice(pool) for pool in POOLS.values()] for _ in range(size)]
    con.execute(f"CREATE TABLE {name} ({', '.join(POOLS)})")
    if rows:
        values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
        con.execute(f"INSERT INTO {name} VALUES {values}")
    return pd.DataFrame(rows, columns=[column.split()[0] for column in POOLS], dtype=object)


def known(values):
    return [value for value in values if value is not None]


def for_each(values, holds):
    return [None if value is None else holds(value) for value in values]


def for_elements(lists, holds):
    return [holds(known(items)) if known(items or []) else None for items in lists]


def naive_increasing(rows):
    pairs = [(k, x) for k, x in zip(rows.k, rows.x, strict=True) if None not in (k, x)]
    values = [x for _, x in sorted(pair for pair in pairs if not math.isnan(pair[1]))]
    rises = [n == 0 or value >= values[n - 1] for n, value in enumerate(values)]
    return rises + [False] * (len(pairs) - len(values)) + [None] * (len(rows) - len(pairs))


def naive_sequence(rows):
    values = sorted(known(rows.k))
    return [n == 0 or v == values[n - 1] + 1 for n, v in enumerate(values)] + [None] * (
        len(rows) - len(values)
    )


def naive_acyclic(rows):
    links = [pair for pair in zip(rows.k, rows.up, strict=True) if None not in pair]

    def leads_to_a_loop(node, edges):
        reached = {node}
        for _ in range(7):  # longer than any chain of six keys
            reached = {end for start, end in edges if start in reached}
        return bool(reached)

    back = [(end, start) for start, end in links]
    sound = [not (leads_to_a_loop(up, links) and leads_to_a_loop(k, back)) for k, up in links]
    return sound + [None] * (len(rows) - len(links))


def naive_checks(other, options):
    """Each check, with a function from one group's rows to a verdict for each row: True, False or None."""
    parents, parent_pairs = set(other.k), set(zip(other.k, other.up, strict=True))

    def pairs(rows):
        return list(zip(rows.k, rows.up, strict=True))

    def whole(holds):
        return lambda rows: [holds(rows)] * len(rows)

    cases = [
        (c.not_null, ["x"], lambda r: [x is not None for x in r.x]),
        (c.accepted_values, ["k", [1, 2, None]], lambda r: for_each(r.k, lambda k: k in (1, 2))),
        (c.accepted_range, ["x", 0], lambda r: for_each(r.x, lambda x: x >= 0)),
        (
            c.expression_is_true,
            ["k <= up"],
            lambda r: [None if None in p else p[0] <= p[1] for p in pairs(r)],
        ),
        (c.unique, ["x"], lambda r: for_each(r.x, lambda x: list(map(str, r.x)).count(str(x)) == 1)),
        (c.unique, [each("items")], lambda r: for_elements(r["items"], lambda v: len(v) == len(set(v)))),
        (
            c.unique_combination_of_columns,
            [["k", "up"]],
            lambda r: [pairs(r).count(p) == 1 for p in pairs(r)],
        ),
        (c.relationships, ["up", "other", "k"], lambda r: for_each(r.up, parents.__contains__)),
        (
            c.relationships,
            [each("items"), "other", "k"],
            lambda r: for_elements(r["items"], parents.issuperset),
        ),
        (
            c.relationships,
            [["k", "up"], "other"],
            lambda r: [None if None in p else p in parent_pairs for p in pairs(r)],
        ),
        (c.acyclic, ["up", "k"], naive_acyclic),
        (c.increasing, ["x", "k"], naive_increasing),
        (c.sequential_values, ["k"], naive_sequence),
        (c.not_constant, ["k"], lambda r: for_each(r.k, lambda _: len(set(known(r.k))) > 1)),
        (c.at_least_one, ["x"], whole(lambda r: bool(known(r.x)))),
        (c.row_count, [2, 8], whole(lambda r: 2 <= len(r) <= 8)),
        (
            c.not_null_proportion,
            ["k", 0.8],
            whole(lambda r: len(known(r.k)) / len(r) >= 0.8 if len(r) else None),
        ),
        (c.aggregate_between, ["sum(x)", 0], whole(lambda r: sum(known(r.x)) >= 0 if known(r.x) else None)),
    ]
    return [(check(*arguments, **options), naive) for check, arguments, naive in cases]


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_the_planner_agrees_with_pandas(seed, grouped):
    rng, con = random.Random(seed), duckdb.connect()
    table = random_table(con, "t", rng, [0, 1, 4, 12, 25, 40][seed % 6])
    other = random_table(con, "other", rng, rng.choice([0, 4, 20]))
    where, tolerance = rng.choice([None, "w"]), rng.choice([0, 0, 1, "25%"])
    options = {"where": where, "tolerance": tolerance, "group_by_columns": ["g"] if grouped else []}
    chosen = table[table.w.eq(True)] if where else table

    def split(rows):
        return dict(list(rows.groupby(rows.g.map(str)))) if grouped else {"all": rows}

    def compare(result, groups):
        """`groups` maps each to (examined, failed, skipped)."""
        totals = [sum(counts[n] for counts in groups.values()) for n in range(3)]
        assert [result.examined, result.failed, result.skipped] == totals, result.name
        allowed = 0 if result.name.startswith(OF_THE_WHOLE) else tolerance
        bad = {g for g, (n, failed, _) in groups.items() if failed > (n / 4 if allowed == "25%" else allowed)}
        nothing = "fail" if result.name.startswith(("at_least_one", "row_count")) else "empty"
        assert result.status == ("fail" if bad else "pass" if totals[0] else nothing), result.name
        if grouped:
            assert {str(row[0]) for row in (result.groups.rows if result.groups else [])} == bad, result.name

    cases = naive_checks(other, options)
    for result, (_, naive) in zip(evaluate(con, "t", [check for check, _ in cases]), cases, strict=True):
        verdicts = {group: Counter(naive(rows)) for group, rows in split(chosen).items()}
        compare(result, {group: (n[True] + n[False], n[False], n[None]) for group, n in verdicts.items()})
        assert len(result.rows()) == result.failed, result.name

    ours, theirs = split(chosen), split(other)
    for check, key in (
        (c.equality("other", ["x"], **options), str),
        (c.equal_rowcount("other", **options), lambda _: "a row"),
    ):
        groups = {}
        for group in {*ours, *theirs}:
            here, there = (
                Counter(map(key, side[group].x if group in side else [])) for side in (ours, theirs)
            )
            groups[group] = ((here | there).total(), (here - there).total() + (there - here).total(), 0)
        compare(evaluate(con, "t", [check])[0], groups)

    days = known(chosen.k)
    due = set(range(min(days), max(days) + 1)) if days else set()
    groups = {g: (len(due), len(due - set(r.k)), len(r) - len(known(r.k))) for g, r in ours.items()}
    compare(evaluate(con, "t", [c.no_missing_periods(c.expr("DATE '2024-01-01' + k"), **options)])[0], groups)
