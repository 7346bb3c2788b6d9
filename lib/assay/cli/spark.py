"""`assay spark`."""

import argparse

from assay.cli.arguments import Commands, add_command, add_gate_options
from assay.core.options import Options
from assay.core.workbook import Workbook


def _spark(arguments: argparse.Namespace, workbook: Workbook) -> int:
    from assay.spark.running import run

    out, options = workbook.output(arguments.out), Options(arguments.strict, arguments.accept_changes)
    places = arguments.source, arguments.to
    return run(workbook, out, *places, master=arguments.master, verify=arguments.verify, options=options)


def add_commands(commands: Commands) -> None:
    spark = add_command(
        commands, _spark, "spark", "Run the models and checks of the last local run on Apache Spark."
    )
    spark.add_argument(
        "--source", required=True, metavar="FOLDER_OR_URL", help="the files: shared, hdfs://, s3a://…"
    )
    spark.add_argument(
        "--to", required=True, metavar="FOLDER_OR_URL", help="for Parquet: shared, hdfs://, s3a://…"
    )
    spark.add_argument("--master", metavar="URL", help="default: as in Spark's settings, else local[*]")
    spark.add_argument("--verify", action="store_true", help="first compare both engines on the local slice")
    add_gate_options(spark)
