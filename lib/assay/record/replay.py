"""Going through a record's steps in the order in which they ran."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TypeGuard

from assay.record.entries import Statement, Trial
from assay.record.layer_record import Record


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
