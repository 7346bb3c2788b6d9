"""What checks found, as data, as text and as HTML."""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from html import escape
from textwrap import indent
from typing import TYPE_CHECKING, Any

from assay.checks.catalog import registered
from assay.checks.model import Check
from assay.checks.planner import Step
from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.formatting import Table, as_text
from assay.core.options import Options
from assay.core.sql_text import quote
from assay.notebook.shell import shell, show
from assay.record.entries import CheckResult, Fingerprints, Rows, Status

if TYPE_CHECKING:
    import pandas as pd

SAMPLE_ROWS, SAMPLE_COLUMNS = 5, 8
MARKS = {"fail": "✗", "warn": "!", "empty": "∅", "pass": "✓"}  # in the order in which they are shown


def sample_query(sql: str, names: Sequence[str], first: Sequence[str] = ()) -> tuple[list[str], str]:
    """Of a query's columns `names`, a few, with those in `first` in front; and SQL for the same few rows."""
    leading = [name for name in dict.fromkeys(first) if name in names]
    chosen = [*leading, *(name for name in names if name not in leading)][: max(SAMPLE_COLUMNS, len(leading))]
    rows = f"(SELECT * FROM ({sql}\n))"
    return chosen, f"SELECT {', '.join(map(quote, chosen))} FROM {rows} ORDER BY ALL LIMIT {SAMPLE_ROWS}"


def sample_of(con: Connection, sql: str, first: Sequence[str] = ()) -> Table:
    """The same few rows of a query each time, as text."""
    names = [*database.types_given(con, f"SELECT * FROM ({sql}\n)")]
    chosen, top = sample_query(sql, names, first)
    return Table(chosen, con.execute(f"SELECT CAST(COLUMNS(*) AS VARCHAR) FROM ({top})").fetchall())


def _as_json(table: Table | None) -> Rows | None:
    if table is None:
        return None
    return {"columns": list(table.columns), "rows": [[as_text(value) for value in row] for row in table.rows]}


@dataclass(eq=False, repr=False)
class Result:
    """`examined` leaves out what was `skipped`. `failed` includes failures within the tolerance."""

    table: str
    name: str
    status: Status
    examined: int
    failed: int
    skipped: int = 0
    sql: str = ""
    detail: str = ""
    sample: Table | None = None
    _: KW_ONLY
    groups: Table | None = None
    columns: Sequence[str] = ()
    key: Sequence[str] = ()  # the columns that are unique in the whole table if it passes
    fingerprints: Fingerprints = field(default_factory=dict)  # in a layer: of all that it read
    leniency: str = ""
    is_change: bool = False  # it is about a change since the last build, which the user can accept
    advice: str = ""  # how to get past it, which follows the detail until it is accepted
    is_accepted: bool = False  # the user has let it through, so it stays a warning in a strict run
    rows_file: str | None = None  # in the output folder, once a run has saved the failing rows
    check: Check | None = None
    step: Step | None = None
    con: Connection | None = None
    frames: dict[str, Any] = field(default_factory=dict)

    @property
    def identity(self) -> Hashable:
        """What was asked of which table. A new name, severity or tolerance edits a check; it adds none."""
        check = self.check
        return (
            self.table.lower(),
            (check.rule.key, check.where, check.group_by_columns) if check else self.name,
        )

    @property
    def description(self) -> str:
        is_let_through = self.is_change and self.is_accepted
        return " ".join(
            filter(None, [self.detail, "Accepted." if is_let_through and self.advice else self.advice])
        )

    @property
    def evidence(self) -> list[Table]:
        return [table for table in (self.groups, self.sample) if table and table.rows]

    def rows(self, limit: int | None = None) -> "pd.DataFrame":
        """The failing rows, from the table as it is now."""
        if self.con is None or not self.sql:
            raise AssayError(f"{self.name} is not about particular rows. {self.detail}")
        with registered(self.con, self.frames):
            ending = "" if limit is None else f" LIMIT {int(limit)}"
            return self.con.execute(f"SELECT * FROM ({self.sql}\n){ending}").df()

    def explain(self) -> str:
        body = "\n".join(filter(None, [self.description, *map(repr, self.evidence)]))
        return f"{MARKS[self.status]} {self.table}: {self.name}\n{indent(body, '  ')}".rstrip()

    def summary(self) -> CheckResult:
        """What the record and the report keep."""
        summary: CheckResult = {
            "table": self.table,
            "name": self.name,
            "status": self.status,
            "examined": self.examined,
            "failed": self.failed,
            "skipped": self.skipped,
            "sql": self.sql,
            "detail": self.description,
            "columns": list(self.columns),
            "key": list(self.key) if self.examined and not self.failed else [],
            "fingerprints": self.fingerprints,
            "sample": _as_json(self.sample),
            "groups": _as_json(self.groups),
        }
        if self.leniency:
            summary["leniency"] = self.leniency
        if self.rows_file:
            summary["rows_file"] = self.rows_file
        return summary

    @classmethod
    def of(cls, saved: CheckResult) -> "Result":
        sample, groups = (rows and Table(**rows) for rows in (saved["sample"], saved["groups"]))
        return cls(
            saved["table"],
            saved["name"],
            saved["status"],
            saved["examined"],
            saved["failed"],
            saved["skipped"],
            saved["sql"],
            saved["detail"],
            sample,
            groups=groups,
            columns=saved["columns"],
            key=saved["key"],
            fingerprints=saved["fingerprints"],
            leniency=saved.get("leniency", ""),
        )

    def under(self, options: Options) -> "Result":
        """With the status that a run's --strict and --accept-changes give it."""
        if self.is_change and options.accept_changes and self.status in ("fail", "warn"):
            return replace(self, status="warn", is_accepted=True)
        is_strict = options.strict and not self.is_accepted
        return replace(self, status="fail") if is_strict and self.status != "pass" else self

    def __repr__(self) -> str:
        return self.explain()


class Results(list[Result]):
    """In the order in which the checks were given. They are shown with the failures first."""

    _shown_in: int | None = None

    @property
    def failures(self) -> "Results":
        return Results(result for result in self if result.status == "fail")

    def under(self, options: Options) -> "Results":
        return Results(result.under(options) for result in self)

    def show(self) -> None:
        self._shown_in = None
        show(self)
        self._shown_in = getattr(shell(), "execution_count", None)

    def _ipython_display_(self) -> None:
        """As the last value of the cell that has just shown them, they stay silent."""
        from IPython.display import publish_display_data

        shown_in, self._shown_in = self._shown_in, None
        if shown_in is None or shown_in != shell().execution_count:
            shown = {"text/plain": repr(self), "text/html": self._repr_html_()}
            about: dict[str, Any] = {"shows": "checks"}
            if any(result.status != "pass" for result in self):  # a shared copy is drawn again, masked
                about["results"] = [result.summary() | {"fingerprints": {}} for result in self]
            publish_display_data(shown, metadata={"assay": about})

    def _ranked(self) -> list[Result]:
        return sorted(self, key=lambda result: list(MARKS).index(result.status))

    def _overview(self) -> Table:
        rows = [
            (
                f"{MARKS[r.status]} {r.status}",
                r.table,
                r.name,
                *(f"{n:,}" for n in (r.examined, r.failed, r.skipped)),
            )
            for r in self._ranked()
        ]
        return Table(["status", "table", "check", "examined", "failed", "skipped"], rows)

    def __repr__(self) -> str:
        parts = [repr(self._overview())]
        for result in self._ranked():
            if result.status != "pass":
                sql = f"\n  All of them: {result.sql}" if result.sql and result.failed else ""
                parts.append(result.explain() + sql)
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        parts = [self._overview()._repr_html_()]
        for result in self._ranked():
            if result.status != "pass":
                title = escape(f"{MARKS[result.status]} {result.table}: {result.name}")
                parts.append(
                    f'<p style="white-space:pre-line"><b>{title}</b>\n{escape(result.description)}</p>'
                )
                parts += [table._repr_html_() for table in result.evidence]
                if result.sql and result.failed:
                    sql = f'<pre style="white-space:pre-wrap">{escape(result.sql)}</pre>'
                    parts.append(f"<details><summary>SQL for all of them</summary>{sql}</details>")
        body = "\n".join(parts)
        return f'<div class="mathjax_ignore">{body}</div>'


class CheckFailed(AssertionError):
    """At least one check failed; `results` holds every check of the call. Exit status 1."""

    def __init__(self, results: Results) -> None:
        super().__init__("\n".join(result.explain() for result in results.failures))
        self.results = results

    def _render_traceback_(self) -> list[str]:
        return [f"CheckFailed: {r.table}: {r.name}" for r in self.results.failures]
