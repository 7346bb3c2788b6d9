"""`%sql` inside Python, for a notebook that runs without IPython."""

import inspect
import re
from collections import namedtuple
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from assay.core.errors import AssayError
from assay.notebook import templating
from assay.notebook.cell_code import assignment
from assay.notebook.frames import frame_of


def has_options(line: str) -> bool:
    """As `--persist frame` has, and `-- A comment` has not."""
    return bool(re.match(r"[ \t]*--?\w", line))


class Rows(list[Any]):
    """As much of jupysql's result as Python takes values from."""

    def __init__(self, description: Sequence[Sequence[Any]], rows: Sequence[Sequence[Any]]) -> None:
        self.keys = [column[0] for column in description]
        self._types = [str(column[1]) for column in description]
        super().__init__(map(namedtuple("Row", self.keys, rename=True)._make, rows))  # type: ignore[attr-defined]

    def DataFrame(self) -> Any:
        return frame_of(self.keys, self._types, self)

    def dicts(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.keys, row, strict=True)) for row in self)

    def dict(self) -> dict[str, tuple[Any, ...]]:
        return dict(zip(self.keys, zip(*self, strict=True), strict=False))


class Shell:
    """What `get_ipython()` gives. `query` runs a script, and returns a relation if it ends in a query."""

    def __init__(self, notebook: str, query: Callable[[str], Any]) -> None:
        self._notebook, self._query = notebook, query

    def run_line_magic(self, magic: str, line: str) -> Rows | None:
        if magic != "sql" or has_options(line) or assignment(line)[0]:
            raise AssayError(f"{self._notebook}: run_model cannot run %{magic} {line} inside Python.")
        caller = inspect.stack(0)[1].frame
        found = self._query(templating.render(line, caller.f_globals | caller.f_locals))
        return None if found is None else Rows(found.description, found.fetchall())
