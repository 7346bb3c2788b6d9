"""A gold layer made straight from SQL, for the tests of what reads gold."""

import uuid

import duckdb

from assay.core.sql_text import literal
from assay.record import Record
from assay.record.catalog import columns_in
from assay.record.storage import save_record

INVENTED = {
    "invented": True,
    "publisher": "Shop",
    "licence": "CC0",
    "location": "sample",
    "label": "a sample",
}
INVENTED |= {"credit": "", "date": "2024-01-01", "files": [], "missing": {}}


def publish_gold(out, sql, *, source=INVENTED, workbook="imdb"):
    out.mkdir(parents=True, exist_ok=True)
    with duckdb.connect() as con:
        con.execute(f"ATTACH {literal(str(out / 'new'))} AS gold; USE gold; {sql}")
        save_record(
            con,
            Record(
                "gold",
                workbook,
                uuid.uuid4().hex,
                source=source and INVENTED | source,
                columns=columns_in(con, "gold"),
            ),
        )
    (out / "new").replace(out / "gold.duckdb")
    return out


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}
