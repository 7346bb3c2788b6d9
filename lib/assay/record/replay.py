"""Going through a record's steps in the order in which they ran."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeGuard, TypeVar

from assay.record.entries import Macro, Statement, Trial
from assay.record.layer_record import Record

Macros = Mapping[str, Sequence[Macro]]  # the definitions of each name, which is in lower case
T = TypeVar("T")
S = TypeVar("S", bound=Statement | Trial)


def in_order(record: Record) -> Iterator[Statement | Trial]:
    trials = defaultdict(list)
    for trial in record.trials:
        trials[min(trial["after"], len(record.statements))].append(trial)
    yield from trials[0]
    for done, statement in enumerate(record.statements, 1):
        yield statement
        yield from trials[done]


def is_statement(step: Statement | Trial) -> TypeGuard[Statement]:
    return "sql" in step


def with_macros(record: Record, steps: Iterable[S]) -> Iterator[tuple[S, Macros]]:
    """Each step, with the macros as they were after it."""
    macros = by_name(record.macros)
    for step in steps:
        if is_statement(step) and "macros" in step:
            macros = by_name(step["macros"])
        yield step, macros


def by_name(macros: Iterable[Macro]) -> Macros:
    found: dict[str, list[Macro]] = {}
    for macro in macros:
        found.setdefault(macro["name"].lower(), []).append(macro)
    return found


def whole_name(parts: tuple[str, ...], is_known: Callable[[str], bool], homes: Iterable[str]) -> str:
    """Of a table as a statement names it. A bare name is looked for in `homes`, and else stays bare."""
    if named := [part for part in parts[:-1] if part != "main"]:
        return f"{named[-1]}.{parts[-1]}"
    return next(filter(is_known, (f"{home}.{parts[-1]}" for home in homes)), parts[-1])


def follow(entry: Statement, tables: dict[str, T]) -> bool:
    """Drop or rename what a statement does. Return whether its target is still to be written."""
    kind, target = entry["kind"], entry["target"]
    if kind == "drop":
        tables.pop(target, None)
        return False
    if kind == "rename":
        for old in [name for name in entry["writes"] if name != target and name in tables]:
            tables[target] = tables.pop(old)
    is_there_already = kind.startswith("create") and not entry["writes"] and target in tables  # IF NOT EXISTS
    return bool(target) and not is_there_already
