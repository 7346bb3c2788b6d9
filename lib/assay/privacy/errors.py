"""An error may quote a part of a private value, or a number made from one, which no lookup would find."""

import re
from collections.abc import Mapping

from assay.privacy.exposure import Exposure

WITHHELD = "The message is not shared, since it may quote private values."
_OF_DUCKDB = re.compile(r"([A-Z][A-Za-z ]+) Error: ")
_DUCKDB_ON_VALUES = ("Conversion", "Invalid Input", "Out of Range", "Constraint")
_PLACE = re.compile(r"\n+LINE \d+: .*\n *\^+$")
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
    if found := _OF_DUCKDB.match(said):
        place = "".join(_PLACE.findall(said))
        return f"{found[0]}{WITHHELD}{place}" if found[1] in _DUCKDB_ON_VALUES else None
    is_harmless = not exposure.is_loose or kind in _NOT_ON_VALUES or said.strip("'") in code
    return None if is_harmless else f"{kind}: {WITHHELD}"
