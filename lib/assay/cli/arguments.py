"""What the commands' arguments have in common."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from assay.core.errors import AssayError
from assay.core.files import local_path
from assay.core.workbook import Workbook

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Action = Callable[[argparse.Namespace, Workbook], int]


def add_command(
    commands: Commands, action: Action, name: str, purpose: str, *, out: bool = True
) -> argparse.ArgumentParser:
    """A command that works on a workbook, and with `out` on its output folder."""
    command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
    command.set_defaults(action=lambda arguments: action(arguments, Workbook.find(arguments.workbook)))
    command.add_argument(
        "workbook", nargs="?", help="a workbook's name or folder (default: the project's first)"
    )
    if out:
        command.add_argument("--out", metavar="FOLDER", help="default: $ASSAY_OUT, else build/<workbook>")
    return command


def add_gate_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--strict", action="store_true", help="fail on warnings too")
    command.add_argument(
        "--accept-changes", action="store_true", help="publish tables that shrank or vanished"
    )


def add_memory_limit(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--memory-limit", type=_size, metavar="SIZE", help="DuckDB's share of memory, such as 4GB"
    )


def _size(text: str) -> str:
    if not re.fullmatch(r"\d+(\.\d+)? ?[KMGT]i?B", text, re.IGNORECASE):
        raise argparse.ArgumentTypeError(f"give a size with its unit, such as 4GB, not {text!r}")
    return text


def path(text: str) -> Path:
    try:
        return local_path(text)
    except AssayError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
