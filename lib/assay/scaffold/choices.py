"""The options of `assay new`. Each settles something that the files leave open."""

from dataclasses import dataclass, field
from pathlib import Path

from assay.core.errors import AssayError
from assay.sources.fetching import is_wanted
from assay.sources.layout import Layout


@dataclass(frozen=True)
class Choices:
    encodings: list[str] = field(default_factory=list)
    dates: str | None = None
    decimal: str | None = None
    delimiter: str | None = None
    header_line: int | None = None
    subheaders: str | None = None
    totals: str | None = None
    serial_dates: str | None = None
    keys: list[str] = field(default_factory=list)
    last_file_wins: bool = False
    file_order: list[str] = field(default_factory=list)
    repeated_lines: str | None = None
    private: list[str] = field(default_factory=list)
    history: bool = False

    def encoding_of(self, path: Path) -> str:
        """One that is given for some files goes before one for all."""
        given = sorted((text.rpartition("=") for text in self.encodings), key=lambda parts: not parts[0])
        names = (name for files, _, name in given if is_wanted(path, [files or "*"]))
        return Layout(encoding=next(names, "utf-8")).encoding

    @property
    def key_of(self) -> dict[str, list[str]]:
        if wrong := [text for text in self.keys if "=" not in text]:
            raise AssayError(f"Give --key a table and its columns, as in orders=id, not {wrong[0]!r}.")
        pairs = (text.split("=", 1) for text in self.keys)
        return {table: [name.strip() for name in names.split(",") if name.strip()] for table, names in pairs}
