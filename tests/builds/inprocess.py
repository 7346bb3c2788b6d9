"""Invented deliveries, built into bronze, silver and gold in this process, as a run would."""

import shutil
from contextlib import contextmanager

from assay.builds.preparing import after_good_run, before_run
from assay.checks import accepted_range, row_count, unique
from assay.cli import main
from assay.core.files import write_json, write_text
from assay.core.options import Options
from assay.core.workbook import Workbook
from assay.layer.layer import Layer
from assay.layer.notebooks import Share
from assay.sources import Layout, Publisher, fetch
from support import query, write_notebook


class Folder:
    def __init__(self, root):
        self.root, self.out, self.data = root, root / "o ut", root / "data"
        self.data.mkdir()
        self.model("as it first was")

    @property
    def workbook(self):
        return Workbook.at(self.root)

    def model(self, remark):
        opening = "; ".join(f"open_layer('{layer}')" for layer in ("bronze", "silver", "gold"))
        write_notebook(self.root / "10_all.ipynb", "out = None", f"{opening}  # {remark}")

    def deliver(self, *amounts):
        lines = [f"{number},{amount}" for number, amount in enumerate(amounts)]
        (self.data / "orders.csv").write_text("\n".join(["id,amount", *lines, ""]))

    @contextmanager
    def _layer(self, name, options):
        layer = Layer(name, self.out, self.workbook, False, {}, options, Share(self.root / "10_all.ipynb"))
        try:
            yield layer
            layer.publish()
        finally:
            layer.close()

    def publish(self, options):
        files = {"orders": "orders.csv"}
        fetch(self.data, self.out, publisher=Publisher("Shop"), files=files, downloads={}, sample={})
        with self._layer("bronze", options) as bronze:
            bronze.load("orders", ["id", "amount"], Layout())
            bronze.check("orders", row_count(min_value=1))
        with self._layer("silver", options) as silver:
            silver.execute("CREATE TEMP VIEW staged_orders AS SELECT id::INT AS id, amount::INT AS amount,"
                           " raw AS original FROM bronze.orders AS raw")  # fmt: skip
            silver.cleanse("orders", key="id")
            silver.execute("CREATE TABLE silver.orders AS FROM clean_orders")
            silver.check("orders", unique("id"), accepted_range("amount", min_value=0))
        with self._layer("gold", options) as gold:
            gold.execute("CREATE TABLE gold.total AS SELECT sum(amount) AS amount FROM silver.orders")
            gold.check("total", row_count(min_value=1))

    def run(self, *amounts, accept_changes=False):
        if amounts:
            self.deliver(*amounts)
        before_run(self.workbook, self.out, None)
        write_json(self.out / "run.json", {"status": "failed"})
        self.publish(Options(notebook="10_all", accept_changes=accept_changes))
        write_json(self.out / "run.json", {"status": "passed"})
        shutil.rmtree(self.out / "report", ignore_errors=True)
        write_text(self.out / "report" / "index.html", str(self.totals()[-1]))
        write_text(self.out / "report" / "charts" / f"{self.totals()[-1]}.png", "")
        after_good_run(self.workbook, self.out, has_new_report=True)

    def command(self, name, *arguments):
        return main([name, str(self.root), "--out", str(self.out), *map(str, arguments)])

    def totals(self):
        """Of bronze, silver and gold, as plain DuckDB reads them."""
        tables = ("bronze.orders", "silver.orders", "gold.total")
        return query(self.out, "SELECT " + ", ".join(f"(SELECT sum(amount::INT) FROM {t})" for t in tables))[
            0
        ]

    def shows(self):
        """The one total that all three layers and the report agree on."""
        charts = [int(path.stem) for path in self.out.glob("report/charts/*")]
        (total,) = {*self.totals(), *charts, int((self.out / "report" / "index.html").read_text())}
        return total
