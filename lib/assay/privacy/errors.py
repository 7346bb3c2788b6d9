"""An error may quote a part of a private value, or a number made from one, which no lookup would find."""

import re
from collections.abc import Mapping

from assay.privacy.exposure import Exposure

WITHHELD = "The message is not shared, since it may quote private values."
_OF_DUCKDB = re.compile(r"[A-Z][A-Za-z ]+ Error: ")
_DUCKDB_ON_VALUES = re.compile(r"(Conversion|Invalid Input|Out of Range|Constraint) Error: ")
_DUCKDB_ON_NAMES = re.compile(r"(Binder|Catalog|Parser) Error: ")
# What DuckDB and the checks say of a misspelt name. The candidates after it may be named by values.
_MISSPELT = re.compile(
    r"""(?:Referenced \w+|(?:Table|Values list) "\w+" does not have a column named|There is no column)"""
    r""" ["'](.+?)["'](?: (?:was )?not found)?|(?:\w+ )+with name "?(.+?)"? does not exist"""
)
_PLACE = re.compile(r"\n+LINE \d+: (.*)\n *\^+$")
# These speak of the code or the machine, or are masked by what they are.
_NOT_ON_VALUES = {
    *("AssayError", "CheckFailed", "NameError", "SyntaxError", "IndentationError", "ImportError"),
    *("ModuleNotFoundError", "AttributeError", "MemoryError", "OSError", "KeyboardInterrupt"),
}


def without_values(error: Mapping[str, str], code: str, exposure: Exposure) -> str | None:
    """What is left of a cell's error if it may quote a private value, and otherwise None."""
    kind, said = error["ename"], error["evalue"]
    if not (exposure.is_loose or exposure.reads_private):
        return None
    place = _PLACE.search(said)
    # SQL that Python has put together may have values in it.
    is_written = place[1].strip(". ") in code if place else not _DUCKDB_ON_NAMES.match(said)
    if found := _DUCKDB_ON_VALUES.search(said):  # a check or a macro file puts its name before it
        start = found[0] if exposure.is_loose else said[: found.end()]
        return f"{start}{WITHHELD}{place[0] if place and is_written else ''}"
    is_on_code = is_written if _OF_DUCKDB.match(said) else kind in _NOT_ON_VALUES or said.strip("'") in code
    if not exposure.is_loose or (is_on_code and " cannot run. " not in said):  # a check's name has its bounds
        return None
    found = _MISSPELT.search(said)
    return f"{found[0]}." if found and (found[1] or found[2]) in code else f"{kind}: {WITHHELD}"
