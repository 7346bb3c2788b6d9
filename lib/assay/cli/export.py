"""`assay export`."""

import argparse

from assay.cli.arguments import Commands, add_command
from assay.core.errors import AssayError
from assay.core.files import local_path
from assay.core.workbook import Workbook


def _export(arguments: argparse.Namespace, workbook: Workbook) -> int:
    from assay.export import export

    if not arguments.to:
        raise AssayError("Give --to a folder.")
    out, to = workbook.output(arguments.out), local_path(arguments.to)
    export(workbook.name, out, to, arguments.format, verbatim=arguments.verbatim)
    return 0


def add_commands(commands: Commands) -> None:
    export = add_command(commands, _export, "export", "Write gold as Parquet or CSV files.")
    export.add_argument("--to", required=True, metavar="FOLDER", help="made if it does not exist")
    export.add_argument("--format", choices=["parquet", "csv"], default="parquet", help="default: parquet")
    export.add_argument(
        "--verbatim", action="store_true", help="in CSV, leave text that looks like a formula as it is"
    )
