"""What a field looks like before its column has a type, and so whether a row is a header."""

import re
from collections.abc import Callable, Collection, Sequence

FLAG_AFTER = r" [bcdefnprsuz]{1,3}| ?[(\[][A-Za-z]{1,3}[)\]]| ?[*†‡]{1,3}"  # a publisher's, after a number
_NAMED_DAY = r"\d\d?[ -][A-Za-z]{3,9}[ -]\d{2,4}|[A-Za-z]{3,9} \d\d?, \d{4}"
VALUE = re.compile(
    rf"[-+(]?[$€£]?[.,]?\d[\d.,/: -]*(?:T[\d:.+Z-]+|[eE][-+]\d+|[)%]|{FLAG_AFTER})?|{_NAMED_DAY}"
)
PERIOD = re.compile(rf"(?:1[6-9]|2[01])\d\d(?:[-/]\d\d?){{0,2}}|\d\d?[./-]\d\d?[./-]\d{{2,4}}|{_NAMED_DAY}")
_USUAL_NAME = re.compile(
    r"(?:[^\W\d_]+[ _-]){0,2}(?:id|(?:first|last|sur|user)?name|code|key|number|title|description|label"
    r"|type|kind|category|group|status|date|year|month|e-?mail|phone|address|city|town|country|region"
    r"|location|department|team|role|manager|owner|company|customer|supplier|product|item|price|amount"
    r"|quantity|value|note|comment|sign|symbol|abbreviation|term|meaning|definition|explanation|contact)s?",
    re.IGNORECASE,
)
_NO_NAME = re.compile(r"\W*|\W*(?:n\W?a|nan|nat|null|none|div/0)\W*|\\n", re.IGNORECASE)
Trait = Callable[[str], object]
CODED: list[Trait] = [re.compile(r"[\d@]").search, str.isupper]
CAPITALIZED: Trait = re.compile("[A-ZÀ-Þ]").match
CASED: list[Trait] = [CAPITALIZED, lambda text: not text.isupper()]


def filled(row: Sequence[str]) -> list[str]:
    return [text for field in row if (text := field.strip())]


def is_value(field: str) -> bool:
    """A number or a date."""
    return bool(VALUE.fullmatch(field.strip()))


def may_be_name(field: str) -> bool:
    """Neither a number, a date nor a marker for "no value"."""
    return not (is_value(field) or _NO_NAME.fullmatch(field))


def is_data(row: Sequence[str], below: Sequence[str] = ()) -> bool:
    """Years, dates or 1, 2, 3 may head the columns of a wide table, beside a first column with a name."""
    values = [field for field in filled(row) if is_value(field)]
    are_periods = len(values) > 1 and all(map(PERIOD.fullmatch, values))
    if are_periods and below:  # unless they stand above more of their kind
        are_periods = not all(
            PERIOD.fullmatch(b.strip()) for a, b in zip(row, below, strict=False) if is_value(a)
        )
    are_counted = len(values) > 2 and values == [str(number + 1) for number in range(len(values))]
    return bool(values) and (is_value(row[0]) or not (are_periods or are_counted))


def heads(row: Sequence[str], below: Sequence[str]) -> bool:
    """Whether a row has names, and one of them stands above a number or a date."""
    if len(filled(row)) < 2 or is_data(row, below):
        return False
    return any(
        is_value(value) and not _NO_NAME.fullmatch(name) for name, value in zip(row, below, strict=False)
    )


def standing_out(row: Sequence[str], others: Sequence[Sequence[str]], traits: list[Trait]) -> set[int]:
    """The places in which a row lacks a trait that all the other rows have, and at least three."""
    columns = ((name.strip(), filled(values)) for name, *values in zip(row, *others, strict=False))
    return {
        place
        for place, (name, values) in enumerate(columns)
        if name and len(values) > 2 and any(not has(name) and all(map(has, values)) for has in traits)
    }


def are_names(row: Sequence[str], unlike: Collection[int] = ()) -> bool:
    """Whether half of a row, and two fields, are usual names of columns or stand out from their columns."""
    names = [field.strip().removesuffix(":") for field in row]
    if any(map(is_value, names)) or len(set(filled(names))) < len(filled(names)):
        return False
    signs = sum(
        bool(_USUAL_NAME.fullmatch(name)) or (place in unlike and not _NO_NAME.fullmatch(name))
        for place, name in enumerate(names)
    )
    return signs >= max(2, len(filled(names)) / 2)
