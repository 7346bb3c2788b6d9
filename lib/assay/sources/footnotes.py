"""Telling the notes below a table from its last rows."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from assay.sources import archives
from assay.sources.layout import Layout

Numbered = tuple[int, list[str]]
MOST = 50  # lines
_OPENING = re.compile(
    r"\s*(?:[*©†¹²³]|#+ |\(c\)|\(\d\) |\d\) |(?:sources?|(?:foot)?notes?|quellen?|hinweise?|stand|fuente"
    r"|(?:exported|generated|created|updated)(?: on| at| by)?) ?:)",
    re.IGNORECASE,
)
_LABEL = re.compile(r"\s*[^\W\d][\w ]{1,30}:\s")
_LETTER = re.compile(r"[^\W\d_]")


def _is_note(row: list[str], width: int, is_set_off: bool, is_below_digits: bool) -> bool:
    """A row with gaps, such as `Alien: Covenant,,`, or one that was cut short, must not pass for a note."""
    if not _LETTER.search(row[0]):
        return False
    is_marked, is_alone = bool(_OPENING.match(row[0])), not "".join(row[1:]).strip()
    is_labelled, is_sentence = is_marked or bool(_LABEL.match(row[0])), len(row[0].split()) > 2
    if width == 1 or (len(row) == width and not is_alone):
        return is_set_off and is_labelled
    if len(row) == width:
        return is_marked or is_set_off + is_below_digits + (is_labelled or is_sentence) >= 2
    return is_labelled or (is_set_off and (is_alone or is_sentence)) or (len(row) == 1 and is_sentence)


def above(rows: Iterable[Numbered], width: int, notes: list[Numbered]) -> Iterator[Numbered]:
    """The rows that are not blank, less the notes at the end, which are left in `notes`."""
    follows_blank = is_below_digits = False
    for line, row in rows:
        if not "".join(row).strip():
            follows_blank = True
            continue
        if len(notes) < MOST and _is_note(
            row, width, follows_blank or bool(notes), is_below_digits or bool(notes)
        ):
            notes.append((line, row))
        else:
            yield from notes
            notes.clear()
            yield line, row
            is_below_digits = not _LETTER.search(row[0])
        follows_blank = False


def are_likely(path: Path, layout: Layout, width: int) -> bool:
    """From the last lines alone, which may lie inside a quoted field. `above` has the last word."""
    with archives.open_text(path, layout.encoding) as file:
        filled = [line for line in deque(file, MOST) if line.strip(f' \t\r\n"{layout.delimiter}')]
    return any(_is_note(next(layout.reader([line], strict=False)), width, True, True) for line in filled[-1:])
