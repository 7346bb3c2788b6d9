"""`assay share`."""

import argparse
from pathlib import Path

from assay.cli.arguments import Commands
from assay.core.errors import AssayError
from assay.core.files import local_path
from assay.core.workbook import Workbook


def _share(arguments: argparse.Namespace) -> int:
    notebook, to = Path(arguments.notebook).expanduser().resolve(), local_path(arguments.to)
    if not notebook.is_file():
        if Path(arguments.notebook).name != arguments.notebook:
            raise AssayError(f"There is no notebook {arguments.notebook}.")
        notebook = Workbook.find(None).notebook(arguments.notebook)
    if to.suffix.lower() not in (".html", ".htm") or to.is_dir():
        raise AssayError(f"--to takes a file whose name ends in .html, not {arguments.to!r}.")
    workbook = Workbook.around(notebook.parent) or Workbook.find(None)
    from assay.runner.sharing import share

    return share(workbook, notebook, workbook.output(arguments.out), to)


def add_commands(commands: Commands) -> None:
    purpose = "Run a notebook against the published layers, and write it as one offline HTML file."
    command = commands.add_parser("share", help=purpose, description=purpose, allow_abbrev=False)
    command.set_defaults(action=_share)
    command.add_argument("notebook", help="its path, or its name in the project's first workbook")
    command.add_argument("--out", metavar="FOLDER", help="default: $ASSAY_OUT, else build/<workbook>")
    command.add_argument("--to", metavar="FILE.html", required=True, help="the page to write")
