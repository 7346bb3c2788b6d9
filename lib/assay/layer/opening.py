"""`open_layer`, and what the runner does in a kernel before a notebook's first cell and after its last."""

from pathlib import Path
from typing import Any

from assay.core.errors import AssayError, nearest
from assay.core.options import Options
from assay.core.workbook import Workbook
from assay.layer import published
from assay.layer.layer import Layer
from assay.layer.notebooks import running_notebook, share_of
from assay.notebook.binding import bind
from assay.notebook.cell_runs import watcher
from assay.notebook.looking import open_layers
from assay.notebook.shell import shell
from assay.record import LAYERS, describe_source
from assay.record.journal import tell

_open: dict[tuple[Path, str], Layer] = {}


def open_layer(name: str, out: str | Path | None = None, *, keep: bool = False, **parameters: Any) -> Layer:
    """Start a draft of `bronze`, `silver` or `gold`, with the earlier layers attached read-only.

    The draft starts empty, or with `keep` as a copy of the published layer, which is attached as
    `previous`. `parameters` go into the record, and SQL reads them with `getvariable`.
    """
    if name not in LAYERS:
        raise AssayError(f"There is no layer {name!r}. {nearest(name, LAYERS)}")
    workbook, options, cells = Workbook.here(), Options.current(), watcher()
    folder, parameters = workbook.output(out), {**options.parameters, **parameters}
    notebook = (
        workbook.folder / f"{options.notebook}.ipynb"
        if options.notebook
        else cells and running_notebook(cells)
    )
    share, layer = share_of(workbook, name, notebook or None), _open.get((folder, name))
    if not layer or not _can_go_on(layer, (keep, parameters, share)):
        if layer:
            _open.pop((folder, name)).close()
        layer = _open[folder, name] = Layer(name, folder, workbook, keep, parameters, options, share)
    open_layers.add(layer)
    if ipython := shell():
        bind(ipython, layer.con, layer.execute, lambda: len(layer.record.statements))
        print(describe_source(layer.record.source))
    return layer


def _can_go_on(layer: Layer, asked: tuple[object, ...]) -> bool:
    """Running the cell again, as after adding an import to it, keeps the work done so far."""
    if layer.is_published or (layer.keep, layer.parameters, layer.share) != asked:
        return False
    if changed := layer.changed_since_opened() or (
        layer.has_changed_kept_tables and "Kept tables have been changed"
    ):
        print(f"{changed}, so this draft starts afresh.")
    return not changed


def begin_notebook() -> None:
    if cells := watcher():
        cells.follow(Workbook.here().folder / f"{Options.current().notebook}.ipynb")


def end_notebook() -> None:
    """Pass on or refuse each draft that is still open, and tell the runner what the notebook used."""
    for layer in list(_open.values()):
        layer.finish()
    if cells := watcher():
        published.note_queries()
        tell(Options.current().journal, {"inputs": cells.inputs.seen()})
