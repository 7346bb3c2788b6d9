"""What makes a fork of the server the same as a kernel that was started on its own."""

import ast
import atexit
import gc
import io
import os
import sys
import tempfile
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from assay.core.cells import code_cells
from assay.core.options import GC_THRESHOLD, Options
from assay.core.workbook import Workbook
from assay.notebook.imports import Deferred, hidden

# What the server imports may not keep a thread, nor read a kernel's folder or environment.
# matplotlib does that, and numpy.random would give each kernel the same numbers.
PRELOADED = [
    "assay.layer.opening",
    "assay.layer.published",
    # Libraries import these late, but in each kernel.
    "IPython.core.completerlib",
    "IPython.core.debugger",
    "psutil",
    "tornado.platform.asyncio",
    "wcwidth",
]
# For a notebook that calls one of these, the server imports that too. A magic is such a call.
_PRELOADED_FOR = {
    "assay.notebook.magic": ["run_cell_magic", "run_line_magic", "ggplot"],
    "assay.layer.inherited_descriptions": ["run_cell_magic"],
    "assay.profiling": ["profile"],
}
_OPENING = {"open_layer", "connect"}


def preload() -> None:
    atexit.register(_leave)  # the first to be registered is the last to run
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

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
    from assay.notebook import binding  # only now, since it imports DuckDB

    binding.may_wait = True


def preload_for(folder: str, environment: dict[str, str]) -> None:
    """In the server, what one notebook will need, and so most likely those after it."""
    with suppress(Exception):  # the cell that needs it will say what is wrong
        calls = _calls_in(Path(folder), Options.of(environment))
        # DuckDB imports ipywidgets for a bar that is seldom drawn.
        with hidden("ipywidgets", Deferred("ipywidgets")):
            if calls & _OPENING and (workbook := Workbook.around(Path(folder))):
                _fill_caches(workbook)
        for name in (name for name, needing in _PRELOADED_FOR.items() if calls & {*needing}):
            import_module(name)


def _fill_caches(workbook: Workbook) -> None:
    """With what each kernel that opens a layer would work out anew."""
    from assay.core import reusable_sql
    from assay.layer.session import macro_statements
    from assay.record import parsing, query_uses

    reusable_sql.preload()
    query_uses.built_in_functions()
    query_uses.built_in_types()
    for sql in macro_statements(workbook):
        parsing.parse(sql)


def _get_ready() -> None:
    """In a kernel, while the notebook before its own still runs."""
    from assay.core import database

    with suppress(Exception):
        calls = _calls_in(Path.cwd(), Options.current())
        if calls & _OPENING:
            database.open_ahead()
        if "chart" in calls:
            import_module("assay.charts").warm_up()


def _calls_in(folder: Path, options: Options) -> set[str]:
    from assay.notebook.cell_code import called, python_of

    trees = [python_of(cell.source) for cell in code_cells(folder / f"{options.notebook}.ipynb")]
    return {called(node) for tree in trees if tree for node in ast.walk(tree)}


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
    _get_ready()
    gc.freeze()  # so `_leave` sees only the files of cells
    app.start()


def _leave() -> None:
    """Python would now take every library apart, which is slow, and matters only to a file left open."""
    if not any(type(thing) is io.FileIO and not thing.closed for thing in gc.get_objects()):
        os._exit(0)
