"""What makes a fork of the server the same as a kernel that was started on its own."""

import atexit
import gc
import io
import os
import sys
import tempfile
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from assay.core.options import GC_THRESHOLD, Options

# None may keep a thread or a connection, or read a kernel's folder or environment as it is imported.
# matplotlib does that, and numpy.random would give each kernel the same numbers.
PRELOADED = [
    "assay.layer.opening",
    "assay.layer.published",
    "assay.notebook.magic",
    # Libraries import these late, but in each kernel.
    "IPython.core.completerlib",
    "IPython.core.debugger",
    "psutil",
    "tornado.platform.asyncio",
    "wcwidth",
]
_NEEDED_FOR = {
    "assay.charts": "chart",
    "assay.profiling": "profile",
    "assay.layer.inherited_descriptions": "publish",
}


def preload() -> None:
    atexit.register(_leave)  # the first to be registered is the last to run
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    from assay.notebook.imports import hidden

    with hidden("debugpy"):  # only JupyterLab can attach a debugger
        import_module("ipykernel.kernelapp")
        import_module("ipykernel.debugger")

    class StandIn(InteractiveShell):
        """DuckDB asks only once, as it is imported, whether it is in a notebook."""

        def __init__(self) -> None:
            self.config = Config(IPKernelApp={})

    StandIn.instance()
    for name in PRELOADED:
        with suppress(Exception):  # the cell that needs it will say what is wrong
            import_module(name)
    StandIn.clear_instance()
    import_module("sqlparse").split("")  # compiles its patterns
    _fill_caches()


def _fill_caches() -> None:
    """With what depends on the installed code alone, and each kernel would work out anew."""
    from assay.core import reusable_sql, sql_text
    from assay.record import Record, query_uses, validation

    reusable_sql.preload()
    sql_text.reserved_words()
    query_uses.built_in_functions()
    validation.adapter(Record)


def _import_ahead(notebook: Path) -> None:
    """Those of Assay's own modules that the notebook will need, while the one before it still runs."""
    from assay.core.cells import code_cells
    from assay.notebook.cell_code import calls

    with suppress(Exception):  # the cell that needs one will say what is wrong
        sources = [cell.source for cell in code_cells(notebook)]
        for name in (name for name, call in _NEEDED_FOR.items() if any(calls(s, call) for s in sources)):
            import_module(name)


def run(arguments: list[str], folder: str, environment: dict[str, str]) -> None:
    from ipykernel.kernelapp import IPKernelApp

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), 0)
    gc.set_threshold(GC_THRESHOLD)
    gc.enable()
    sys.argv = ["ipykernel_launcher", *arguments]
    app = IPKernelApp.instance(parent_handle=os.getppid())
    app.initialize()
    # These race with ipykernel's own threads, and can hang. The sockets close with the process.
    atexit.unregister(app.close)
    atexit.unregister(app.iopub_thread.stop)
    _import_ahead(Path(f"{Options.current().notebook}.ipynb"))
    gc.freeze()  # so `_leave` sees only the files of cells
    app.start()


def _leave() -> None:
    """Python would now take every library apart, which is slow, and matters only to a file left open."""
    if not any(type(thing) is io.FileIO and not thing.closed for thing in gc.get_objects()):
        os._exit(0)
