"""The report's Jinja, which escapes every value, and its ways of writing figures."""

import base64
import hashlib
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers.sql import SqlLexer

from assay.core.formatting import as_text, counted
from assay.report.catalogue import anchor, column_anchor
from assay.report.history import percent

FOLDER = Path(__file__).parent / "templates"


def _value(value: Any) -> str:
    """One that a column holds, unrounded. Four digits take no separator, since they may be a year."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return as_text(value, 80) or "(empty)"
    return format(value, "," * (abs(value) >= 10_000) + ".15g" * isinstance(value, float))


def _figure(value: Any) -> str:
    """One that is worked out from a column's values, such as their mean."""
    if not isinstance(value, float):
        return _value(value)
    if abs(value) >= 1e15 or abs(value) < 100:
        return f"{value:.4g}"
    return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.5g}"


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.{2 if seconds < 1 else 1}f} s"
    return f"{round(seconds) // 60} min {round(seconds) % 60} s"


class _Compiled(jinja2.FileSystemBytecodeCache):
    """Compiled templates are kept as Python keeps its modules: beside them, if that can be written."""

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError):
            if not sys.dont_write_bytecode:
                Path(self.directory).mkdir(exist_ok=True)
                super().dump_bytecode(bucket)


_JINJA = jinja2.Environment(
    bytecode_cache=_Compiled(str(FOLDER / "__pycache__"), f"%s.{jinja2.__version__}.pyc"),
    loader=jinja2.FileSystemLoader(FOLDER),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_JINJA.filters |= {
    "anchor": anchor,
    "column_anchor": column_anchor,
    "counted": counted,
    "duration": _duration,
    "figure": _figure,
    "n": "{:,}".format,
    "percent": percent,
    "sql": lambda sql: Markup(highlight(sql, SqlLexer(), HtmlFormatter(nowrap=True))),
    "value": _value,
    "when": lambda stamp: f"{stamp[:10]} {stamp[11:16]} UTC" if stamp else "an unknown day",
}


@cache
def prepare() -> None:
    """Do ahead what the first page would have to."""
    for name in _JINJA.list_templates(extensions=["j2", "css"]):
        _JINJA.get_template(name)
    _JINJA.filters["sql"]("")


def render(name: str, **values: Any) -> str:
    script = (FOLDER / "report.js").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _JINJA.get_template(name).render(script=Markup(script), script_digest=digest, **values)
