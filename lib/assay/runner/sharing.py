"""`assay share`: one notebook, run against the published layers, as one HTML file."""

import shutil
import sys
from pathlib import Path

from assay.core import secrets
from assay.core.errors import AssayError
from assay.core.files import write_text
from assay.core.folders import scratch_folder
from assay.core.options import Options
from assay.core.workbook import Workbook
from assay.record import published_records
from assay.record.journal import Told
from assay.record.storage import layer_file, outdated
from assay.report import notebook_pages
from assay.runner.kernels.kernel import Kernel
from assay.runner.parameters import declared, require_secrets, resolve
from assay.runner.progress import shown
from assay.runner.redaction import redactor

_BEGIN = "get_ipython().extension_manager.load_extension('assay.layer.exploring')"


def share(workbook: Workbook, notebook: Path, out: Path, to: Path) -> int:
    """Write the page, unless a cell fails. Return the exit status."""
    if not (records := published_records(out)):
        raise AssayError(f"Nothing is published in {shown(out)} yet. Run `assay run` first.")
    settings = resolve(workbook, out, None, [])
    require_secrets([notebook], settings)
    with scratch_folder() as folder:
        stand_in, journal = folder.resolve() / out.name, folder / "journal"
        _link(out, stand_in, [*records])
        redact = redactor(workbook, stand_in, settings.source, str(out), *settings.parameters.values())
        given = {"out": str(stand_in), **settings.parameters}
        parameters = {name: given[name] for name in declared(notebook) if name in given}
        options = Options(journal=str(journal), secrets=sorted(secrets.known))
        environment = {"ASSAY_OUT": str(stand_in), "ASSAY_WORKBOOK": str(workbook.folder)}
        with Kernel(notebook, options.environment() | environment) as kernel:
            failure = kernel.run(parameters, lambda *_: None, before=_BEGIN)
        told = Told.read(journal)  # which names the secrets that it has read
        if failure:
            place = notebook.name + (f", cell {failure.cell}" if failure.cell else "")
            message = redact.message(redact.withheld_error(kernel.notebook) or failure.message, told.checks)
            print(f"{message}\n  {place}. {shown(to)} was not written.", file=sys.stderr)
            return 1 if failure.is_check else 2
        cells = [c for c in redact(kernel.notebook).cells if "injected-parameters" not in c.metadata.tags]
        last, remarks = [*records.values()][-1], outdated(out, records)
        page = notebook_pages.page(
            cells, notebook.stem, workbook.title, last.source, remarks=remarks, alone=True
        )
    write_text(to, page)
    print(*(f"! {remark}\n" for remark in remarks), f"Shared: {shown(to)}", sep="")
    return 0


def _link(out: Path, stand_in: Path, layers: list[str]) -> None:
    """An output folder with the same layers, in which whatever the notebook writes or publishes is lost."""
    stand_in.mkdir()
    for layer in layers:
        layer_file(stand_in, layer).symlink_to(layer_file(out, layer))
    for file in out.glob("*.json"):
        shutil.copy(file, stand_in)
