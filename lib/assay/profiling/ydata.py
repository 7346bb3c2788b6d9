"""ydata-profiling's pages, with correlations and alerts, for a sample of each table."""

import base64
import contextlib
import hashlib
import io
import os
import re
import warnings
from functools import cache
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assay.checks.catalog import Catalog
from assay.core import database, secrets
from assay.core.database import Connection
from assay.core.files import as_file_name, digest, write_text
from assay.core.formatting import Table, counted
from assay.core.options import Options
from assay.core.sql_text import literal, quote
from assay.privacy import MASKED, Mask
from assay.privacy.columns import PrivateColumns
from assay.profiling.sampling import sample
from assay.profiling.tables import stamps_of
from assay.profiling.ydata_loading import quick_reports
from assay.record import describe_source

if TYPE_CHECKING:  # `profile` comes with this module, and need not wait for pandas
    import pandas as pd

# ydata-profiling writes names, and some values, into its page unescaped. So it gets Unicode noncharacters
# in place of these, which are escaped afterwards.
_MARKUP, _STAND_INS = "<>&\"'", "".join(map(chr, range(0xFDD0, 0xFDD5)))


def ydata_reports(db: Connection, *tables: str, rows: int = 10_000, seed: int = 1) -> Table:
    """Write `report/profiles/<table>.html` for each table, from at most `rows` random rows of it."""
    mask = Mask.of(db)
    out, source = mask.out, [*mask.records.values()][-1].source
    written = []
    catalog = Catalog(db, None, False)
    for relation in map(catalog.find, tables):
        table = relation.label
        page = out / "report" / "profiles" / f"{as_file_name(table)}.html"
        total = database.one(db, f"SELECT count(*) FROM {relation.sql}")[0]
        if why := _why_no_page(table, mask) if total else "the table is empty":
            page.unlink(missing_ok=True)
            written.append((table, f"{total:,}", "0", f"none: {why}"))
            continue
        scope = (
            f"a random {rows:,} of {total:,} rows (seed {seed})" if total > rows else counted(total, "row")
        )
        html = _page_of(db, table, sample(db, table, rows, seed), mask, page.name)
        write_text(page, _captioned(html, f"{table}, {scope}. {describe_source(source)}"))
        written.append((table, f"{total:,}", f"{min(rows, total):,}", page.relative_to(out).as_posix()))
    return Table(["table", "rows", "profiled", "page"], written)


def _why_no_page(table: str, mask: Mask) -> str | None:
    if mask.columns and table.lower() not in mask.tables:
        return "it may have private values; give a layer's table by its whole name"
    return "its name is private" if mask.with_aliases(table) != table else None


def _masked(frame: "pd.DataFrame", mask: Mask) -> "pd.DataFrame":
    """A column that is not private may still have an address in it."""
    texts = {name: frame[name].dropna().unique() for name in frame.select_dtypes(object)}
    shown = mask.values.at_once(
        lambda: {v: mask.cell(v) for values in texts.values() for v in values if isinstance(v, str)}
    )
    for name in texts:
        frame[name] = frame[name].map(lambda value: shown.get(value, value))
    return frame


def _flat(db: Connection, query: str, table: str, private: PrivateColumns) -> "pd.DataFrame":
    """ydata-profiling skips lists and structs, so it gets their lengths and their text."""
    import pandas as pd

    shape = db.sql(query)
    columns = []
    for name, kind in zip(shape.columns, shape.types, strict=True):
        value, name = quote(name), private.name(name)
        if (table, name) in private:
            value = f"CASE WHEN {value} IS NOT NULL THEN {literal(MASKED)} END"
        elif kind.id in ("list", "array"):
            value, name = f"len({value})", f"{name} (length)"
        elif kind.id in ("struct", "map", "union", "blob", "uuid", "time", "interval") or (
            kind.id.startswith(("date", "timestamp"))
            and database.one(db, f"SELECT bool_or(CAST({value} AS VARCHAR) LIKE '%infinity') FROM ({query})")[
                0
            ]
        ):
            value = f"CAST({value} AS VARCHAR)"
        if kind.id in ("varchar", "enum") or value.startswith("CAST"):
            value = f"translate(CAST({value} AS VARCHAR), {literal(_MARKUP)}, {literal(_STAND_INS)})"
        columns.append(f"{value} AS {quote(name.translate(str.maketrans(_MARKUP, _STAND_INS)))}")
    frame = db.sql(f"SELECT {', '.join(columns)} FROM ({query})").df()
    for name in frame.select_dtypes(["datetime", "datetimetz"]):
        try:  # its histograms take every time for nanoseconds
            frame[name] = frame[name].dt.as_unit("ns")
        except pd.errors.OutOfBoundsDatetime:
            frame[name] = frame[name].map(str, na_action="ignore")
    return frame


def _page_of(db: Connection, table: str, query: str, mask: Mask, file: str) -> str:
    """The last run's page will do if it was made of the same rows. The stamps tell that without a scan."""

    @cache
    def frame() -> "pd.DataFrame":
        return _masked(_flat(db, query, table, mask.columns), mask)

    options, record = Options.current(), mask.records.get(table.lower().partition(".")[0])
    # What is masked depends on more than this table.
    has_secrets = secrets.known or options.secrets or secrets.in_environment()
    may_be_masked = has_secrets or any(each.may_have_private for each in mask.records.values())
    if record and (stamps := stamps_of(record, table)) and not may_be_masked:
        content: object = [stamps, query]
    else:
        content = [frame().dtypes.astype(str).to_dict(), frame().to_numpy().tolist()]
    rows = digest([options.installed, table, content])
    mark = f'<meta name="assay-rows" content="{rows}">'
    if options.reuse and options.earlier_pages:
        earlier = Path(options.earlier_pages, "profiles", file)
        if earlier.exists() and mark in (page := earlier.read_text(encoding="utf-8")):
            return page
    return _with_policy(_render(frame(), table), mark)


def _render(frame: "pd.DataFrame", title: str) -> str:
    import matplotlib.pyplot as plt  # a profile alone, and `assay new`, draw nothing

    os.environ["YDATA_PROFILING_NO_ANALYTICS"] = "true"
    quiet = io.StringIO()  # it draws progress bars and advertises, whatever it is told
    style: dict[Any, Any] = {"text.parse_math": False}
    plt.close(plt.figure())  # a backend that started inside rc_context would show no chart after it
    with (
        warnings.catch_warnings(action="ignore"),
        contextlib.redirect_stderr(quiet),
        contextlib.redirect_stdout(quiet),
        plt.rc_context(style),
        quick_reports() as profile_report,
    ):
        page = profile_report(
            frame,
            title=escape(title),
            minimal=True,
            progress_bar=False,
            correlations={"auto": {"calculate": True}},
            vars={"text": {"words": False}, "cat": {"words": False}},
        ).to_html()
    return page.translate({ord(new): escape(old) for old, new in zip(_MARKUP, _STAND_INS, strict=True)})


def _with_policy(page: str, mark: str) -> str:
    """Let the page run its own scripts and nothing else."""
    digests = (
        hashlib.sha256(script.encode()).digest()
        for script in re.findall("<script>(.*?)</script>", page, re.S)
    )
    scripts = " ".join(f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src {scripts}"
    head = f'<meta http-equiv="Content-Security-Policy" content="{policy}"><link rel="icon" href="data:,">'
    return re.sub(r"<meta charset=[^>]*>", lambda found: found[0] + head + mark, page, count=1)


def _captioned(page: str, caption: str) -> str:
    """With the way back to the report, in the place of any earlier caption."""
    opening = '<p class="container mt-3 mb-2"><a href="../index.html">← Report</a>'
    bar = f"{opening} &ensp; {escape(caption)}</p>"
    return re.sub(
        rf"(<body[^>]*>)(?:{re.escape(opening)}[^<]*</p>)?", lambda found: found[1] + bar, page, count=1
    )
