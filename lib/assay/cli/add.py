"""`assay add`."""

import argparse
import shlex

from assay.cli import new
from assay.cli.arguments import Commands, add_command
from assay.core.workbook import Workbook


def _add(arguments: argparse.Namespace, workbook: Workbook) -> int:
    from assay.scaffold.adding import add

    add(workbook, workbook.output(arguments.out), arguments.source, new.choices_of(arguments))
    command = shlex.join(["assay", "run", *filter(None, [arguments.workbook])])
    print(f"Added to {workbook.name}. Reload its notebooks if they are open. Build it with: {command}")
    return 0


def add_commands(commands: Commands) -> None:
    command = add_command(commands, _add, "add", "Add the tables of another source to a workbook.")
    command.add_argument("--source", required=True, **new.SOURCE)
    new.add_choices(command)
