"""Telling the notes below a table from its last rows."""

import re
from collections.abc import Iterable, Iterator

from assay.sources.csv.fields import filled
from assay.sources.csv.layout import Layout

Numbered = tuple[int, list[str]]
MOST = 50  # lines
_SAYS_SO = re.compile(
    r"\s*(?:[©†¹²³]|\*+ |#+ |\(c\) |\(\d\) |\d\) |copyright "
    r"|(?:sources?|(?:foot)?notes?|quellen?|hinweise?|stand|fuente) ?:"
    r"|(?:report |file )?(?:(?P<of_file>exported|generated|printed|downloaded)|created|updated|prepared)"
    r"(?: (?:on|at|by|from) *(?::|$)| ?:))",
    re.IGNORECASE,
)
_LABEL = re.compile(r"\s*(?:\*|[^\W\d][\w ]{1,30}:\s)")
_LETTER = re.compile(r"[^\W\d_]")
_SENTENCE = 6  # words; a name, such as Bank of Ireland, has fewer


def has_mark(row: list[str]) -> bool:
    return bool(row and _SAYS_SO.match(row[0]))


def _is_note(row: list[str], widths: range, is_set_off: bool, is_below_numbers: bool) -> bool:
    """What could be a row is one, unless it says that it is a note or has words below numbers."""
    if not _LETTER.search(row[0]):
        return len(row) == 1 < widths.start and not any(map(str.isdigit, row[0]))  # a rule, or a code fence
    mark, is_alone, words = _SAYS_SO.match(row[0]), not "".join(row[1:]).strip(), len(row[0].split())
    if mark and mark["of_file"] and len(filled(row)) == 2:  # a record may well say "Created by", but not that
        return True
    says_so = bool(mark)
    is_labelled = says_so or bool(_LABEL.match(row[0]))
    if len(row) not in widths:
        return is_labelled or (is_set_off and (is_alone or words > 2)) or (len(row) == 1 and words > 2)
    if widths.stop == 2 or not is_alone:
        return is_set_off and (says_so or (is_labelled and is_below_numbers))
    if is_set_off:
        return is_labelled and words > 2 or says_so or is_below_numbers or words >= _SENTENCE
    return says_so or (is_below_numbers and words > 2)


def above(rows: Iterable[Numbered], width: int, slack: int, notes: list[Numbered]) -> Iterator[Numbered]:
    """The rows that are not blank, less the notes at the end, which are left in `notes`."""
    widths = range(max(width - slack, 1), width + slack + 1)
    follows_blank = has_rows = has_words = has_pair = False
    for line, row in rows:
        if not (row and row[0].strip() or "".join(row).strip()):
            follows_blank = True
            continue
        is_set_off = follows_blank or bool(notes)
        is_below_numbers = bool(notes) or (has_rows and not has_words)
        if len(row) == width > 1 and row[-1] and not is_set_off:  # the quick way for most rows
            is_note = width == 2 and has_mark(row) and _is_note(row, widths, False, False)
        elif has_pair and len(filled(row)) > 1:  # two such rows may be a table, or records that lack fields
            is_note = has_mark(row)
        elif not (is_note := _is_note(row, widths, is_set_off, is_below_numbers)):
            is_pair = len(row) == 2 < widths.start and bool(_LETTER.search(row[0]))
            is_note = has_pair = is_pair and has_rows and (is_set_off or is_below_numbers)
        if is_note and len(notes) < MOST:
            notes.append((line, row))
        else:
            if notes:
                yield from notes
                notes.clear()
            yield line, row
            has_rows, has_pair = True, False
            has_words = has_words or (not row[0].isdecimal() and bool(_LETTER.search(row[0])))
        follows_blank = False


def are_likely(end: str, layout: Layout, width: int) -> bool:
    """From the last line alone, which may lie inside a quoted field. `above` has the last word."""
    end = end.rstrip(f' \t\r\n"{layout.delimiter}')
    row = layout.first_row([end[max(end.rfind("\n"), end.rfind("\r")) + 1 :]])
    row += [""] * (width - len(row))  # a line that is really short stops DuckDB in any case
    return _is_note(row, range(width, width + 1), True, True)
