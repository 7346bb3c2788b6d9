"""The `assay` command. Exit status: 0 passed or warned, 1 a check failed, 2 anything else."""

import argparse
import gc
import io
import re
import shlex
import signal
import sys
import traceback
from collections.abc import Sequence
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

from assay.core.errors import AssayError
from assay.core.options import GC_THRESHOLD, Options
from assay.core.workbook import Workbook

# Each command imports its own machinery, so that none waits for another's.


def _run(arguments: argparse.Namespace, workbook: Workbook) -> int:
    from assay.runner.running import run

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop is as tidy as Ctrl-C
    return run(
        workbook,
        workbook.output(arguments.out),
        source=arguments.source,
        parameters=arguments.parameters,
        only=arguments.only,
        force=arguments.force,
        options=Options(arguments.strict, arguments.accept_changes, arguments.memory_limit),
    )


def _lab(arguments: argparse.Namespace, workbook: Workbook) -> int:
    from assay.notebook.lab import launch

    launch(workbook, arguments.out, arguments.passed_on)
    return 0


def _refresh(arguments: argparse.Namespace, workbook: Workbook) -> int:
    from assay.runner.stored_outputs import refresh

    refresh(workbook)
    return 0


def _lineage(arguments: argparse.Namespace, workbook: Workbook) -> int:
    from assay.lineage import trace
    from assay.lineage.tree import describe
    from assay.record import published_records

    out = workbook.output(arguments.out)
    if not (records := published_records(out)):
        raise AssayError(f"Nothing is published in {out} yet. Run `make all` first.")
    print(describe(trace(records), arguments.name))
    return 0


def _export(arguments: argparse.Namespace, workbook: Workbook) -> int:
    from assay.export import export

    if not arguments.to:
        raise AssayError("Give --to a folder.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    out, to = workbook.output(arguments.out), Path(arguments.to).expanduser().resolve()
    export(workbook.name, out, to, arguments.format, verbatim=arguments.verbatim)
    return 0


def _spark(arguments: argparse.Namespace, workbook: Workbook) -> int:
    from assay.spark.running import run

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    out, options = workbook.output(arguments.out), Options(arguments.strict, arguments.accept_changes)
    return run(workbook, out, arguments.source, arguments.to, arguments.master, options)


def _new(arguments: argparse.Namespace) -> int:
    from assay.scaffold.choices import Choices

    folder = Path(arguments.folder).expanduser().resolve()
    choices = Choices(**{field.name: getattr(arguments, field.name) for field in fields(Choices)})
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if arguments.like is None:
        from assay.scaffold.creating import create

        create(folder, arguments.source, choices)
    elif choices != Choices():
        raise AssayError("--like copies a workbook as it is. The other options go with --source.")
    else:
        from assay.scaffold.like import copy

        copy(Workbook.find(arguments.like), folder)
    print(f"Wrote {folder}. Build it with: assay run {shlex.quote(arguments.folder)}")
    return 0


def _add_new(commands: Any) -> None:
    purpose = "Write a workbook for your own files, or copy one to edit."
    new = commands.add_parser("new", help=purpose, description=purpose, allow_abbrev=False)
    new.set_defaults(action=_new)
    new.add_argument("folder", metavar="FOLDER", help="a new or empty folder")
    start = new.add_mutually_exclusive_group(required=True)
    start.add_argument(
        "--source", metavar="FILE_OR_FOLDER", help="CSV, TSV, JSON, JSON Lines, Parquet or xlsx"
    )
    start.add_argument("--like", metavar="WORKBOOK", help="a workbook to copy, such as imdb")
    settle = new.add_argument_group("for what the files leave open").add_argument
    settle(
        "--encoding", dest="encodings", action="append", default=[], metavar="[FILES=]NAME",
        help="such as cp1252, or 'old*.csv=cp1252' for some files (default: utf-8)",
    )  # fmt: skip
    settle("--dates", choices=["day-first", "month-first", "year-first"], help="how to read 01/02/2024")
    settle("--decimal", choices=["point", "comma"], help="the decimal mark, for 1,234 and 1.234")
    settle("--delimiter", metavar="CHARACTER", help="between fields (default: found among , ; | and tab)")
    settle("--header-line", type=int, metavar="N", help="the line with the columns' names, from 1")
    settle("--subheaders", choices=["skip", "keep"], help="rows of units or labels below the header")
    settle("--totals", choices=["skip", "keep"], help="rows that are called Total or the like")
    settle(
        "--serial-dates", choices=["1900", "1904", "none"], help="the date system, for a date such as 45304"
    )
    settle(
        "--key", dest="keys", action="append", default=[], metavar="TABLE=[COLUMN,…]",
        help="the columns that identify a row; none after the = keeps every row",
    )  # fmt: skip
    settle(
        "--last-file-wins", action="store_true", help="where files disagree on a key, the last by name wins"
    )


def _size(text: str) -> str:
    if not re.fullmatch(r"\d+(\.\d+)? ?[KMGT]i?B", text, re.IGNORECASE):
        raise argparse.ArgumentTypeError(f"give a size with its unit, such as 4GB, not {text!r}")
    return text


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="assay", description="Raw dumps in, tested DuckDB tables out.")
    parser.add_argument("--version", action="version", version=version("assay-workbook"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(action: object, name: str, purpose: str, *, out: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        sub.set_defaults(action=action)
        sub.add_argument(
            "workbook", nargs="?", help="a workbook's name or folder (default: the project's first)"
        )
        if out:
            sub.add_argument("--out", metavar="FOLDER", help="default: $ASSAY_OUT, else build/<workbook>")
        return sub

    _add_new(commands)
    run = command(_run, "run", "Run a workbook's numbered notebooks in order.")
    run.add_argument(
        "--source", help="sample, download, a folder or a URL (default: as in the last good run)"
    )
    run.add_argument(
        "-p", dest="parameters", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"),
        help="set a parameter of the notebooks",
    )  # fmt: skip
    run.add_argument("--only", metavar="NOTEBOOK", help="run just this notebook")
    run.add_argument("--force", action="store_true", help="run every notebook, changed or not")
    spark = command(_spark, "spark", "Run the models and checks of the last local run on Apache Spark.")
    spark.add_argument("--source", required=True, metavar="FOLDER", help="the files, where workers can read")
    spark.add_argument("--to", required=True, metavar="FOLDER", help="for Parquet, where workers can write")
    spark.add_argument("--master", metavar="URL", help="default: as in Spark's settings, else local[*]")
    for flag in (run.add_argument, spark.add_argument):
        flag("--strict", action="store_true", help="fail on warnings too")
        flag("--accept-changes", action="store_true", help="publish tables that shrank or vanished")
    run.add_argument(
        "--memory-limit", type=_size, metavar="SIZE", help="DuckDB's share of memory, such as 4GB"
    )
    lineage = command(_lineage, "lineage", "Show where a table or column comes from, and what depends on it.")
    lineage.add_argument("name", metavar="TABLE[.COLUMN]", help="such as gold.title or gold.title.title_id")
    export = command(_export, "export", "Write gold as Parquet or CSV files.")
    export.add_argument("--to", required=True, metavar="FOLDER", help="made if it does not exist")
    export.add_argument("--format", choices=["parquet", "csv"], default="parquet", help="default: parquet")
    export.add_argument(
        "--verbatim", action="store_true", help="in CSV, leave text that looks like a formula as it is"
    )
    command(_lab, "lab", "Open JupyterLab on a workbook. Other options are passed on to it.")
    command(_refresh, "refresh", "Rewrite the notebooks' stored outputs from the sample.", out=False)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a log in another encoding cannot hold every character
        sys.stdout.reconfigure(errors="replace")
    gc.set_threshold(GC_THRESHOLD)
    parser = _parser()
    arguments, unknown = parser.parse_known_args(argv)
    if arguments.action is _lineage and not arguments.workbook and unknown and not unknown[0].startswith("-"):
        # With --out between the two names, argparse takes the workbook for the table.
        arguments.workbook, arguments.name = arguments.name, unknown.pop(0)
    arguments.passed_on = unknown
    if arguments.passed_on and arguments.action is not _lab:
        parser.error(f"unrecognized arguments: {' '.join(arguments.passed_on)}")
    try:
        if arguments.action is _new:
            return _new(arguments)
        return arguments.action(arguments, Workbook.find(arguments.workbook))
    except (AssayError, OSError) as error:
        print(error, file=sys.stderr)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
    except Exception:  # Python's own status for a crash is 1, which here means that a check failed
        traceback.print_exc()
    return 2
