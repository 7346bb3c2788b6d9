"""The code cells of a saved notebook."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from assay.core.errors import AssayError
from assay.core.files import digest


@dataclass(frozen=True)
class Cell:
    source: str
    number: int | None = None  # as a reader counts: from 1, with the text cells; None if it is not saved
    id: str | None = None
    tags: tuple[str, ...] = ()

    @property
    def sql(self) -> str | None:
        """What stands below `%%sql`."""
        source = self.source.lstrip()
        return source.partition("\n")[2] if source.split(None, 1)[:1] == ["%%sql"] else None


def code_digest(cells: Iterable[Cell]) -> str:
    return digest([cell.source for cell in cells if cell.source.strip()])


def code_cells(notebook: Path) -> Sequence[Cell]:
    try:
        return _cells_in(notebook.read_bytes())
    except (ValueError, LookupError, TypeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise AssayError(f"{notebook.name} is not a valid notebook: {cause}") from None


@lru_cache(maxsize=32)
def _cells_in(saved: bytes) -> Sequence[Cell]:
    return [
        Cell("".join(cell["source"]), number, cell.get("id"), tuple(cell.get("metadata", {}).get("tags", ())))
        for number, cell in enumerate(json.loads(saved)["cells"], 1)
        if cell["cell_type"] == "code"
    ]
