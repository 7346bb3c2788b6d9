"""`assay forget`."""

import argparse

from assay.cli.arguments import Commands
from assay.core.workbook import Workbook


def _forget(arguments: argparse.Namespace) -> int:
    from assay.runner.forgetting import forget

    workbook = Workbook.find(arguments.workbook)
    forget(workbook, workbook.output(arguments.out), arguments.files)
    return 0


def add_commands(commands: Commands) -> None:
    purpose = "Have the next run take these files' rows out of bronze."
    forget = commands.add_parser("forget", help=purpose, description=purpose, allow_abbrev=False)
    forget.set_defaults(action=_forget)
    forget.add_argument("workbook", help="a workbook's name or folder")
    forget.add_argument("files", nargs="+", metavar="FILE", help="a file's name, or a quoted pattern")
    forget.add_argument("--out", metavar="FOLDER", help="default: $ASSAY_OUT, else build/<workbook>")
