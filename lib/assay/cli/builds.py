"""`assay builds`, `assay restore` and `assay diff`."""

import argparse

from assay.cli.arguments import Commands, add_command
from assay.core.workbook import Workbook


def _builds(arguments: argparse.Namespace, workbook: Workbook) -> int:
    from assay.builds.listing import describe

    print(describe(workbook.output(arguments.out)))
    return 0


def _restore(arguments: argparse.Namespace, workbook: Workbook) -> int:
    from assay.builds.restoring import restore

    out = workbook.output(arguments.out)
    print(*restore(workbook, out, arguments.to, accept_changes=arguments.accept_changes), sep="\n")
    return 0


def add_commands(commands: Commands) -> None:
    add_command(commands, _builds, "builds", "List the builds that an output folder keeps.")

    restore = add_command(commands, _restore, "restore", "Bring back an earlier build, with its report.")
    restore.add_argument("--to", metavar="BUILD", help="its number (default: the good build before this one)")
    restore.add_argument(
        "--accept-changes", action="store_true", help="take a build that another program has written to"
    )
