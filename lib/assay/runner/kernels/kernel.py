"""One notebook, run by papermill in a fresh kernel of this very environment."""

import logging
import os
import re
import signal
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import nbformat
from jupyter_client.kernelspec import NATIVE_KERNEL_NAME
from jupyter_core.utils import run_sync
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode

from assay.core.errors import DISK_FULL, AssayError
from assay.core.folders import scratch_folder
from assay.notebook.imports import Deferred, hidden
from assay.runner.kernels.process import Manager, home_for_sockets

# papermill imports a client for each place that a notebook might be fetched from, and looks for plugins.
with (
    hidden("requests", Deferred("requests")),
    hidden("entrypoints", SimpleNamespace(get_group_all=lambda group: [])),
    hidden("papermill.s3"),
    hidden("pyarrow"),
    hidden("gcsfs"),
):
    import papermill
    from papermill.clientwrap import PapermillNotebookClient
    from papermill.engines import Engine, papermill_engines

if TYPE_CHECKING:
    from _typeshed import SupportsWrite

_MEMORY = "Try a lower --memory-limit, which leaves the system more room."
_DIED = f"The kernel died, perhaps killed for want of memory. {_MEMORY}"
_ADVICE = {
    "MemoryError": f"The kernel ran out of memory. {_MEMORY}",
    "Out of Memory Error": "DuckDB ran out of memory. Try a higher --memory-limit.",
    "No space left on device": DISK_FULL,
}
logging.getLogger("papermill").setLevel(logging.ERROR)


@dataclass(frozen=True)
class Failure:
    message: str
    cell: int | None = None
    is_check: bool = False


def read_notebook(path: Path) -> NotebookNode:
    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, nbformat.ValidationError) as error:
        raise AssayError(f"{path.name} is not a valid notebook: {error}") from None


def _is_own(cell: NotebookNode) -> bool:
    """Cells are counted as the reader's notebook has them, without the one that papermill adds."""
    return "injected-parameters" not in cell.metadata.get("tags", [])


class Kernel:
    """Ignores the user's IPython profile. It starts in the background, while another notebook runs."""

    def __init__(self, notebook: Path, environment: dict[str, str]) -> None:
        self.path = notebook
        self.notebook: NotebookNode = read_notebook(notebook)
        self.cell: int | None = None
        self.is_interrupted = False
        self.client: PapermillNotebookClient | None = None
        self.private = ExitStack()
        private = str(self.private.enter_context(scratch_folder(home_for_sockets())))
        self.manager = Manager(private)
        environment = {**os.environ, "IPYTHONDIR": private, **environment}
        environment.pop("MPLBACKEND", None)  # any backend but the kernel's own would lose the charts
        arguments = ["--IPKernelApp.log_level=CRITICAL", "--HistoryManager.enabled=False"]
        run_sync(self.manager.start_kernel)(
            cwd=str(notebook.parent), env=environment, extra_arguments=arguments
        )

    def __enter__(self) -> "Kernel":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        run_sync(self.manager.stop)(now=not self.client)  # one that ran cells may have files to close
        if self.client and self.client.kc:
            self.client.kc.stop_channels()
        self.client = None
        self.private.close()

    def run(
        self,
        parameters: dict[str, Any],
        on_cell: Callable[[int, int], None],
        stderr: "SupportsWrite[str] | None" = None,
        before: str = "",
        after: str = "",
    ) -> Failure | None:
        """Afterwards `notebook` holds the outputs, as far as it got.

        `before` and `after` are Python that leaves no trace in it. `after` runs only if the cells passed.
        """

        def starting(cell: NotebookNode, cell_index: int) -> None:
            self.cell = (self.cell or 0) + _is_own(cell)
            on_cell(self.cell, total)

        total = sum(map(_is_own, self.notebook.cells))
        # An exception raised at a chance point of the event loop would leave tracebacks, or worse. So a
        # signal that would raise one kills the kernel instead, which ends the notebook in good order.
        raising = [
            s for s in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(s) is signal.default_int_handler
        ]
        for number in raising:
            signal.signal(number, self._interrupt)
        try:
            papermill.execute_notebook(
                self.notebook,  # not its path, whose braces papermill would take for a template
                None,
                parameters,
                engine_name="assay",
                kernel_name=NATIVE_KERNEL_NAME,
                language="python",
                progress_bar=False,
                stderr_file=stderr,
                kernel=self,
                on_cell_start=starting,
                before=before,
            )
            self.cell = None
            self.execute_silently(after)
        except (papermill.PapermillExecutionError, CellExecutionError) as error:
            return self._failure(error)
        except DeadKernelError:
            return Failure("Interrupted." if self.is_interrupted else _DIED, self.cell)
        finally:
            self.stop()
            # papermill notes its input, which is the whole notebook with the outputs that were saved in it.
            self.notebook.metadata.get("papermill", {}).pop("input_path", None)
            for number in raising:
                signal.signal(number, signal.default_int_handler)
        return Failure("Interrupted.") if self.is_interrupted else None

    def execute_silently(self, code: str) -> None:
        if code and self.client:
            reply = self.client.wait_for_reply(self.client.kc.execute(code, silent=True))["content"]
            if reply["status"] != "ok":
                raise CellExecutionError("", reply["ename"], reply["evalue"])

    def _interrupt(self, *_: object) -> None:
        self.is_interrupted = True
        if process := getattr(self.manager.provisioner, "process", None):
            process.kill()

    def _failure(self, error: papermill.PapermillExecutionError | CellExecutionError) -> Failure:
        # A subclass has another name, and shows by its traceback, which is just its message.
        is_ours = error.ename in ("AssayError", "CheckFailed") or error.traceback == error.evalue.splitlines()
        message = error.evalue if is_ours else f"{error.ename}: {error.evalue}".removesuffix(": ")
        is_check = error.ename in ("CheckFailed", "AssertionError")
        for sign, advice in _ADVICE.items():
            if sign in message and not is_check:
                message = f"{advice}\n{message.splitlines()[0]}"
        return Failure(re.sub(r"\x1b\[[\d;]*m", "", message), self.cell, is_check)


class StartedKernel(Engine):
    @classmethod
    def execute_managed_notebook(cls, nb_man: Any, kernel_name: str, **options: Any) -> None:
        kernel: Kernel = options["kernel"]
        kernel.notebook = nb_man.nb
        kernel.client = client = PapermillNotebookClient(
            nb_man,
            km=kernel.manager,
            stderr_file=options["stderr_file"],
            on_cell_start=options["on_cell_start"],
            shell_timeout_interval=1,
            record_timing=False,
            store_widget_state=False,
        )
        client.start_new_kernel_client()
        kernel.execute_silently(options["before"])
        client.execute()


papermill_engines.register("assay", StartedKernel)
