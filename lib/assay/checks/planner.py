"""Turns rules into as few queries as it can, each of which returns one row of counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from assay.checks.model import Check, GroupRule, QueryRule, RowRule, Rule, share_of
from assay.checks.subject import Subject, listed
from assay.core.errors import AssayError
from assay.core.sql_text import quote, tokens

WORST_GROUPS = 10


@dataclass(frozen=True, eq=False)
class Step:
    """A check, bound to its table."""

    check: Check
    table: Subject
    rule: Rule

    @property
    def keys(self) -> list[str]:
        return self.table.key_names if not isinstance(self.rule, QueryRule) or self.rule.grouped else []

    @property
    def tolerance(self) -> int | str:
        """A verdict on a whole group has none: its failed rows tell its size, not how far it is off."""
        rule = self.rule
        is_whole = rule.is_all_or_nothing if isinstance(rule, QueryRule) else isinstance(rule, GroupRule)
        return 0 if is_whole else self.check.tolerance

    @property
    def compares(self) -> bool:
        """Whether it holds the table against the published one."""
        return isinstance(self.rule, QueryRule) and self.rule.compared is not None

    @property
    def everything_read(self) -> str:
        """A query that names all that the check does. It is for parsing, not for running."""
        counts = [self.rule.counts] if isinstance(self.rule, QueryRule) else []
        note = [self.rule.note] if isinstance(self.rule, GroupRule) else []
        queries = (f"({sql}\n)" for sql in [failing_rows(self), *counts])
        return f"SELECT {listed('*', *self.table.groups, *note)} FROM {listed(self.table.whole, *queries)}"

    @property
    def sees_other_rows(self) -> bool:
        """Then `where` must remove rows before the rule is applied, not pass over them."""
        return not isinstance(self.rule, RowRule) or _has_window(self.rule)

    @property
    def shown(self) -> list[str] | None:
        """The columns that lead a sample of failing rows. A group's rows all fail alike, so it has none."""
        if isinstance(self.rule, GroupRule):
            return None
        added = self.rule.shown if isinstance(self.rule, RowRule) else ()
        return [*self.table.group_labels, *self.table.used, *added]


class Tally(NamedTuple):
    examined: int
    failed: int
    skipped: int
    groups: int
    failing_groups: int  # those past the tolerance; a table without groups is one group
    worst: list[dict[str, Any]]


def _own_words(sql: str) -> list[str]:
    """Those outside its subqueries."""
    in_subquery, before, found = [False], "", []
    for word in (each.word for each in tokens(sql)):
        if word == "(":
            in_subquery.append(False)
        elif word == ")" and len(in_subquery) > 1:
            in_subquery.pop()
        elif before == "(" and word in ("select", "with", "from"):
            in_subquery[-1] = True
        found += [] if any(in_subquery) else [word]
        before = word
    return found


def _has_window(rule: RowRule) -> bool:
    return (")", "over") in pairwise(_own_words(rule.holds))


def require_one_value(step: Step) -> None:
    """In a shared query, more rows or columns from one check would change the counts of all."""
    if isinstance(step.rule, QueryRule):
        return
    words = ["", "", *_own_words(listed(step.rule.holds, step.table.where or "true", *step.table.groups))]
    for first, second, word, after in zip(words, words[1:], words[2:], words[3:], strict=False):
        if after == "(" and word in ("unnest", "unlist", "generate_subscripts", "regexp_split_to_table"):
            raise AssayError(f"{word} makes several rows of one. For the elements of a list, use each(…).")
        is_unpacked = second == "*" and first in ("(", ",", "[")
        if (word, after) == ("columns", "(") and not is_unpacked:
            raise AssayError("COLUMNS makes several checks of one. Give one for each column.")


def batches(steps: Sequence[Step]) -> list[list[Step]]:
    """The steps that can share a query."""
    found: dict[object, list[Step]] = {}
    for step in steps:
        shared = (*step.table.groups, step.table.where if step.sees_other_rows else None)
        found.setdefault(step if isinstance(step.rule, QueryRule) else shared, []).append(step)
    return list(found.values())


def query(batch: Sequence[Step]) -> str:
    """One row, with the fields of a `Tally` for each step in turn."""
    if isinstance(batch[0].rule, QueryRule):
        total = _totals(batch[0], "examined", "failed", "skipped", "note")
        return f"SELECT {total} FROM ({batch[0].rule.counts})"
    table = batch[0].table
    # Each different `where` is worked out once for a row, however many checks have it.
    wheres = dict.fromkeys(
        step.table.where for step in batch if step.table.where and not step.sees_other_rows
    )
    chosen = {where: f"_where{n}" for n, where in enumerate(wheres)}
    per_row, totals = ["*", *table.keys], []
    per_group = [
        *table.key_names,
        "count(*) AS _rows",
        *(f"count_if({w}) AS _rows{w}" for w in chosen.values()),
    ]
    for n, step in enumerate(batch):
        rule, where = step.rule, "" if step.sees_other_rows else chosen.get(step.table.where or "", "")
        if isinstance(rule, GroupRule):
            per_group += [
                f"({rule.holds}) AS _ok{n}",
                f"count({rule.needs}) AS _n{n}",
                f"{rule.note} AS _note{n}",
            ]
            examined = f"CASE WHEN _ok{n} IS NULL THEN 0 ELSE _n{n} END"
            failed = f"CASE WHEN NOT _ok{n} THEN _n{n} END"
            totals.append(_totals(step, examined, failed, f"_rows - {examined}", f"_note{n}"))
        elif isinstance(rule, RowRule):
            holds = f"CAST({rule.holds} AS BOOLEAN)"
            per_row.append(f"{f'CASE WHEN {where} THEN {holds} END' if where else holds} AS _holds{n}")
            per_group += [f"count(_holds{n}) AS _n{n}", f"count_if(NOT _holds{n}) AS _failed{n}"]
            totals.append(_totals(step, f"_n{n}", f"_failed{n}", f"_rows{where} - _n{n}"))
    rows = table.rows if batch[0].sees_other_rows else table.whole
    if chosen:
        flags = listed(*(f"CAST({where} AS BOOLEAN) AS {name}" for where, name in chosen.items()))
        rows = f"(SELECT *, {flags} FROM {rows}) AS {table.alias}"
    return (
        f"SELECT {listed(*totals)} FROM (SELECT {listed(*per_group)}"
        f" FROM (SELECT {listed(*per_row)} FROM {rows}) AS {table.alias}{table.by_group})"
    )


def _totals(step: Step, examined: str, failed: str, skipped: str, note: str = "NULL") -> str:
    """Groups are summed up in SQL, since there may be millions of them."""
    too_many = f"{failed} > {step.tolerance}"
    if (share := share_of(step.tolerance)) is not None:
        allowed = f"CAST({examined} AS HUGEINT) * {share.numerator}"
        too_many = f"CAST({failed} AS HUGEINT) * {share.denominator} > {allowed}"
    groups, worst = "1", "NULL"  # planning costs time too, so a plain check asks only for what it needs
    if step.keys:
        groups = f"count_if(greatest({examined}, {failed}, {skipped}) > 0)"
    if step.keys or note != "NULL":
        fields = [
            f"'rank': -{failed}",
            *(f"'{key}': {key}" for key in step.keys),
            f"'keys': CAST([{listed(*(f'CAST({key} AS VARCHAR)' for key in step.keys))}] AS VARCHAR[])",
            f"'examined': coalesce({examined}, 0), 'note': CAST({note} AS VARCHAR)",
        ]
        worst = f"min(CASE WHEN {too_many} THEN {{{listed(*fields)}}} END, {WORST_GROUPS})"
    return listed(
        f"sum({examined})", f"sum({failed})", f"sum({skipped})", groups, f"count_if({too_many})", worst
    )


def tallies(row: Sequence[Any]) -> list[Tally]:
    """A sum over no rows is NULL."""
    values = iter(row)
    return [
        Tally(examined or 0, failed or 0, skipped or 0, groups or 0, failing or 0, worst or [])
        for examined, failed, skipped, groups, failing, worst in zip(
            *[values] * len(Tally._fields), strict=True
        )
    ]


def failing_rows(step: Step) -> str:
    """SQL that a user can run to see what fails."""
    table, rule = step.table, step.rule
    if isinstance(rule, QueryRule):
        return rule.rows
    if isinstance(rule, GroupRule):
        examined = "" if rule.needs == "*" else f" WHERE {rule.needs} IS NOT NULL"
        return table.rows_of_groups(table.groups, f"NOT ({rule.holds})") + examined
    select = f"SELECT {listed('*', *(f'{sql} AS {quote(name)}' for name, sql in rule.shown.items()))}"
    if _has_window(rule):
        return f"{select} FROM {table.rows} QUALIFY NOT ({rule.holds})"
    # Unlike AND, CASE keeps the rule off the rows that `where` shields it from.
    fails = f"CASE WHEN {table.where} THEN NOT ({rule.holds}) END" if table.where else f"NOT ({rule.holds})"
    return f"{select} FROM {table.whole} WHERE {fails}"
