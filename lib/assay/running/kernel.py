"""One notebook, run by papermill in a fresh kernel of this very environment."""

import logging
import os
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import papermill
from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from papermill.clientwrap import PapermillNotebookClient
from papermill.engines import Engine, papermill_engines

from assay.running.parameters import read_notebook

_DIED = "The kernel died. If the system killed it for want of memory, try a lower --memory-limit."
logging.getLogger("papermill").setLevel(logging.ERROR)


@dataclass(frozen=True)
class Failure:
    message: str
    cell: int | None = None
    is_check: bool = False


@dataclass
class Execution:
    """What to run, and afterwards the notebook as far as it got."""

    path: Path
    environment: dict[str, str]
    on_cell: Callable[[int, int], None] = lambda number, total: None
    stderr: TextIO | None = None
    notebook: NotebookNode | None = None
    cell: int | None = None

    def run(self, parameters: dict[str, Any]) -> Failure | None:
        # A node, not a path: papermill takes the braces in a path for a template.
        self.notebook = read_notebook(self.path)
        try:
            papermill.execute_notebook(
                self.notebook,
                None,
                parameters,
                engine_name="assay",
                kernel_name=NATIVE_KERNEL_NAME,
                language="python",
                progress_bar=False,
                execution=self,
            )
        except papermill.PapermillExecutionError as error:
            return self._failure(error)
        except DeadKernelError:
            return Failure(_DIED, self.cell)
        except KeyboardInterrupt:
            return Failure("Interrupted.", self.cell)
        return None

    def _failure(self, error: papermill.PapermillExecutionError) -> Failure:
        is_ours = error.ename in ("AssayError", "CheckFailed")
        message = error.evalue if is_ours else f"{error.ename}: {error.evalue}".removesuffix(": ")
        is_check = error.ename in ("CheckFailed", "AssertionError")
        return Failure(re.sub(r"\x1b\[[\d;]*m", "", message), self.cell, is_check)

    def _starting(self, cell: NotebookNode, cell_index: int) -> None:
        """Count cells as the reader's notebook has them, without the one that papermill adds."""
        assert self.notebook
        own = ["injected-parameters" not in cell.metadata.get("tags", []) for cell in self.notebook.cells]
        self.cell = sum(own[: cell_index + 1])
        self.on_cell(self.cell, sum(own))


class OwnKernel(Engine):
    """Ignores the user's kernels and IPython profile, and opens no port where sockets can be files."""

    @classmethod
    def execute_managed_notebook(cls, nb_man: Any, kernel_name: str, **options: Any) -> None:
        execution: Execution = options["execution"]
        execution.notebook = nb_man.nb
        with tempfile.TemporaryDirectory(prefix="assay-") as private:
            sockets = {"transport": "ipc", "ip": f"{private}/k"} if os.name == "posix" else {}
            manager = AsyncKernelManager(
                kernel_name=kernel_name,
                kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
                connection_file=f"{private}/kernel.json",
                **sockets,
            )
            client = PapermillNotebookClient(
                nb_man,
                km=manager,
                stderr_file=execution.stderr,
                on_cell_start=execution._starting,
                # Shutting a kernel down interrupts it first, which it would log as an error.
                extra_arguments=["--IPKernelApp.log_level=CRITICAL", "--HistoryManager.enabled=False"],
                record_timing=False,
                store_widget_state=False,
            )
            environment = {**os.environ, "IPYTHONDIR": private, **execution.environment}
            environment.pop("MPLBACKEND", None)  # any backend but the kernel's own would lose the charts
            client.execute(cleanup_kc=True, cwd=str(execution.path.parent), env=environment)


papermill_engines.register("assay", OwnKernel)
