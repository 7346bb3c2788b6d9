"""`assay lineage`."""

import argparse

from assay.cli.arguments import Commands, add_command
from assay.core.errors import AssayError
from assay.core.workbook import Workbook


def _lineage(arguments: argparse.Namespace, workbook: Workbook) -> int:
    from assay.lineage import trace
    from assay.lineage.tree import describe
    from assay.record import published_records

    out = workbook.output(arguments.out)
    if not (records := published_records(out)):
        raise AssayError(f"Nothing is published in {out} yet. Run `make all` first.")
    print(describe(trace(records), arguments.name))
    return 0


def add_commands(commands: Commands) -> None:
    lineage = add_command(
        commands, _lineage, "lineage", "Show where a table or column comes from, and what depends on it."
    )
    lineage.add_argument("name", metavar="TABLE[.COLUMN]", help="such as gold.title or gold.title.title_id")
