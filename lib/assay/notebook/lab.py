"""`assay lab`: JupyterLab on a workbook, with everything that would call out or do harm switched off."""

import os
from collections.abc import Sequence
from typing import Any

from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyterlab.labapp import LabApp
from traitlets import Unicode

from assay.core.workbook import Workbook

_OFFLINE = [
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]
_DISABLED_PLUGINS = [
    "@jupyterlab/apputils-extension:announcements",
    "formatting",  # jupysql's Format SQL does not know DuckDB, and turns `//` into `/ /`
    "completer",  # jupysql's offers other databases' keywords; the kernel knows the real names
]


class OwnKernelOnly(KernelSpecManager):
    """A user's own "python3" kernel would lack Assay. With no folders to search, ours is used."""

    workbook = Unicode(config=True)

    def _kernel_dirs_default(self) -> list[str]:
        return []

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        spec = super().get_kernel_spec(kernel_name)
        spec.argv = [*spec.argv, "--ext=assay.layer.exploring"]
        spec.env = {**spec.env, "ASSAY_WORKBOOK": self.workbook.replace("$", "$$")}  # it is a template
        return spec


def _without_plugins(handler: object, page_config: dict[str, Any]) -> dict[str, Any]:
    """Lab reads this list from disk for each page, over any that it was started with."""
    disabled = [*page_config.get("disabledExtensions", []), *_DISABLED_PLUGINS]
    return page_config | {"disabledExtensions": disabled}


def launch(workbook: Workbook, out: str | None, arguments: Sequence[str]) -> None:
    workbook.require_editable()
    if out or os.environ.get("ASSAY_OUT"):  # absolute, since each kernel starts beside its notebook
        os.environ["ASSAY_OUT"] = str(workbook.output(out))
    explore = workbook.folder / "explore.ipynb"
    first = explore if explore.exists() else workbook.notebooks[0]
    server = LabApp.initialize_server(
        [
            f"--ServerApp.root_dir={workbook.root}",
            f"--LabApp.default_url=/lab/tree/{first.relative_to(workbook.root).as_posix()}",
            "--ServerApp.kernel_spec_manager_class=assay.notebook.lab.OwnKernelOnly",
            f"--OwnKernelOnly.workbook={workbook.folder}",
            *_OFFLINE,
            *arguments,
        ]
    )
    server.web_app.settings["page_config_hook"] = _without_plugins
    server.start()
