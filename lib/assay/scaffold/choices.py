"""The options of `assay new`. Each settles something that the files leave open."""

from dataclasses import dataclass, field

from assay.core.errors import AssayError


@dataclass(frozen=True)
class Choices:
    encodings: list[str] = field(default_factory=list)
    delimiters: list[str] = field(default_factory=list)
    quotes: list[str] = field(default_factory=list)
    header_lines: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    short_rows: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    sheets: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    dates: str | None = None
    decimal: str | None = None
    subheaders: str | None = None
    totals: str | None = None
    serial_dates: str | None = None
    keys: list[str] = field(default_factory=list)
    last_file_wins: bool = False
    file_order: list[str] = field(default_factory=list)
    repeated_lines: str | None = None
    private: list[str] = field(default_factory=list)
    history: bool = False

    @property
    def for_files(self) -> list[list[str]]:
        """The options that are for all files, or for some. `FileOptions` picks out those of one file."""
        of_fields = [self.encodings, self.delimiters, self.quotes]
        return [*of_fields, self.header_lines, self.columns, self.short_rows, self.tables]

    @property
    def key_of(self) -> dict[str, list[str]]:
        if wrong := [text for text in self.keys if "=" not in text]:
            raise AssayError(f"Give --key a table and its columns, as in orders=id, not {wrong[0]!r}.")
        pairs = (text.split("=", 1) for text in self.keys)
        return {table: [name.strip() for name in names.split(",") if name.strip()] for table, names in pairs}
