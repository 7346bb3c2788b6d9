"""`assay run` and `assay refresh`."""

import argparse
import re

from assay.cli.arguments import Commands, add_command, add_gate_options
from assay.core.options import Options
from assay.core.workbook import Workbook


def _run(arguments: argparse.Namespace, workbook: Workbook) -> int:
    from assay.runner.running import run

    return run(
        workbook,
        workbook.output(arguments.out),
        source=arguments.source,
        parameters=arguments.parameters,
        only=arguments.only,
        force=arguments.force,
        options=Options(arguments.strict, arguments.accept_changes, arguments.memory_limit),
    )


def _refresh(arguments: argparse.Namespace, workbook: Workbook) -> int:
    from assay.runner.stored_outputs import refresh

    refresh(workbook)
    return 0


def _size(text: str) -> str:
    if not re.fullmatch(r"\d+(\.\d+)? ?[KMGT]i?B", text, re.IGNORECASE):
        raise argparse.ArgumentTypeError(f"give a size with its unit, such as 4GB, not {text!r}")
    return text


def add_commands(commands: Commands) -> None:
    run = add_command(commands, _run, "run", "Run a workbook's numbered notebooks in order.")
    run.add_argument(
        "--source", help="sample, download, a folder, a file or a URL (default: as in the last good run)"
    )
    run.add_argument(
        "-p", dest="parameters", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"),
        help="set a parameter of the notebooks",
    )  # fmt: skip
    run.add_argument("--only", metavar="NOTEBOOK", help="run just this notebook")
    run.add_argument("--force", action="store_true", help="run every notebook, changed or not")
    add_gate_options(run)
    run.add_argument(
        "--memory-limit", type=_size, metavar="SIZE", help="DuckDB's share of memory, such as 4GB"
    )
    add_command(
        commands, _refresh, "refresh", "Rewrite the notebooks' stored outputs from the sample.", out=False
    )
