"""A notebook that is open in a real kernel, which is spoken to as JupyterLab speaks to it."""

import itertools
import os
import re

import nbformat
from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager
from jupyter_client.manager import KernelManager


class LiveNotebook:
    def __init__(self, path, sources):
        self.path, self.ids = path, (f"cell-{number}" for number in itertools.count())
        self.cells = {next(self.ids): source for source in sources}  # by id, from the top
        self.deleted, self.said = [], ""
        self.save()
        self.start()

    def start(self):
        self.manager = KernelManager(
            kernel_name=NATIVE_KERNEL_NAME, kernel_spec_manager=KernelSpecManager(kernel_dirs=[])
        )
        settings = {"JPY_SESSION_NAME": str(self.path), "IPYTHONDIR": str(self.path.parent / ".ipython")}
        self.manager.start_kernel(cwd=str(self.path.parent), env=os.environ | settings)
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(timeout=120)

    def stop(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)

    def restart(self):
        self.stop()
        self.start()

    def save(self):
        print("saved", *self.cells)
        cells = [nbformat.v4.new_code_cell(source, id=id) for id, source in self.cells.items()]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), self.path)

    def find(self, text):
        (id,) = [id for id, source in self.cells.items() if text in source]
        return id

    def edit(self, old, new):
        id = self.find(old)
        self.cells[id] = self.cells[id].replace(old, new)
        return id

    def insert(self, place, source, id=None):
        cells = list(self.cells.items())
        cells.insert(place, (id := id or next(self.ids), source))
        self.cells = dict(cells)
        return id

    def delete(self, id):
        self.deleted.append(id)
        return self.cells.pop(id)

    def move(self, id, place):
        self.insert(place, self.cells.pop(id), id)

    def run(self, *ids):
        """As far as the first error, which is returned as text. `said` has what the last cell printed."""
        for id in ids:
            content = {"code": self.cells[id], "silent": False, "store_history": True, "stop_on_error": False}
            metadata, self.deleted = {"cellId": id, "deletedCells": self.deleted}, []
            request = self.client.session.msg("execute_request", content, metadata=metadata)
            self.client.shell_channel.send(request)
            error = self._outcome(request["header"]["msg_id"])
            print(id, repr(self.cells[id]), error or "")  # pytest shows this story if a test fails
            if error:
                return error
        return None

    def _outcome(self, request):
        error, self.said = None, ""
        while True:
            message = self.client.get_iopub_msg(timeout=120)
            if message["parent_header"].get("msg_id") != request:
                continue
            content = message["content"]
            self.said += content.get("text", "")
            if message["msg_type"] == "error":
                error = f"{content['ename']}: {content['evalue']}"
            if content.get("execution_state") == "idle":
                return error

    def run_all(self):
        return self.run(*self.cells)

    def publish(self):
        return self.run(self.find(".publish("))

    def advised(self, error):
        """The cells that a refusal says to run."""
        ids = list(self.cells)
        return [ids[int(number) - 1] for number in re.findall(r"^  cell (\d+),", error, re.MULTILINE)]
