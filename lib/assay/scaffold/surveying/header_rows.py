"""Which of a table's opening rows is its header."""

from itertools import pairwise, takewhile

from assay.core.errors import AssayError
from assay.sources.csv import fields
from assay.sources.csv.header import SEARCHED_LINES

Rows = list[tuple[int, list[str]]]  # each with its first line


def find(name: str, rows: Rows, width: int) -> int:
    """The place of the first row that is about as full as the table's rows. Those above it are titles."""
    places = [place for place, (_, row) in enumerate(rows) if fields.filled(row)]
    table = [[field.strip() for field in rows[place][1]] for place in places]
    fullest = max((len(fields.filled(row)) for row in table if len(row) == width), default=0)
    comments = _comments(table)
    first = next(
        (n for n, row in enumerate(table) if n >= comments and not _is_title(row, width, fullest)), None
    )
    if first is None:
        raise AssayError(f"{name} has no line that names its columns. Say which it is with --header-line.")
    first += _banner_height(table[first:])
    line, row, below = rows[places[first]][0], table[first], table[first + 1 :]
    if line > SEARCHED_LINES or fields.is_data(row, below[0] if below else ()) or _recurs(row, below):
        raise AssayError(
            f"{name}, line {line}: this looks like data, and no line above it names the columns. Name them"
            f" with --columns, as in --columns '{name}=a,b,c', or say which line has them with --header-line."
        )
    # Among nothing but words, a banner shows by a blank row below it, or by the names there.
    gaps = [lower - upper > 1 for upper, lower in pairwise(places[first : first + 3])]
    is_words = width > 1 and len(below) > 1 and not any(map(fields.is_data, below))
    if is_words and (gaps == [True, False] or (below[0] != row and _heads_words(below[0], below[1:]))):
        raise AssayError(
            f"{name}: line {line} may be the header, or a title above the one on line"
            f" {rows[places[first + 1]][0]}. Say which is the header with --header-line."
        )
    return places[first]


def _heads_words(row: list[str], below: list[list[str]]) -> bool:
    standing_out = fields.standing_out(row, below, [*fields.CODED, fields.CAPITALIZED])
    return fields.are_names(row, standing_out) and not fields.are_names(below[0])


def _comments(table: list[list[str]]) -> int:
    """How many opening rows start with #. The last of them is the header, unless one follows."""
    count = len(list(takewhile(lambda row: row[0].startswith("#"), table)))
    is_header_below = count + 1 < len(table) and fields.heads(table[count], table[count + 1])
    if count and table[count - 1][0].startswith("# ") and is_header_below:
        return count
    return max(count - 1, 0) if table[0][0].startswith("# ") else 0


def _is_title(row: list[str], width: int, fullest: int) -> bool:
    filled = sum(map(bool, row[1:])) + bool(row[0] or all(row[1:]))
    is_label = row[0].endswith(":") and not all(field.endswith(":") for field in row)
    is_comment = row[0].startswith("# ") and len(row) != width
    # A header that lacks one name is refused later, by line. Passing over it would cost a row.
    is_narrow = len(row) < min(width, max(2, fullest - 1))
    return is_label or is_comment or is_narrow or filled < min(fullest, 3) or filled <= fullest / 2


def _banner_height(table: list[list[str]]) -> int:
    """A row that leaves columns unnamed gives way to one that names all, right above the first values."""
    start = next((n for n, row in enumerate(table[:SEARCHED_LINES]) if fields.is_data(row)), 0)
    if start < 2:
        return 0
    top, last, record = table[0], table[start - 1], table[start]

    def names_all(row: list[str]) -> bool:
        return len(row) >= len(record) and all(
            name for name, value in zip(row[1:], record[1:], strict=False) if value
        )

    is_above_values = fields.heads(last, record)
    return start - 1 if is_above_values and names_all(last) and not names_all(top) else 0


def _recurs(row: list[str], below: list[list[str]]) -> bool:
    """In a table of nothing but words, a first row that has a value of its own column is a record."""
    others = [other for other in below if other != row]
    if len(row) < 2 or any(map(fields.is_data, others[:SEARCHED_LINES])):
        return False
    return any(name and name == value for other in others for name, value in zip(row, other, strict=False))
