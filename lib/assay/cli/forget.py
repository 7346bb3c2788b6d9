"""`assay forget`."""

import argparse

from assay.cli.arguments import Commands
from assay.core.errors import AssayError
from assay.core.workbook import Workbook


def _forget(arguments: argparse.Namespace) -> int:
    from assay.layer.drafts.draft import alone_in_output
    from assay.record import published_records
    from assay.record.layer_record import require_same_workbook
    from assay.sources import forgetting, ledger

    workbook = Workbook.find(arguments.workbook)
    if not (out := workbook.output(arguments.out)).is_dir():
        raise AssayError(f"There is no output folder {out}.")
    with alone_in_output(out):
        records = published_records(out, ("bronze",))
        require_same_workbook(records, workbook.name)
        chosen = forgetting.request(out, records.get("bronze"), arguments.files, arguments.table)
    print(f"To be forgotten: {ledger.listed(chosen)}.")
    print("The next run takes their rows out of bronze, and builds silver and gold without them.")
    return 0


def add_commands(commands: Commands) -> None:
    purpose = "Have the next run take these files' rows out of bronze."
    forget = commands.add_parser("forget", help=purpose, description=purpose, allow_abbrev=False)
    forget.set_defaults(action=_forget)
    forget.add_argument("workbook", help="a workbook's name or folder")
    forget.add_argument("files", nargs="+", metavar="FILE", help="a file's name, or a quoted pattern")
    forget.add_argument("--table", help="only this bronze table's files")
    forget.add_argument("--out", metavar="FOLDER", help="default: $ASSAY_OUT, else build/<workbook>")
