"""`assay builds`, `assay restore` and `assay diff`."""

import argparse
import json

from assay.cli.arguments import Commands, add_command, add_memory_limit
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


def _diff(arguments: argparse.Namespace, workbook: Workbook) -> int:
    from assay.builds.comparing import diff

    label, found = diff(
        workbook.output(arguments.out),
        arguments.against,
        arguments.table,
        [name.strip() for name in arguments.key.split(",") if name.strip()],
        memory_limit=arguments.memory_limit,
        with_examples=not arguments.json,
    )
    print(json.dumps(found.as_json(), indent=1) if arguments.json else f"Against {label}\n\n{found!r}")
    return 0


def add_commands(commands: Commands) -> None:
    add_command(commands, _builds, "builds", "List the builds that an output folder keeps.")

    restore = add_command(commands, _restore, "restore", "Bring back an earlier build, with its report.")
    restore.add_argument("--to", metavar="BUILD", help="its number (default: the good build before this one)")
    restore.add_argument(
        "--accept-changes", action="store_true", help="take a build that another program has written to"
    )

    diff = add_command(commands, _diff, "diff", "Show how the published tables differ from another build's.")
    diff.add_argument("--against", metavar="BUILD_OR_FOLDER", help="default: the good build before this one")
    diff.add_argument("--table", help="only this one, such as gold.orders, or this layer")
    diff.add_argument("--key", default="", metavar="COLUMN,…", help="default: what its checks prove unique")
    diff.add_argument("--json", action="store_true", help="the counts alone, for a program")
    add_memory_limit(diff)
