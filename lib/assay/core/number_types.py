"""DuckDB's types of numbers, as it spells them."""

import re

FLOATS = ("FLOAT", "DOUBLE")
_EXACT = re.compile(r"U?(?:(?:TINY|SMALL|BIG|HUGE)INT|INTEGER)|DECIMAL\(\d+, ?(\d+)\)")


def exact_places(type_: str) -> int | None:
    """The digits that it holds after the point; None unless it is an integer or a decimal."""
    found = _EXACT.fullmatch(type_)
    return int(found[1] or 0) if found else None
