"""A folder of invented orders and the three layers made from it, built without a kernel."""

import assay
from assay.checks import row_count, unique
from assay.record import published_records
from assay.sources import Layout, Publisher, fetch
from support import query

STAGED = """CREATE OR REPLACE TEMP VIEW staged_orders AS
SELECT
    TRY_CAST(id AS INTEGER) AS id,
    TRY_CAST(amount AS INTEGER) * {factor} AS amount,
    CASE WHEN {place} < max({place}) OVER (PARTITION BY id) THEN 'in a later file too' END AS row_filter,
    raw AS original
FROM bronze.orders AS raw"""
PLACE = "list_position(getvariable('file_names'), raw.file)"


class Inbox:
    def __init__(self, root):
        self.folder, self.out = root / "in box", root / "o'ut"
        self.folder.mkdir(parents=True, exist_ok=True)

    def deliver(self, name, rows, header="id,amount"):
        """`rows` has each id's amount."""
        lines = [header, *(f"{key},{amount}" for key, amount in rows.items())]
        (self.folder / name).write_text("\n".join(lines) + "\n")

    def archive(self, *names):
        for path in [self.folder / name for name in names] or list(self.folder.iterdir()):
            path.unlink()

    def fetch(self, **options):
        options = {"files": {"orders": "*.csv"}, **options}
        return fetch(self.folder, self.out, publisher=Publisher("Shop"), **options)

    def draft(self, columns=("id", "amount"), fetching=None, **options):
        self.fetch(**(fetching or {}))
        bronze = assay.open_layer("bronze", self.out)
        bronze.load("orders", list(columns), Layout(), **{"file_column": "file", **options})
        bronze.check("orders", row_count(min_value=0))
        return bronze

    def bronze(self, accept_changes=False, **options):
        self.draft(**options).publish(accept_changes=accept_changes)

    def silver(self, place=PLACE, factor=1, accept_changes=False):
        silver = assay.open_layer("silver", self.out)
        silver.execute(STAGED.format(place=place, factor=factor))
        silver.cleanse("orders", key="id")
        silver.execute("CREATE OR REPLACE TABLE silver.orders AS FROM clean_orders")
        silver.check("orders", unique("id"))
        silver.publish(accept_changes=accept_changes)

    def rows(self, table="bronze.orders", columns="*"):
        return query(self.out, f"SELECT {columns} FROM {table} ORDER BY ALL")

    def statuses(self):
        return {entry["name"]: entry["status"] for entry in published_records(self.out)["bronze"].ledger}
