"""What went wrong in a `%%sql` cell, in a few lines, and with line numbers that count in the cell."""

import re
from difflib import SequenceMatcher

import duckdb
import jinja2

from assay.core.errors import AssayError

_PLACE = re.compile(r"^LINE (\d+): (.*)\n( *\^+)$", re.MULTILINE)  # how DuckDB ends a message


class StatementError(AssayError):
    """DuckDB's message about the statement that starts on this line of the SQL."""

    def __init__(self, message: str, first_line: int) -> None:
        super().__init__(message)
        self.first_line = first_line


def cause_of(error: BaseException) -> BaseException | None:
    """What DuckDB, Jinja or Assay said, without the advice that jupysql wraps around it."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, duckdb.Error | jinja2.TemplateError | AssayError):
        cause = cause.__cause__
    return cause


def is_interrupt(error: BaseException | None) -> bool:
    """DuckDB turns an interrupt into an error of its own, and others wrap that again."""
    if error is None:
        return False
    is_duckdbs = type(error) is RuntimeError and error.args == ("Query interrupted",)
    return is_duckdbs or isinstance(error, KeyboardInterrupt) or is_interrupt(error.__cause__)


def message(error: BaseException, written: str, rendered: str, lines_above: int) -> str:
    """`written` is the cell's SQL, and `rendered` what Jinja made of it."""
    if isinstance(error, jinja2.TemplateSyntaxError):
        return f"Jinja, line {error.lineno + lines_above}: {error.message}"
    if not isinstance(error, StatementError):
        return str(error)

    def renumbered(place: re.Match[str]) -> str:
        number = lines_above + _line_written(error.first_line + int(place[1]) - 1, written, rendered)
        marker = place[3].lstrip().rjust(len(place[3]) + len(str(number)) - len(place[1]))
        return f"LINE {number}: {place[2]}\n{marker}"

    return _PLACE.sub(renumbered, str(error))


def _line_written(number: int, written: str, rendered: str) -> int:
    """A loop or a long value moves the lines below it. The likeliest source of a line is the most alike."""
    sources, lines = written.rstrip().split("\n"), rendered.rstrip().split("\n")
    if len(sources) == len(lines) or number > len(lines):
        return min(number, len(sources))
    likeness = [SequenceMatcher(None, source, lines[number - 1]).ratio() for source in sources]
    return 1 + likeness.index(max(likeness))
