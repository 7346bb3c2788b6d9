"""What `chart`, `draw` and `profile` look at: the published layers, or a draft on top of them."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol
from weakref import WeakSet

from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.options import Options
from assay.notebook.current import connection_of_magic
from assay.notebook.shell import shell
from assay.record import LAYERS, Record
from assay.record.catalog import columns_in, comments_in
from assay.record.entries import Source
from assay.record.storage import load_record


class OpenLayer(Protocol):
    """What `open_layer` returns, as far as a look needs it."""

    name: str
    con: Connection
    out: Path
    record: Record
    is_published: bool
    is_closed: bool

    def looking(self) -> AbstractContextManager[None]: ...


open_layers: WeakSet[OpenLayer] = WeakSet()
# For each connection from `connect` whose queries a run follows: what leaves a look out of them.
unwatched: dict[int, Callable[[], AbstractContextManager[None]]] = {}
Place = Connection | OpenLayer | str | None  # a name, or nothing, means where `%%sql` is connected


@dataclass(frozen=True)
class Look:
    con: Connection
    out: Path
    published: dict[str, Record]
    draft: Record | None = None

    @property
    def records(self) -> dict[str, Record]:
        return self.published | ({self.draft.layer: self.draft} if self.draft else {})

    @property
    def source(self) -> Source | None:
        return [*self.records.values()][-1].source

    def whole_name(self, name: str) -> str:
        """A draft's own table needs no layer before it, as in its checks."""
        is_own = self.draft and name.lower() in map(str.lower, self.draft.columns) and name not in LAYERS
        return f"{self.draft.layer}.{name}" if self.draft and is_own else name

    @property
    def is_for_the_report(self) -> bool:
        """A run's notebooks make the report, and a script may. Other notebooks, and drafts, only look."""
        return not self.draft and (not shell() or Options.current().notebook not in (None, "explore"))


def layer_on(con: Connection | None) -> OpenLayer | None:
    return next((layer for layer in open_layers if layer.con is con), None)


@contextmanager
def look_at(place: Place) -> Iterator[Look]:
    """What is asked meanwhile stays out of a draft's record."""
    con = connection_of_magic() if place is None or isinstance(place, str) else getattr(place, "con", place)
    if not isinstance(con, Connection):
        raise AssayError("The first argument is what assay.connect() or assay.open_layer() returned.")
    if layer := layer_on(con):
        with layer.looking():
            yield Look(con, layer.out, _published(con), None if layer.is_published else _as_it_stands(layer))
    elif published := _published(con):
        with unwatched.get(id(con), nullcontext)():
            yield Look(con, database.read_only_files(con)[[*published][-1]].parent, published)
    else:
        raise AssayError("This needs the published layers: pass the connection that assay.connect() returns.")


def _published(con: Connection) -> dict[str, Record]:
    attached = database.read_only_files(con)
    return {layer: load_record(con, layer, f"{layer}.duckdb") for layer in LAYERS if layer in attached}


def _as_it_stands(layer: OpenLayer) -> Record:
    """A record learns its tables only when it is published."""
    columns, comments = columns_in(layer.con, layer.name), comments_in(layer.con, layer.name)
    return replace(layer.record, columns=columns, comments=comments)
