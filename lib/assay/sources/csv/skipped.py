"""The lines of a file that are no row of bronze, kept with their text for the row accounting."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from assay.core.formatting import as_text, counted
from assay.record.entries import SkippedLine

TITLE = "above the header"
FOOTNOTE = "footnote"
BLANK = "blank row"
HEADER = "repeated header"
OUTSIDE = "outside the table"
NOTES = "sheet of notes"
LONGEST_TEXT = 1000


@dataclass
class Skipped:
    """Lines with one text and reason are one entry, so a header on every page does not swell the record."""

    file: str
    entries: dict[tuple[str, str], SkippedLine] = field(default_factory=dict)

    def add(self, line: int | None, text: str, reason: str, count: int = 1) -> None:
        if text := text.rstrip("\r\n")[:LONGEST_TEXT].encode(errors="replace").decode():
            first: SkippedLine = {"file": self.file, "line": line, "text": text, "reason": reason, "count": 0}
            self.entries.setdefault((text, reason), first)["count"] += count

    def with_all(self, lines: Iterable[tuple[int, str]], reason: str) -> list[SkippedLine]:
        for line, text in lines:
            self.add(line, text, reason)
        return self.lines

    @property
    def lines(self) -> list[SkippedLine]:
        return sorted(self.entries.values(), key=lambda entry: entry["line"] or 0)


def by_reason(lines: Iterable[SkippedLine]) -> dict[str, int]:
    counts = Counter[str]()
    for line in lines:
        counts[line["reason"]] += line["count"]
    return dict(counts)


def sentences(lines: Iterable[SkippedLine]) -> list[str]:
    """One for each file and reason. They do not quote the lines, since a notebook's output is shared."""
    groups: dict[tuple[str, str], list[SkippedLine]] = {}
    for line in lines:
        groups.setdefault((line["file"], line["reason"]), []).append(line)
    return [
        f"{as_text(file)}, from line {group[0]['line']}:"
        f" skipped {counted(by_reason(group)[reason], 'line')} ({reason})."
        for (file, reason), group in groups.items()
    ]
