"""`assay run` and `assay refresh`."""

import argparse
import sys

from assay.cli.arguments import Commands, add_command, add_gate_options, add_memory_limit, path
from assay.core.options import Options
from assay.core.workbook import Workbook


def _run(arguments: argparse.Namespace, workbook: Workbook) -> int:
    from assay.runner.kernels import fork_server

    fork_server.start()  # it imports the kernels' libraries while this process imports its own
    sys.setswitchinterval(0.0005)  # or each message from a kernel waits 5 ms for the thread that writes pages
    from assay.runner.running import run

    return run(
        workbook,
        workbook.output(arguments.out),
        source=arguments.source,
        parameters=arguments.parameters,
        only=arguments.only,
        force=arguments.force,
        start_from=arguments.start_from,
        junit=arguments.junit,
        options=Options(arguments.strict, arguments.accept_changes, arguments.memory_limit),
    )


def _find_and_run(arguments: argparse.Namespace) -> int:
    if arguments.junit:
        from assay.runner.junit import write_not_started

        write_not_started(arguments.junit)
    return _run(arguments, Workbook.find(arguments.workbook))


def _refresh(arguments: argparse.Namespace, workbook: Workbook) -> int:
    from assay.runner.stored_outputs import refresh

    refresh(workbook)
    return 0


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
    add_memory_limit(run)
    run.add_argument(
        "--from", dest="start_from", type=path, metavar="FOLDER",
        help="start from a copy of another output folder's layers",
    )  # fmt: skip
    run.add_argument("--junit", type=path, metavar="FILE", help="write the checks there as JUnit XML")
    run.set_defaults(action=_find_and_run)
    add_command(
        commands, _refresh, "refresh", "Rewrite the notebooks' stored outputs from the sample.", out=False
    )
