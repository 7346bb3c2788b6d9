"""Reading the published layers."""

import warnings
import weakref
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import duckdb

from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.folders import scratch_folder
from assay.core.options import Options
from assay.core.reusable_sql import load_reusable_sql
from assay.core.workbook import Workbook
from assay.layer.session import Session, state_of_inputs
from assay.notebook import newer_builds
from assay.notebook.binding import bind
from assay.notebook.current import connection_of_magic
from assay.notebook.inputs import note_inputs
from assay.notebook.looking import OpenLayer, layer_on, unwatched
from assay.notebook.progress import measure, watched
from assay.notebook.shell import shell
from assay.record import LAYERS, describe_source, staleness
from assay.record.fingerprints import Reading
from assay.record.storage import attach_all, layer_file

_sessions: list[Session] = []  # under the runner, which asks what their queries read


def connect(out: str | Path | None = None) -> Connection:
    """Bronze, silver and gold of an output folder, read-only. In a kernel, `%%sql` uses them too.

    The connection keeps the layers as they were when it was opened, and never blocks a run.
    """
    workbook = Workbook.here()
    folder = workbook.output(out)
    scratch = ExitStack()
    spill = scratch.enter_context(scratch_folder())  # the output folder may be someone else's, or read-only
    options = Options.current()
    con = database.open_connection(spill, options.memory_limit)
    weakref.finalize(con, scratch.close)
    measure(con, options.in_terminal)
    builds, records = newer_builds.builds_in(folder), attach_all(con, folder)
    if not records:
        raise AssayError(f"Nothing is published in {folder} yet. Run `make all` or `assay run` first.")
    load_reusable_sql(con, workbook)
    if options.journal:
        session = Session(con)
        session.state = state_of_inputs(con, workbook, records, None)
        _sessions.append(session)
        if folder != workbook.output(None):  # the notebooks before this one tell only of its own
            note_inputs(Reading({f"file {layer_file(folder, layer)}": None for layer in LAYERS}))
        unwatched[id(con)] = partial(session.own_work, session.apply)
    if (ipython := shell()) and (layer := _draft_of_magic()):
        print(f"%%sql stays on the draft of {layer.name}. This connection reads the published layers.")
    elif ipython:

        def run(sql: str, parameters: Any) -> None:
            with watched(con, "query", options.in_terminal):
                con.execute(sql, parameters)

        bind(ipython, con, run)
        if not options.journal:
            newer_builds.watch(ipython, con, folder, builds)
        print(describe_source([*records.values()][-1].source))
    for sentence in staleness(records):
        warnings.warn(f"{sentence} Run the workbook again.", stacklevel=2)
    return con


def _draft_of_magic() -> OpenLayer | None:
    layer = layer_on(connection_of_magic(on_demand=False))
    return layer if layer and not layer.is_published and not layer.is_closed else None


def note_queries() -> None:
    """Take note of the files, and the clock, that were read through any of these connections."""
    for session in _sessions:
        try:
            with session.own_work(session.apply):
                pass
        except duckdb.ConnectionException:  # it was closed, and its log with it
            note_inputs(Reading(is_outside=True))
