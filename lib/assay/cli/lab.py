"""`assay lab`."""

import argparse

from assay.cli.arguments import Commands, add_command
from assay.core.workbook import Workbook


def _lab(arguments: argparse.Namespace, workbook: Workbook) -> int:
    from assay.notebook.lab import launch

    launch(workbook, arguments.out, arguments.passed_on)
    return 0


def add_commands(commands: Commands) -> None:
    add_command(commands, _lab, "lab", "Open JupyterLab on a workbook. Other options are passed on to it.")
