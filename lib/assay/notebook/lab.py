"""`assay lab`: JupyterLab on a workbook, with everything that would call out switched off."""

import os
from collections.abc import Sequence

from jupyter_client.kernelspec import KernelSpecManager
from jupyterlab.labapp import LabApp

from assay.core.workbook import Workbook

_OFFLINE = [
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--ServerApp.tornado_settings="
    + repr({"page_config_data": {"disabledExtensions": ["@jupyterlab/apputils-extension:announcements"]}}),
]


class OwnKernelOnly(KernelSpecManager):
    """A user's own "python3" kernel would lack Assay. With no folders to search, ours is used."""

    def _kernel_dirs_default(self) -> list[str]:
        return []


def launch(workbook: Workbook, out: str | None, arguments: Sequence[str]) -> None:
    workbook.require_editable()
    if out or os.environ.get("ASSAY_OUT"):  # absolute, since each kernel starts beside its notebook
        os.environ["ASSAY_OUT"] = str(workbook.output(out))
    explore = workbook.folder / "explore.ipynb"
    first = explore if explore.exists() else workbook.notebooks[0]
    LabApp.launch_instance(
        [
            f"--ServerApp.root_dir={workbook.root}",
            f"--LabApp.default_url=/lab/tree/{first.relative_to(workbook.root).as_posix()}",
            "--ServerApp.kernel_spec_manager_class=assay.notebook.lab.OwnKernelOnly",
            *_OFFLINE,
            *arguments,
        ]
    )
