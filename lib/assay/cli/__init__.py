"""The `assay` command. Exit status: 0 passed or warned, 1 a check failed, 2 anything else."""

import argparse
import atexit
import gc
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib.metadata import version

from assay.cli import add, builds, export, forget, lab, lineage, new, run, share, spark, streams
from assay.core.errors import AssayError, explained
from assay.core.options import GC_THRESHOLD

# Each command imports its own machinery, so that none waits for another's.


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="assay", description="Raw dumps in, tested DuckDB tables out.")
    parser.add_argument("--version", action="version", version=version("assay-workbook"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")
    for module in (new, add, run, forget, builds, lab, share, lineage, export, spark):
        module.add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    streams.make_forgiving()
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)  # the last collection would go through every library
    parser = _parser()
    arguments, unknown = parser.parse_known_args(argv)
    if (
        arguments.command == "lineage"
        and not arguments.workbook
        and unknown
        and not unknown[0].startswith("-")
    ):
        # With --out between the two names, argparse takes the workbook for the table.
        arguments.workbook, arguments.name = arguments.name, unknown.pop(0)
    arguments.passed_on = unknown
    if arguments.passed_on and arguments.command != "lab":
        parser.error(f"unrecognized arguments: {' '.join(arguments.passed_on)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop is as tidy as Ctrl-C
    try:
        return arguments.action(arguments)
    except (AssayError, OSError) as error:
        print(explained(error), file=sys.stderr)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
    except Exception as error:  # Python's own status for a crash is 1, which here means that a check failed
        is_stopped = str(error) == "Query interrupted"  # what DuckDB makes of Ctrl-C
        print("Interrupted.\n" if is_stopped else traceback.format_exc(), end="", file=sys.stderr)
    return 2
