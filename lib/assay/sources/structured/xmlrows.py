"""Loading XML that has one element per row and one attribute per value, a piece at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from xml.parsers import expat

from assay.checks.results import Result
from assay.core.errors import AssayError
from assay.core.formatting import as_text
from assay.record.entries import LoadedFile
from assay.sources.csv.header import bind, require_once
from assay.sources.files import archives
from assay.sources.files.archives import File
from assay.sources.structured.row_copy import RowCopy
from assay.sources.target import Loaded, Target

PIECE = 1 << 20
LONGEST_ROW = 16 * PIECE


@dataclass(frozen=True)
class XmlRows:
    """`<root><row a="1"/>…</root>`. In a 7z archive, the file is called `member`.

    A column that no row of a file has is a warning, unless it is `optional`.
    """

    root: str
    member: str = ""
    row: str = "row"
    optional: Sequence[str] = ()


class _Parser:
    """Writes the wanted attributes of each row, a piece of the file at a time, and keeps nothing."""

    def __init__(self, file: str, target: Target, layout: XmlRows, copy: RowCopy) -> None:
        self.place = f"{layout.member} in {file}" if archives.is_7z(file) else file
        self.columns, self.layout, self.copy = target.columns, layout, copy
        self.file = file
        self.depth = self.rows = self.fed = 0
        self.batch: list[dict[str, str]] = []
        self.aliases = target.aliases
        self.column_of: dict[str, str | None] = {}  # for each attribute met so far
        self.expat = expat.ParserCreate()
        self.expat.StartElementHandler, self.expat.EndElementHandler = self._start, self._end
        self.expat.CharacterDataHandler = self._text
        # Entities can only be declared in a DTD, so none is ever expanded or fetched.
        self.expat.StartDoctypeDeclHandler = self._doctype

    def feed(self, data: bytes) -> None:
        for start in range(0, len(data), PIECE):
            piece = data[start : start + PIECE]
            try:
                self.expat.Parse(piece)
            except expat.ExpatError as error:
                is_token = expat.ErrorString(error.code) == expat.errors.XML_ERROR_INVALID_TOKEN
                hint = ". A bare & or <, or text in another encoding than it declares, gives this" * is_token
                raise self._refusal(f"malformed XML ({expat.ErrorString(error.code)}){hint}") from None
            except (LookupError, ValueError) as error:
                raise self._refusal(f"its encoding cannot be read ({error}). Save it as UTF-8") from None
            self._write()
            self.fed += len(piece)
            # An open comment would gather the rest of the file. expat's position may wrap at 32 bits.
            if (self.fed - self.expat.CurrentByteIndex) % 2**32 > LONGEST_ROW:
                raise self._refusal(f"a row or comment is longer than {LONGEST_ROW // PIECE} MB")

    def finish(self) -> None:
        try:
            self.expat.Parse(b"", True)
        except expat.ExpatError:
            fault = f"is cut short: it stops before </{self.layout.root}>" if self.fed else "is empty"
            raise AssayError(f"{self.place} {fault}. Get it again.") from None
        self._write()

    def _write(self) -> None:
        self.rows += len(self.batch)
        if new := sorted(set().union(*self.batch) - self.column_of.keys()):
            met = {*self.column_of, *new}
            for name, column in zip(new, bind(new, self.columns, self.aliases), strict=True):
                is_apart = column in met and self._is_apart(name, column)
                self.column_of[name] = None if is_apart else column
        name_of: dict[str | None, str] = {}
        for name, column in self.column_of.items():
            if column and (first := name_of.setdefault(column, name)) != name:
                for row in (row for row in self.batch if name in row):
                    require_once(self.place, [column, column if first in row else None])
                    row[first] = row[name]
        self.copy.add(self.batch, name_of, self.file)
        self.batch.clear()

    def _is_apart(self, name: str, exact: str) -> bool:
        """Beside `id`, `_id` is something else. So is `ID`, if a row has both."""
        is_same = name.lower() == exact.lower() or name in self.aliases
        return name != exact and (not is_same or any(name in row and exact in row for row in self.batch))

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if self.depth == 1 and name == self.layout.row:
            self.batch.append(attributes)
        elif self.depth > 1:
            raise self._refusal(f"<{as_text(name)}> is inside a row, which can only have attributes")
        elif self.depth or name != self.layout.root:
            expected = self.layout.row if self.depth else self.layout.root
            raise self._refusal(f"<{as_text(name)}> stands where <{expected}> should")
        self.depth += 1

    def _end(self, name: str) -> None:
        self.depth -= 1

    def _text(self, text: str) -> None:
        if not text.isspace():  # a row that has lost its "<" is well-formed text
            raise self._refusal(f"text outside any attribute: {as_text(text.strip(), 40)}")

    def _doctype(self, *_: object) -> None:
        raise self._refusal("a DTD or entity declaration is not accepted. Remove the <!DOCTYPE>")

    def _refusal(self, reason: str) -> AssayError:
        return AssayError(f"{self.place}, line {self.expat.CurrentLineNumber}: {reason}.")


def _read(file: File, target: Target, layout: XmlRows, copy: RowCopy) -> _Parser:
    parser = _Parser(file.name, target, layout, copy)
    if archives.is_7z(file.name):
        from assay.sources.files import sevenzip

        if not layout.member:
            raise AssayError(f"{file.name} is an archive. Name the file in it: XmlRows(…, member=…).")
        sevenzip.unpack(file.path, layout.member, parser.feed)
    else:
        with archives.open_bytes(*file) as data:
            while piece := data.read(PIECE):
                parser.feed(piece)
    parser.finish()
    return parser


def load(target: Target, layout: XmlRows) -> Loaded:
    """A column is NULL where a row lacks its attribute."""
    files: list[LoadedFile] = []
    notes, warnings = [], []
    with RowCopy(target) as copy:
        for file in target.files:
            parser = _read(file, target, layout, copy)
            member = f"/{layout.member}" if archives.is_7z(file.name) and not target.file_column else ""
            files.append({"name": file.name + member, "rows": parser.rows})
            if others := sorted(name for name, column in parser.column_of.items() if not column):
                notes.append(f"Not loaded from {parser.place}: {as_text(', '.join(others), 400)}.")
            found = {*parser.column_of.values(), *layout.optional}
            if parser.rows and (absent := [column for column in target.columns if column not in found]):
                detail = (
                    f"No row of {parser.place} has {', '.join(absent)}. Give a new name in aliases,"
                    " or an attribute that may be absent in XmlRows(optional=[…])."
                )
                warnings.append(Result(target.label, "every attribute is there", "warn", 1, 1, detail=detail))
    return Loaded(copy.create_table(), files, warnings, notes)
