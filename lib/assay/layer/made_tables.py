"""The tables that a draft has itself made. A look into DuckDB's catalog takes longer with every table."""

from assay.record.entries import CHANGES_ROWS
from assay.record.fingerprints import Effect
from assay.record.parsing import parse

_OF_ONE_NAME = ("create table", "create view", "drop", "rename")
_OF_NO_NAME = ("query", "alter", "comment", "create macro", "drop macro", "set variable", *CHANGES_ROWS)


class MadeTables(dict[str, str]):
    """Each by its key, with its name as it is spelt. One that is not here may still exist."""

    def note_made(self, sql: str, target: str) -> None:
        """After a CREATE TABLE that has surely run."""
        if (name := parse(sql).spelling).isascii():  # DuckDB and Python fold no other letters alike
            self[target] = name

    def note(self, effect: Effect) -> None:
        """Of every statement: forget what it may have taken away."""
        if effect.kind in _OF_ONE_NAME:
            for key in effect.writes:
                self.pop(key, None)
        elif effect.kind not in _OF_NO_NAME:
            self.clear()
